// dlpack_export.hpp: `Tensor.__dlpack__`: whether to lend or to copy, and in which capsule.
#pragma once

#include <pybind11/pybind11.h>

#include "arrays/tensor_protocols.hpp"

namespace statekit::python::detail {

/// Has the library that a device tensor came from make `stream` wait for the work queued for it.
inline void order_streams(const Tensor& tensor, py::handle stream) {
  const py::handle producer = producer_of(tensor);
  if (!producer || stream.equal(py::int_(-1))) return;
  if (is_instance(producer.ptr(), torch_tensor_type()))
    return order_torch_streams(producer, stream);
  // None is what the import asked for.
  if (!stream.is_none()) capsule_of(producer, py::dict(py::arg("stream") = stream));
}

inline py::object dlpack_device_tuple(const Tensor& tensor) {
  const auto [type, id] = dlpack::place_of(tensor);
  return py::make_tuple(type, id);
}

/// Whether lending this memory could crash the consumer, which does not say who it is and may be
/// torch. Older capsules cannot carry the read-only flag.
inline bool is_unsafe_to_lend(const Tensor& tensor, bool versioned, Copying copying) {
  if (dlpack::has_negative_stride(tensor) || (tensor.is_read_only() && !versioned)) return true;
  return copying != Copying::Never && torch_tensor_type() && !dlpack::suits_torch(tensor);
}

inline Tensor copy_to_lend(const Tensor& tensor) {
  try {
    return on_host(tensor).clone();
  } catch (const ConversionError& error) {
    throw py::buffer_error(error.what());
  }
}

inline py::object export_dlpack(PyObject* self, PyObject* args, PyObject* kwargs) {
  const auto [stream, max_version, device, copy] = parse_arguments(
      args, kwargs, "|$OOOO:__dlpack__", "stream", "max_version", "dl_device", "copy");
  const Tensor& tensor = tensor_of(self);
  if (!tensor.defined()) throw py::buffer_error("the tensor is undefined");
  const bool versioned =
      max_version != Py_None && checked(PySequence_GetItem(max_version, 0)) >= py::int_(1);
  const bool moves = device != Py_None && !dlpack_device_tuple(tensor).equal(py::handle(device));
  const Copying copying = to_copying(copy);
  const bool copies =
      moves || copying == Copying::Always || is_unsafe_to_lend(tensor, versioned, copying);
  if (copies && copying == Copying::Never)
    throw py::buffer_error("this export of the tensor needs a copy");
  if (moves ? !py::make_tuple(dlpack::cpu, 0).equal(py::handle(device))
            : copies && tensor.device() != Device::CPU) {
    throw py::buffer_error("this export needs a copy, and statekit copies only to the CPU");
  }

  if (!copies) order_streams(tensor, stream);
  const Tensor lent = copies ? copy_to_lend(tensor) : tensor;
  if (!versioned) return to_capsule<dlpack::Unversioned>(lent, lent.dtype());
  const bool read_only = tensor.is_read_only() && copying != Copying::Always;
  return to_capsule<dlpack::Versioned>(
      lent, lent.dtype(),
      (read_only ? dlpack::flag_read_only : 0) | (copies ? dlpack::flag_copied : 0));
}

}  // namespace statekit::python::detail
