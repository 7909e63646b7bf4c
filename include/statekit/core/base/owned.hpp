// owned.hpp: the one owner of an object on the heap.
#pragma once

#include <cstddef>

namespace statekit::detail {

/// As `std::unique_ptr`, each type of which takes about a hundredth of a second to compile. This is
/// for the classes that every file compiles.
template <class T>
class Owned {
 public:
  Owned() = default;
  explicit Owned(T* object) noexcept : object_(object) {}
  Owned(Owned&& other) noexcept : object_(other.release()) {}
  Owned& operator=(Owned&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Owned() { delete object_; }

  [[nodiscard]] T* get() const noexcept { return object_; }
  T* operator->() const noexcept { return object_; }
  T& operator*() const noexcept { return *object_; }
  explicit operator bool() const noexcept { return object_ != nullptr; }
  bool operator==(std::nullptr_t) const noexcept { return object_ == nullptr; }

  void reset(T* object = nullptr) noexcept {
    delete object_;
    object_ = object;
  }

  T* release() noexcept {
    T* const object = object_;
    object_ = nullptr;
    return object;
  }

 private:
  T* object_ = nullptr;
};

}  // namespace statekit::detail
