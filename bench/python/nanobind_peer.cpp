// nanobind_peer.cpp: a class and operators bound by hand with nanobind.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <new>
#include <vector>

#include "peer.hpp"

namespace nb = nanobind;

NB_MODULE(nanobind_peer, module) {  // NOLINT(performance-unnecessary-value-param)
  using peer::TensorProperties;
  nb::enum_<peer::Device>(module, "Device")
      .value("CPU", peer::Device::CPU)
      .value("GPU", peer::Device::GPU);
  nb::enum_<peer::DType>(module, "DType")
      .value("Float32", peer::DType::Float32)
      .value("Int8", peer::DType::Int8);
  nb::class_<TensorProperties>(module, "TensorProperties")
      .def(nb::init<std::vector<std::int64_t>, peer::Device, peer::DType, int>())
      .def_rw("shape", &TensorProperties::shape)
      .def_rw("device", &TensorProperties::device)
      .def_rw("dtype", &TensorProperties::dtype)
      .def_rw("device_id", &TensorProperties::device_id)
      .def("__getstate__", &peer::state_of)
      .def("__setstate__", [](TensorProperties& self, const peer::State& state) {
        new (&self) TensorProperties(peer::from_state(state));
      });

  nb::class_<peer::Tensor>(module, "Tensor").def(nb::init<std::vector<std::int64_t>>());
  module.def(
      "pool",
      [](const peer::Tensor& x, const peer::Stride& stride, bool ceil_mode) {
        return peer::pool(x.shape[0], stride, ceil_mode);
      },
      nb::arg("x"), nb::arg("stride"), nb::arg("ceil_mode") = false);
  module.def(
      "pool_array",
      [](const nb::ndarray<>& x, const peer::Stride& stride, bool ceil_mode) {
        return peer::pool(x.shape_ptr()[0], stride, ceil_mode);
      },
      nb::arg("x"), nb::arg("stride"), nb::arg("ceil_mode") = false);
  module.def("ends", &peer::ends, nb::arg("numbers"));
}
