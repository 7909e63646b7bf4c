// dlpack_import.hpp: a Tensor from any producer of DLPack.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <utility>

#include <pybind11/pybind11.h>

#include "arrays/dlpack.hpp"
#include "statekit/python/cpython/object_owner.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit::python::detail {

/// Takes the content over from a producer's capsule. The result frees it when it is dropped.
template <class Managed>
py::object consume_capsule(PyObject* capsule, Managed* managed) {
  py::object keeper = checked(PyCapsule_New(managed, nullptr, [](PyObject* self) {
    const py::error_scope pending;  // The deleter may run Python code.
    auto* content = static_cast<Managed*>(PyCapsule_GetPointer(self, nullptr));
    if (content->deleter != nullptr) content->deleter(content);
  }));
  PyCapsule_SetName(capsule, Managed::used_capsule_name);
  return keeper;
}

inline Tensor from_dlpack_view(const dlpack::View& view, bool read_only, py::object keeper,
                               py::handle producer) {
  const std::optional<DType> dtype = dlpack::find_dtype(view.type);
  if (!dtype) {
    core::refuse_tensor(core::concat("expected elements of a DType, found DLPack's type code ",
                                     view.type.code, " with ", view.type.bits, " bits and ",
                                     view.type.lanes, " lanes"));
  }
  const auto rank = static_cast<std::size_t>(view.rank);
  if (rank > core::max_rank || (rank != 0 && view.shape == nullptr)) {
    core::refuse_tensor(
        core::concat("expected a shape of 0 to 64 dimensions, found none for rank ", view.rank));
  }
  Shape shape(std::span(view.shape, rank));
  Shape strides = view.strides != nullptr ? Shape(std::span(view.strides, rank))
                                          : core::contiguous_strides(shape);
  const core::Reach reach = core::checked_reach(shape, strides, item_size(*dtype));
  if (view.data == nullptr && reach.size() != 0) {
    core::refuse_tensor("expected a tensor with data, found one whose memory is not allocated");
  }
  if (view.byte_offset > static_cast<std::uint64_t>(std::numeric_limits<std::int64_t>::max()) -
                             static_cast<std::uint64_t>(reach.end)) {
    core::refuse_tensor(core::concat("expected an offset within memory, found ", view.byte_offset));
  }

  // The storage starts at the lowest byte in use, unless `data` is a handle, which must stay whole.
  const auto first = static_cast<std::int64_t>(view.data != nullptr ? view.byte_offset : 0);
  const std::int64_t start = dlpack::has_addresses(view.device_type) ? first + reach.begin : 0;
  auto storage = std::make_shared<core::Storage>();
  storage->data = static_cast<std::byte*>(view.data) + start;
  storage->size = static_cast<std::size_t>(first + reach.end - start);
  storage->read_only = read_only;
  if (!dlpack::is_host(view.device_type)) {
    storage->device = Device::GPU;
    storage->device_id = view.device_id;
    storage->dlpack_device = view.device_type;
    storage->is_handle = !dlpack::has_addresses(view.device_type);
    keeper = py::make_tuple(keeper, producer);
  }
  storage->owner = keep_alive(std::move(keeper));
  return core::make_tensor(std::move(storage), *dtype, std::move(shape), std::move(strides),
                           first - start);
}

/// Consumes a capsule of either kind, which `producer` made.
inline Tensor from_capsule(py::handle capsule, py::handle producer) {
  using dlpack::Unversioned;
  using dlpack::Versioned;
  PyObject* raw = capsule.ptr();
  if (PyCapsule_IsValid(raw, Unversioned::capsule_name) != 0) {
    auto* managed = static_cast<Unversioned*>(PyCapsule_GetPointer(raw, Unversioned::capsule_name));
    return from_dlpack_view(managed->view, false, consume_capsule(raw, managed), producer);
  }
  if (PyCapsule_IsValid(raw, Versioned::capsule_name) == 0) {
    core::refuse_tensor("expected an unused DLPack capsule, found a " + type_name_of(raw));
  }
  auto* managed = static_cast<Versioned*>(PyCapsule_GetPointer(raw, Versioned::capsule_name));
  py::object keeper = consume_capsule(raw, managed);
  if (managed->major != dlpack::major_version) {
    core::refuse_tensor(core::concat("expected DLPack version 1, found ", managed->major));
  }
  return from_dlpack_view(managed->view, (managed->flags & dlpack::flag_read_only) != 0,
                          std::move(keeper), producer);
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
