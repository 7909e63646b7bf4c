// walk_in_place.hpp: keeps an assignment from pulling an object away from a walk over it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "statekit/core/error.hpp"
#include "statekit/core/fork.hpp"

namespace statekit::python::detail {

/// Lives while an object that was not copied is walked with Python code, and so other threads,
/// running in between. The GIL guards the list; hidden, as the module that walks also assigns.
class __attribute__((visibility("hidden"))) WalkInPlace {
 public:
  WalkInPlace(const void* object, std::size_t size)
      : begin_(address_of(object)), size_(size), next_(std::exchange(first, this)) {}
  WalkInPlace(const WalkInPlace&) = delete;
  WalkInPlace& operator=(const WalkInPlace&) = delete;
  ~WalkInPlace() {
    WalkInPlace** link = &first;
    while (*link != nullptr && *link != this) link = &(*link)->next_;
    if (*link != nullptr) *link = next_;
  }

  static void require_none_over(const void* object, std::size_t size) {
    for (const WalkInPlace* walk = first; walk != nullptr; walk = walk->next_) {
      const std::uintptr_t begin = address_of(object);
      if (walk->size_ != 0 && walk->begin_ < begin + size && begin < walk->begin_ + walk->size_)
        refuse();
    }
  }

 private:
  static std::uintptr_t address_of(const void* object) {
    return reinterpret_cast<std::uintptr_t>(object);
  }

  [[noreturn, gnu::cold, gnu::noinline]] static void refuse() {
    throw Error(ErrorDetails{.reason = "cannot assign to an object while it is being read",
                             .hint = "if another thread reads it, guard both with a lock"});
  }

  static inline WalkInPlace* first = nullptr;
  // In a forked child, the other threads' walks are over and their stacks will be reused.
  static inline const bool forgets_at_fork = statekit::detail::after_fork([] { first = nullptr; });

  std::uintptr_t begin_;
  std::size_t size_;
  WalkInPlace* next_;
};

}  // namespace statekit::python::detail
