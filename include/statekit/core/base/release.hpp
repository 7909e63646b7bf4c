// release.hpp: dropping a chain of owners of any length on a stack of fixed depth.
#pragma once

#include <utility>
#include <vector>

namespace statekit::detail {

/// Drops `owner`. Deep inside other such drops, it waits in a queue until the outermost is done.
template <class Owner>
void release_without_recursion(Owner owner) {
  constexpr int deepest = 16;
  thread_local int depth = 0;
  thread_local std::vector<Owner>* waiting = nullptr;
  if (depth >= deepest) return waiting->push_back(std::move(owner));
  std::vector<Owner> queue;
  if (depth++ == 0) waiting = &queue;
  owner = Owner();
  while (!queue.empty()) {
    owner = std::move(queue.back());
    queue.pop_back();
    owner = Owner();
  }
  if (--depth == 0) waiting = nullptr;
}

}  // namespace statekit::detail
