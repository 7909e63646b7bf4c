// stack.hpp: the stack on which finished values wait until their container closes.
#pragma once

#include <cstddef>
#include <new>
#include <span>
#include <utility>
#include <vector>

#include "statekit/core/inlining.hpp"

namespace statekit::detail {

/// Unlike a vector's, its `push` is small enough to inline, so that a value is made in its place.
/// `T()`, which is also what moving leaves behind, must own nothing.
template <class T>
class Stack {
 public:
  Stack() = default;
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;
  ~Stack() = default;

  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(top_ - slots_.data()); }
  T& back() { return top_[-1]; }
  std::span<T> above(std::size_t mark) { return {slots_.data() + mark, top_}; }

  STATEKIT_INLINE void push(T&& value) {
    if (top_ == end_) [[unlikely]]
      grow();
    new (top_++) T(std::move(value));
  }

  /// Pushes the result of `make`, which is then never moved.
  template <class Make>
  STATEKIT_INLINE void push_made(Make make) {
    if (top_ == end_) [[unlikely]]
      grow();
    T* const slot = top_;
    new (slot) T(make());
    top_ = slot + 1;
  }

  T take() { return std::move(*--top_); }

  /// Replaces all above `mark` with `value`.
  STATEKIT_INLINE void replace_above(std::size_t mark, T&& value) {
    for (const T* bottom = slots_.data() + mark; top_ != bottom;) take();
    push(std::move(value));
  }

  /// The same, if all above `mark` have been moved from.
  STATEKIT_INLINE void replace_moved(std::size_t mark, T&& value) {
    top_ = slots_.data() + mark;
    push(std::move(value));
  }

 private:
  [[gnu::noinline]] void grow() {
    const std::size_t used = slots_.size();
    slots_.resize(used == 0 ? 16 : 2 * used);
    top_ = slots_.data() + used;
    end_ = slots_.data() + slots_.size();
  }

  std::vector<T> slots_;
  T* top_ = nullptr;
  T* end_ = nullptr;
};

}  // namespace statekit::detail
