// built_nodes_test.cpp: a walk lays a Value out in its own ways, which nothing else may notice.
#include <cstdint>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "statekit/binary/encoding.hpp"
#include "support/conversion.hpp"

namespace sk = statekit;
using sk::Kind;
using sk::Value;
using sk::detail::ValueAccess;

namespace {

struct Wide {
  int a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, a_name_that_is_long = 9;
};

/// Keys of each sort, many with the same first eight bytes.
Value key_for(std::size_t sort, std::size_t number) {
  switch (sort % 5) {
    case 0:
      return "layers.0." + std::to_string(number);
    case 1:
      return "a key that is on the heap " + std::to_string(number);
    case 2:
      return number;
    case 3:
      return Value::tuple({number, "x"});
    default:
      return static_cast<double>(number);
  }
}

Value random_tree(std::mt19937& random, int depth) {
  const std::size_t count = random() % 13;
  const std::size_t sort = random() % 6;
  if (depth == 0) return sort < 5 ? key_for(sort, count) : std::string(random() % 700, 'x');
  std::vector<Value> elements;
  std::vector<Value::Item> items;
  for (std::size_t at = 0; at < count; ++at) {
    elements.push_back(random_tree(random, depth - 1));
    items.emplace_back(key_for(sort < 5 ? sort : random(), at), elements.back());
  }
  return random() % 2 == 0 ? Value::list(elements) : Value::dict(items);
}

bool finds_all_keys(const Value& tree) {
  bool all = true;
  if (tree.kind() == Kind::List) {
    for (const Value& element : tree.elements()) all = all && finds_all_keys(element);
  } else if (tree.kind() == Kind::Dict || tree.kind() == Kind::Record) {
    for (const auto& [key, value] : tree.items())
      all = all && tree.find(key) == &value && finds_all_keys(value);
    all = all && !tree.contains("absent");
  }
  return all;
}

Value built_dict(const std::vector<Value>& keys) {
  sk::detail::WalkContext context(sk::detail::Activity::Converting, 8);
  sk::detail::ValueBuilder builder(context);
  const std::size_t mark = builder.open(Kind::Dict, keys.size());
  for (const Value& key : keys) {
    builder.push(key);
    builder.none();
  }
  builder.close(Kind::Dict, keys.size(), mark);
  return builder.take();
}

std::vector<std::vector<std::string>> many_rows() {
  std::vector<std::vector<std::string>> rows(2000);
  for (std::size_t at = 0; at < rows.size(); ++at)
    rows[at] = {"a text that is on the heap " + std::to_string(at)};
  return rows;
}

}  // namespace

TEST_CASE("a built tree is like one that was made part by part") {
  std::mt19937 random(19);
  for (int round = 0; round < 20; ++round) {
    const Value made = random_tree(random, 3);
    const Value built = sk::decode<Value>(sk::encode(made));
    CHECK(built == made);
    CHECK(sk::encode(built) == sk::encode(made));
    CHECK(finds_all_keys(built));
  }
  CHECK(finds_all_keys(sk::to_value(std::vector<Wide>(100))));
}

TEST_CASE("numbers that are built at once are those that are made singly") {
  CHECK(sk::to_value(std::vector<std::uint64_t>{0, UINT64_MAX}) == Value::list({0, UINT64_MAX}));
  CHECK(sk::to_value(std::vector<std::int8_t>{-128, 127}) == Value::list({-128, 127}));
  CHECK(sk::to_value(std::vector{0.5F, -0.0F}) == Value::list({0.5, -0.0}));
  CHECK(sk::to_value(std::vector<double>()) == Value::list());
}

TEST_CASE("a key that repeats is found wherever it is") {
  for (std::size_t sort = 0; sort < 5; ++sort) {
    for (const std::size_t count : {2U, 8U, 9U, 20U}) {
      std::vector<Value> keys(count);
      for (std::size_t at = 0; at < count; ++at) keys[at] = key_for(sort, at);
      CHECK(built_dict(keys).size() == count);
      for (std::size_t first = 0; first + 1 < count; ++first) {
        for (const Value& repeat : {key_for(sort, first), Value::ref(keys[first])}) {
          keys.back() = repeat;
          CHECK_THROWS_AS(built_dict(keys), sk::ConversionError);
        }
      }
    }
  }
}

TEST_CASE("a built dict or record of any size can be edited") {
  for (std::size_t count = 1; count < 12; ++count) {
    std::vector<Value> keys(count);
    for (std::size_t at = 0; at < count; ++at) keys[at] = key_for(at, at);
    Value dict = built_dict(keys);
    dict.set("new", 1);
    CHECK(dict.erase(keys[0]));
    CHECK(dict.size() == count);
    CHECK(finds_all_keys(dict));
  }
  Value record = sk::to_value(Wide());
  record.set("more", 10);
  CHECK(record.at("a_name_that_is_long") == 9);
  CHECK(finds_all_keys(record));
}

TEST_CASE("only the nodes of a large value share blocks") {
  const Value rows = sk::to_value(many_rows());
  CHECK(ValueAccess::node(rows.at(0)).block == nullptr);
  CHECK(ValueAccess::node(rows.at(1000)).block != nullptr);
}

TEST_CASE("parts outlive their tree, and are edited and dropped on any thread") {
  const auto rows = many_rows();
  constexpr std::size_t thread_count = 4;
  std::vector<std::vector<Value>> shares(thread_count);
  {
    const Value whole = sk::to_value(rows);
    for (std::size_t at = 0; at < rows.size(); ++at)
      shares[at % thread_count].push_back(whole.at(at));
  }
  std::vector<std::size_t> intact(thread_count);
  std::vector<std::thread> threads(thread_count);
  for (std::size_t number = 0; number < thread_count; ++number) {
    threads[number] = std::thread([&, number] {
      std::size_t at = number;
      for (Value& row : shares[number]) {
        row.push_back(1);
        if (row == Value::list({rows[at][0], 1})) ++intact[number];
        row = {};
        at += thread_count;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(intact == std::vector(thread_count, rows.size() / thread_count));
}
