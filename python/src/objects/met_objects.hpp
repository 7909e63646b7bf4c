// met_objects.hpp: the objects with an identity that a walk over Python objects has entered.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/python/cpython/imports.hpp"
#include "statekit/reflect/walk/identity.hpp"

namespace statekit::python::detail {

/// Holds them, so that no address that is an identity is reused.
class MetObjects {
 public:
  /// Lives while the walk is inside an object.
  class Inside {
   public:
    Inside(MetObjects& met, PyObject* object)
        : met_(met), outer_(std::exchange(met.innermost_, this)), object_(object) {
      met.keep(object);
    }
    Inside(const Inside&) = delete;
    Inside& operator=(const Inside&) = delete;
    ~Inside() { met_.innermost_ = outer_; }

   private:
    friend MetObjects;
    MetObjects& met_;
    const Inside* outer_;
    PyObject* object_;
  };

  void keep(PyObject* object) { kept_.push_back(py::reinterpret_borrow<py::object>(object)); }

  [[nodiscard]] bool is_inside(const PyObject* object) const {
    const Inside* inside = innermost_;
    while (inside != nullptr && inside->object_ != object) inside = inside->outer_;
    return inside != nullptr;
  }

  /// Few walks ever ask, so the index is made only then.
  bool has(const PyObject* object) {
    for (; indexed_ < kept_.size(); ++indexed_) index_.meet({kept_[indexed_].ptr()});
    bool found = false;
    index_.for_each_at(object, [&](std::size_t /*id*/) { found = true; });
    return found;
  }

 private:
  std::vector<py::object> kept_;
  const Inside* innermost_ = nullptr;
  core::IdentityMap<bool> index_;
  std::size_t indexed_ = 0;
};

}  // namespace statekit::python::detail
