// raw_value.hpp: the 16 bytes of a Value, and the base of its part on the heap.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "statekit/core/bytes.hpp"
#include "statekit/reflect/kind.hpp"
#include "statekit/reflect/types/category.hpp"
#include "statekit/reflect/wide_integer.hpp"
#include "statekit/tensor/tensor.hpp"
#include "statekit/value/foreign.hpp"
#include "statekit/value/nodes/node_blocks.hpp"

namespace statekit::detail {

struct ValueAccess;

/// The part of a Value that lives on the heap, shared by its copies.
struct Node {
  Node() = default;
  Node(const Node& /*other*/) {}
  Node& operator=(const Node&) = delete;
  virtual ~Node() = default;

  /// Lets go of the children. Those that die are added to `dead`, so that nothing recurses.
  virtual void release_children(Node*& /*dead*/) noexcept {}

  /// True if that was the last reference.
  bool release() noexcept {
    return references.load(std::memory_order_acquire) == 1 ||
           references.fetch_sub(1, std::memory_order_acq_rel) == 1;
  }

  [[gnu::noinline]] static void destroy(Node* dead) noexcept {
    dead->next_dead = nullptr;
    // Neighbours die together, so a block is told once for each run of its nodes.
    NodeBlock* last = nullptr;
    std::size_t run = 0;
    while (dead != nullptr) {
      Node* node = std::exchange(dead, dead->next_dead);
      node->release_children(dead);
      NodeBlock* const home = node->block;
      if (home == nullptr) {
        delete node;
        continue;
      }
      node->~Node();
      if (home != last && last != nullptr) last->release(std::exchange(run, 0));
      last = home;
      ++run;
    }
    if (last != nullptr) last->release(run);
  }

  union {
    std::atomic<std::size_t> references{1};
    Node* next_dead;  ///< Once there are none.
  };
  NodeBlock* block = nullptr;  ///< Null if the node has an allocation of its own.
};

struct alignas(8) RawValue {
  std::array<char, 14> bytes{};
  std::uint8_t form = 0;
  Kind kind = Kind::None;
};

template <class T>
concept StringLike =
    std::is_convertible_v<const T&, std::string_view> && !std::is_null_pointer_v<T> &&
    (std::is_array_v<T> || std::is_pointer_v<T> || std::is_same_v<T, std::string> ||
     std::is_same_v<T, std::string_view>);

}  // namespace statekit::detail
