// walk_in_place.hpp: the objects that walks are inside, for a language that can assign to them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "statekit/core/walk/context.hpp"

namespace statekit::detail {

/// Lives while an object that was not copied is walked with an interpreter's code, and so its other
/// threads, running in between. The interpreter's lock guards the list of all such walks.
class WalkInPlace {
 public:
  WalkInPlace(WalkList list, const void* object, std::size_t size)
      : begin_(address_of(object)), size_(size), head_(list != nullptr ? list() : nullptr) {
    if (head_ != nullptr) next_ = std::exchange(*head_, this);
  }
  WalkInPlace(const WalkInPlace&) = delete;
  WalkInPlace& operator=(const WalkInPlace&) = delete;
  ~WalkInPlace() {
    if (head_ == nullptr) return;
    WalkInPlace** link = head_;
    while (*link != nullptr && *link != this) link = &(*link)->next_;
    if (*link != nullptr) *link = next_;
  }

  /// Whether a walk from `first` on is inside some of these bytes.
  static bool any_over(const WalkInPlace* first, const void* object, std::size_t size) {
    const std::uintptr_t begin = address_of(object);
    for (const WalkInPlace* walk = first; walk != nullptr; walk = walk->next_) {
      if (walk->begin_ < begin + size && begin < walk->begin_ + walk->size_) return true;
    }
    return false;
  }

 private:
  static std::uintptr_t address_of(const void* object) {
    return reinterpret_cast<std::uintptr_t>(object);
  }

  std::uintptr_t begin_;
  std::size_t size_;
  WalkInPlace** head_;
  WalkInPlace* next_ = nullptr;
};

/// Stands in for a `WalkInPlace` where no interpreter's code can run.
struct WalkAtOnce {
  WalkAtOnce(WalkList /*list*/, const void* /*object*/, std::size_t /*size*/) {}
};

}  // namespace statekit::detail
