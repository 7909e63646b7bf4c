// calls.hpp: passes an element of a live container to C++ functions.
#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <utility>

#include <pybind11/pybind11.h>

#include "live/handles.hpp"

namespace statekit::python::detail {

/// A real instance for an element, which stays where it is while this lives.
class Loan {
 public:
  explicit Loan(Place& place)
      : place_(place),
        found_(place.find()),
        pinned_(pin(found_)),
        instance_(place.bound().info->create({keep_alive(place.object()), found_.address})) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    if (Py_REFCNT(instance_.ptr()) > 1) place_.bound().info->revoke(instance_.ptr());
  }

  [[nodiscard]] py::handle instance() const { return instance_; }

  /// What stands for a call's result if that is the element or lies in it; otherwise null.
  [[nodiscard]] py::object stand_in_for(py::handle result) const {
    if (result.is(instance_)) return place_.object();
    const BoundClass* bound = find_bound(py::type::handle_of(result));
    void* address = bound != nullptr ? bound->info->address_in(result.ptr()) : nullptr;
    if (number_of(address) - number_of(found_.address) >= place_.type().size) return {};
    const LiveType* type = live_type_of(*bound);
    for (const Attribute& field : place_.bound().attributes) {
      if (field.live != nullptr && field.live() == type && field.locate(found_.address) == address)
        return member_at(place_, found_.address, field);
    }
    return bound->copy != nullptr ? type->show(address) : place_.object();
  }

 private:
  Place& place_;
  Place::Found found_;
  core::WalkInPlace pinned_;
  py::object instance_;
};

/// Calls a C++ function with an instance in the place of each handle.
inline py::object call_with_instances(py::handle function, const py::tuple& args,
                                      const py::dict& kwargs) {
  std::list<Loan> loans;
  py::object result;
  {
    const auto lend = [&](py::handle argument) {
      Place* place = element_in(argument.ptr());
      if (place == nullptr) return argument;
      return place->last() ? place->last() : loans.emplace_back(*place).instance();
    };
    py::list positional;
    for (const py::handle argument : args) positional.append(lend(argument));
    const py::dict keywords;
    for (const auto [name, argument] : kwargs) keywords[name] = lend(argument);
    const py::tuple arguments(positional);
    result = checked(hanging_at_exit(
        [&] { return PyObject_Call(function.ptr(), arguments.ptr(), keywords.ptr()); }));
  }
  for (const Loan& loan : loans) {
    if (py::object other = loan.stand_in_for(result)) return other;
  }
  return result;
}

/// The element as that class, for the length of a call; null if `handle` is no handle of one.
inline void* address_of_element(PyObject* handle, const InstanceAccess& wanted) {
  Place* place = element_in(handle);
  if (place == nullptr) return nullptr;
  const InstanceAccess& actual = *place->bound().info;
  if (&actual == &wanted) return place->find().address;
  if (PyType_IsSubtype(actual.type, wanted.type) == 0) return nullptr;
  return wanted.address_in(Loan(*place).instance().ptr());
}

}  // namespace statekit::python::detail
