// overriding_caster.hpp: a `shared_ptr` keeps alive the Python instance that overrides its object.
//
// pybind11 alone lets the instance die while C++ holds the object, which then loses its overrides.
// This caster adds no member to pybind11's own. It cannot go a layer down: a specialisation of
// `copyable_holder_caster` could not derive from the one that supports `py::smart_holder`.
#pragma once

#include <memory>
#include <type_traits>
#include <typeinfo>

#include <pybind11/pybind11.h>

#include "statekit/python/cpython/object_owner.hpp"
#include "statekit/python/package/bound_class.hpp"
#include "statekit/python/pybind11/instance_access.hpp"

namespace pybind11::detail {

template <class T>
  requires std::is_polymorphic_v<T>
class type_caster<std::shared_ptr<T>> : public copyable_holder_caster<T, std::shared_ptr<T>> {
 public:
  bool load(handle source, bool convert) {
    namespace ours = statekit::python::detail;
    if (!copyable_holder_caster<T, std::shared_ptr<T>>::load(source, convert)) return false;
    auto* object = static_cast<T*>(this->value);
    if (object == nullptr || ours::is_cpp_class(Py_TYPE(source.ptr())) ||
        !ours::if_imported<"statekit._native", "_interface">()) {
      return true;
    }
    // After an implicit conversion, `source` is not the object's instance.
    const ours::BoundClass* bound = ours::class_overridden_by(typeid(*object));
    if (bound != nullptr && ours::is_instance(source.ptr(), bound->info->cls())) {
      static_cast<std::shared_ptr<T>&>(*this) = {
          ours::keep_alive(reinterpret_borrow<pybind11::object>(source)), object};
    }
    return true;
  }
};

}  // namespace pybind11::detail
