// runtime.cpp: the classes that the package binds. Those with many methods are in runtime/.
#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include <pybind11/pybind11.h>

#include "classes/calls.hpp"
#include "classes/protocols.hpp"
#include "runtime/own_classes.hpp"
#include "runtime/property.hpp"
#include "runtime/scope.hpp"
#include "runtime/variable.hpp"
#include "statekit/python/registry.hpp"

namespace statekit::python::detail {
namespace {

/// `__setstate__`, which also takes a tuple of the `Fields`, as the class's ancestor in another
/// framework has for its state.
template <const auto& Fields>
py::object set_state_or_tuple(const BoundClass& bound, py::handle self, py::handle state) {
  PyObject* given = state.ptr();
  if (!PyTuple_Check(given) ||
      (PyTuple_GET_SIZE(given) == 4 && PyBytes_Check(PyTuple_GET_ITEM(given, 0)))) {
    return set_state(bound, self, state);
  }
  if (py::len(state) != Fields.size()) {
    std::string names;
    for (const char* name : Fields) names += core::concat(names.empty() ? "" : ", ", name);
    throw DecodeError(core::concat("expected the state that __getstate__ gives, or (", names,
                                   "), found a tuple of length ", py::len(state)));
  }
  py::dict keywords;
  for (std::size_t at = 0; at < Fields.size(); ++at) keywords[Fields[at]] = state[py::int_(at)];
  py::object made;
  try {
    made = bound.info->create(make_object(*bound.constructor, py::tuple(), keywords, false));
  } catch (const ConversionError& error) {
    throw core::MisfitError(error.details());
  }
  return set_state(bound, self, get_state(bound, made));
}

template <class T, const auto& Fields>
void take_tuple_as_state() {
  const BoundClass* bound = find_bound<T>();
  define_method(bound, qualified_name(bound->info->cls()), "__setstate__",
                &call_method<set_state_or_tuple<Fields>>, "state: object", "None");
}

constexpr std::array param_value_tuple{"name", "requires_grad", "layerwise_parallel"};
constexpr std::array tensor_properties_tuple{"shape", "device", "dtype", "device_id"};

void define_param_value(py::module_& module) {
  const auto clone = [](py::handle self) {
    const std::shared_ptr<ParamValue> state = writable<ParamValue>(self).clone();
    py::object copy = self.attr("__copy__")();
    writable<ParamValue>(copy) = std::move(*state);
    return copy;
  };
  bind_own<ParamValue>(
      module, "ParamValue", py::dynamic_attr(),
      "A model's parameter: its name, its flags, an optional tensor and its lineage.")
      .def("clone", clone, "A copy with a tensor of its own. Both sides record the clone's index.")
      .def_property_readonly("cloned", &ParamValue::cloned, "Whether this is a clone.")
      .def_property_readonly("cloned_index", &ParamValue::cloned_index,
                             "This clone's index, or 0 if it is no clone.")
      .def_property_readonly("be_cloned", &ParamValue::be_cloned, "Whether this has been cloned.")
      .def_property_readonly(
          "be_cloned_index",
          [](const ParamValue& self) { return field_object(self.be_cloned_index()); },
          "The indices of this parameter's clones, oldest first.");
  take_tuple_as_state<ParamValue, param_value_tuple>();
}

void define_runtime(py::module_& module) {
  define_param_value(module);
  define_variable(module);
  define_property(module);
  define_scope(module);
}

void define_tensor_enums(py::module_& module) {
  bind<DType>(module, "DType", "The type of a tensor's elements.");
  bind<Device>(module, "Device", "Where a tensor's memory lives.");
}

/// The form that has no dtype. It assigns the attributes, so that their rules of what fits hold.
TensorProperties properties_on_device(py::handle shape, py::handle device, py::handle device_id) {
  if (PyIndex_Check(device_id.ptr()) == 0) throw py::reference_cast_error();
  const py::object made = py::cast(TensorProperties());
  made.attr("shape") = shape;
  made.attr("device") = device;
  made.attr("device_id") = device_id;
  return made.cast<TensorProperties>();
}

void define_tensor_properties(py::module_& module) {
  bind_own<TensorProperties>(module, "TensorProperties",
                             "What describes a tensor, apart from its data.")
      .def(py::init(&properties_on_device), py::arg("shape"), py::arg("device"),
           py::arg("device_id"));
  take_tuple_as_state<TensorProperties, tensor_properties_tuple>();
}

STATEKIT_PYBIND_DEFINE(tensor_enums, define_tensor_enums);
STATEKIT_PYBIND_DEFINE(tensor_properties, define_tensor_properties, "tensor");

STATEKIT_PYBIND_DEFINE(runtime, define_runtime, "tensor_properties");

}  // namespace
}  // namespace statekit::python::detail
