// pybind11_peer.cpp: a class and operators bound by hand, and two ways from Python to a Value.
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include <pybind11/native_enum.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "peer.hpp"
#include "statekit/python/casters.hpp"

namespace py = pybind11;
using statekit::Value;

namespace {

/// The usual converter of a framework: each type is tested for in turn.
Value by_isinstance(py::handle object) {
  if (py::isinstance<py::tuple>(object) || py::isinstance<py::list>(object)) {
    std::vector<Value> elements;
    elements.reserve(py::len(object));
    for (const py::handle element : object) elements.push_back(by_isinstance(element));
    return py::isinstance<py::list>(object) ? Value::list(std::move(elements))
                                            : Value::tuple(std::move(elements));
  }
  if (py::isinstance<py::bool_>(object)) return object.cast<bool>();
  if (py::isinstance<py::int_>(object)) return object.cast<std::int64_t>();
  if (py::isinstance<py::float_>(object)) return object.cast<double>();
  if (py::isinstance<py::str>(object)) return object.cast<std::string>();
  if (object.is_none()) return {};
  std::vector<Value::Item> items;
  items.reserve(py::len(object));
  for (const auto [key, value] : object.cast<py::dict>())
    items.emplace_back(by_isinstance(key), by_isinstance(value));
  return Value::dict(std::move(items));
}

}  // namespace

PYBIND11_MODULE(pybind11_peer, module) {
  using peer::TensorProperties;
  py::native_enum<peer::Device>(module, "Device", "enum.Enum")
      .value("CPU", peer::Device::CPU)
      .value("GPU", peer::Device::GPU)
      .finalize();
  py::native_enum<peer::DType>(module, "DType", "enum.Enum")
      .value("Float32", peer::DType::Float32)
      .value("Int8", peer::DType::Int8)
      .finalize();
  py::class_<TensorProperties>(module, "TensorProperties")
      .def(py::init<std::vector<std::int64_t>, peer::Device, peer::DType, int>())
      .def_readwrite("shape", &TensorProperties::shape)
      .def_readwrite("device", &TensorProperties::device)
      .def_readwrite("dtype", &TensorProperties::dtype)
      .def_readwrite("device_id", &TensorProperties::device_id)
      .def(py::pickle([](const TensorProperties& value) { return peer::state_of(value); },
                      [](const peer::State& state) { return peer::from_state(state); }));

  py::class_<peer::Tensor>(module, "Tensor").def(py::init<std::vector<std::int64_t>>());
  module.def(
      "pool",
      [](const peer::Tensor& x, const peer::Stride& stride, bool ceil_mode) {
        return peer::pool(x.shape[0], stride, ceil_mode);
      },
      py::arg("x"), py::arg("stride"), py::arg("ceil_mode") = false);
  module.def(
      "pool_array",
      [](const py::array& x, const peer::Stride& stride, bool ceil_mode) {
        return peer::pool(x.shape(0), stride, ceil_mode);
      },
      py::arg("x"), py::arg("stride"), py::arg("ceil_mode") = false);
  module.def("ends", &peer::ends, py::arg("numbers"));

  module.def("by_statekit", [](const Value& value) { return value.size(); });
  module.def("by_isinstance", [](py::handle object) { return by_isinstance(object).size(); });
  module.def("both_agree",
             [](py::handle object) { return object.cast<Value>() == by_isinstance(object); });
}
