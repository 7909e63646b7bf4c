// dlpack_import.hpp: a Tensor from any producer of DLPack.
#pragma once

#include <utility>

#include <pybind11/pybind11.h>

#include "arrays/dlpack_capsules.hpp"
#include "statekit/python/cpython/object_owner.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit::python::detail {

/// Takes the content over from a producer's capsule, even if it is then refused.
template <class Managed>
Tensor consume_capsule(PyObject* capsule, py::handle producer) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, capsule_name<Managed>));
  py::object keeper = checked(PyCapsule_New(managed, nullptr, [](PyObject* self) {
    const py::error_scope pending;  // The deleter may run Python code.
    dlpack::release(static_cast<Managed*>(PyCapsule_GetPointer(self, nullptr)));
  }));
  PyCapsule_SetName(capsule, used_capsule_name<Managed>);
  const dlpack::View view = dlpack::view_in(*managed);
  if (!dlpack::is_host(view.device.device_type)) keeper = py::make_tuple(keeper, producer);
  return dlpack::to_tensor(view, dlpack::is_read_only(*managed), keep_alive(std::move(keeper)));
}

/// Consumes a capsule of either kind, which `producer` made.
inline Tensor from_capsule(py::handle capsule, py::handle producer) {
  PyObject* raw = capsule.ptr();
  if (PyCapsule_IsValid(raw, capsule_name<dlpack::Unversioned>) != 0) {
    return consume_capsule<dlpack::Unversioned>(raw, producer);
  }
  if (PyCapsule_IsValid(raw, capsule_name<dlpack::Versioned>) == 0) {
    core::refuse_tensor("expected an unused DLPack capsule, found a " + type_name_of(raw));
  }
  return consume_capsule<dlpack::Versioned>(raw, producer);
}

/// The object that a device tensor's storage came from through DLPack, or null.
inline py::handle producer_of(const Tensor& tensor) {
  const py::handle kept = kept_object(core::storage_of(tensor)->owner);
  const bool imported = core::storage_of(tensor)->dlpack_device != 0 && kept;
  return imported ? PyTuple_GetItem(kept.ptr(), 1) : nullptr;
}

inline py::object capsule_of(py::handle producer, const py::dict& request = {}) {
  const py::object export_capsule = attribute<"__dlpack__">(producer);
  const py::tuple version = py::make_tuple(dlpack::major_version, dlpack::minor_version);
  try {
    return export_capsule(py::arg("max_version") = version, **request);
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    return export_capsule(**request);  // The protocol before version 1 has no such keyword.
  }
}

inline Tensor from_producer(py::handle producer, bool to_host) {
  try {
    Tensor tensor = from_capsule(capsule_of(producer), producer);
    if (!to_host || tensor.device() == Device::CPU) return tensor;
  } catch (const py::error_already_set& error) {
    // Some devices can export only a copy on the host.
    if (!to_host || !error.matches(PyExc_BufferError)) throw;
  }
  const py::dict request(py::arg("dl_device") = py::make_tuple(dlpack::cpu, 0));
  Tensor tensor = from_capsule(capsule_of(producer, request), producer);
  core::require_host(tensor);
  return tensor;
}

}  // namespace statekit::python::detail
