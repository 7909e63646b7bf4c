// snapshot.hpp: makes a call raise if it changes a frozen copy, since that change would be lost.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include <pybind11/pybind11.h>

#include "objects/bound_objects.hpp"

namespace statekit::python::detail {

/// The state of a frozen copy before a call. A function that may change its argument need not.
class Snapshot {
 public:
  /// `lent_holders` is how many `shared_ptr`s to the object the call itself has made.
  [[gnu::noinline]] explicit Snapshot(PyObject* instance, long lent_holders = 0)
      : instance_(instance), bound_(Descriptions().of(instance).bound) {
    // A change to an object that C++ holds too is not lost.
    const bool is_copy = bound_->info->holder_in(instance).use_count() == 2 + lent_holders;
    if (is_copy && bound_->copy != nullptr && !bound_->refuses_writes_itself)
      before_ = bound_->copy(bound_->info->address_in(instance));
  }

  [[nodiscard]] PyObject* instance() const { return instance_; }

  /// Undoes any change, and says whether there was one.
  [[gnu::noinline]] bool restore() const {
    void* object = bound_->info->address_in(instance_);
    if (!before_ || bound_->equal(before_.get(), object)) return false;
    if (bound_->assign != nullptr) bound_->assign(object, before_.get());
    return true;
  }

  void require_unchanged() const {
    if (restore()) require_writable(instance_);
  }

 private:
  PyObject* instance_;
  const BoundClass* bound_;
  std::shared_ptr<void> before_;
};

/// The snapshots of the frozen copies that one call may change.
class Snapshots final : public CallGuard {
 public:
  /// The methods of a bound class guard their own instance, so `method_of` excuses the first.
  [[gnu::noinline]] Snapshots(std::span<const Lent> lent, py::handle method_of) {
    if (method_of && find_bound(method_of) != nullptr) lent = lent.subspan(1);
    for (const Lent& argument : lent) {
      if (argument.frozen == nullptr) continue;
      long holders = 0;
      for (const Lent& other : lent) holders += other.frozen == argument.frozen && other.is_holder;
      all_.emplace_back(argument.frozen, holders);
    }
  }

  void require_unchanged() const override {
    PyObject* changed = nullptr;
    for (const Snapshot& snapshot : all_) {
      if (snapshot.restore()) changed = snapshot.instance();
    }
    if (changed != nullptr) require_writable(changed);
  }

 private:
  std::vector<Snapshot> all_;
};

}  // namespace statekit::python::detail
