// threads.cpp: many threads on shared scopes, variables and Values, for ThreadSanitizer to watch.
#include <atomic>
#include <cstdio>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "statekit/runtime/param_value.hpp"
#include "statekit/runtime/scope.hpp"

namespace sk = statekit;

namespace {

constexpr int thread_count = 4;
constexpr int round_count = 100;

using Shared = std::shared_ptr<int>;

/// Gives the number of wrong answers.
int work(sk::Scope& root, const sk::Value& list, const std::string& own) {
  int wrong = 0;
  for (int round = 0; round < round_count; ++round) {
    const std::string number = std::to_string(round);
    const auto child = root.new_scope()->new_scope();
    const auto first = child->get_var("a" + number);
    const auto second = child->get_var("b" + number);
    wrong += first->get<Shared>() == second->get<Shared>() ? 0 : 1;
    wrong += first->get<int>() == round && sk::to_value(*second).at("value") == round ? 0 : 1;

    const auto mine = root.create_var(own);
    const std::string renamed = root.rename(own);
    wrong += child->find_scope(mine) == child->root() && root.erase(renamed) ? 0 : 1;
    const auto common = root.create_var("common" + number);
    wrong += common == child->get_var("common" + number) ? 0 : 1;
    wrong += root.local_var_names("a").size() == round_count ? 0 : 1;

    sk::Value copy = list;
    copy.push_back(sk::ParamValue().clone()->cloned());
    wrong += copy.size() == list.size() + 1 && copy.at(0) == list.at(0) ? 0 : 1;
  }
  return wrong + (sk::to_value(root).at("variables").contains("common0") ? 0 : 1);
}

/// `own` shares its nodes with the other threads' alone, so edits race with reads, and whichever
/// thread is last edits them in place or destroys them.
int edit_and_drop(sk::Value own, const sk::Value& expected) {
  int wrong = own == expected && sk::repr(own) == sk::repr(expected) ? 0 : 1;
  for (int round = 0; round < round_count; ++round) {
    sk::Value row = own.at(std::to_string(round));
    own.erase(std::to_string(round));
    row.set(0, -1);
    wrong += row.at(0) == -1 && row.at(1) == expected.at(std::to_string(round)).at(1) ? 0 : 1;
  }
  return wrong;
}

sk::Value make_rows() {
  sk::Value rows = sk::Value::dict();
  for (int round = 0; round < round_count; ++round)
    rows.set(std::to_string(round), sk::Value::list({round, "a text that lives on the heap"}));
  return rows;
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape)
  sk::Scope saved;
  for (int round = 0; round < round_count; ++round) {
    const sk::Value shared = sk::Value::ref(round);
    for (const char* prefix : {"a", "b"})
      saved.create_var(prefix + std::to_string(round))->set(shared);
  }
  auto root = sk::from_value<sk::Scope>(sk::to_value(saved));
  const sk::Value list = sk::Value::list({"a text that lives on the heap"});

  std::atomic<int> wrong{0};
  std::vector<std::thread> threads;
  threads.reserve(thread_count);
  const sk::Value expected = make_rows();
  sk::Value rows = make_rows();
  for (int index = 0; index < thread_count; ++index) {
    threads.emplace_back([&, index, own = rows]() mutable {
      wrong += work(root, list, "own" + std::to_string(index));
      wrong += edit_and_drop(std::move(own), expected);
    });
  }
  rows = {};
  for (std::thread& thread : threads) thread.join();
  std::printf("%d wrong answers, %zu variables\n", wrong.load(), root.size());
  return wrong == 0 && root.size() == std::size_t{3} * round_count ? 0 : 1;
}
