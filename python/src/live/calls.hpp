// calls.hpp: passes an element of a live container to C++ functions.
#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <utility>

#include <pybind11/pybind11.h>

#include "live/handles.hpp"

namespace statekit::python::detail {

/// Keeps Python from changing the field that holds what was found, for as long as the result lives.
inline py::capsule lasting_pin(const Place& place, const Place::Found& found) {
  struct Pin {
    py::object handle;
    core::WalkInPlace walk;
  };
  return {new Pin{place.object(), pin(found)}, +[](void* held) { delete static_cast<Pin*>(held); }};
}

/// A real instance for an element, which Python cannot move while that instance has it.
class Loan {
 public:
  explicit Loan(Place& place)
      : place_(place),
        found_(place.find()),
        instance_(
            place.bound().info->create({keep_alive(lasting_pin(place, found_)), found_.address})) {
    lent()[instance_.ptr()] = &place;
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    lent().erase(instance_.ptr());
    if (!is_extended_ && Py_REFCNT(instance_.ptr()) > 1)
      place_.bound().info->revoke(instance_.ptr());
  }

  /// Null unless the instance is on loan.
  static Place* element_lent_as(PyObject* instance) {
    const auto at = lent().find(instance);
    return at != lent().end() ? at->second : nullptr;
  }

  [[nodiscard]] py::handle instance() const { return instance_; }

  /// Leaves the instance to whatever keeps it alive, as an iterator over the element does.
  void extend() { is_extended_ = true; }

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
  static std::map<PyObject*, Place*>& lent() {
    static auto& all = *new std::map<PyObject*, Place*>();
    return all;
  }

  Place& place_;
  Place::Found found_;
  py::object instance_;
  bool is_extended_ = false;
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
  if (!result.is_none()) {
    for (Loan& loan : loans) loan.extend();
  }
  return result;
}

/// The element as that class, and in `keeper` what holds it in place; null if `handle` is no handle
/// of one.
inline void* address_of_element(PyObject* handle, const InstanceAccess& wanted,
                                py::object& keeper) {
  Place* place = element_in(handle);
  if (place == nullptr || PyType_IsSubtype(place->bound().info->type, wanted.type) == 0)
    return nullptr;
  const Place::Found found = place->find();
  keeper = lasting_pin(*place, found);
  if (place->bound().info == &wanted) return found.address;
  return wanted.address_in(Loan(*place).instance().ptr());
}

}  // namespace statekit::python::detail
