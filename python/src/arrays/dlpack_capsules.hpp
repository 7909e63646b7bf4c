// dlpack_capsules.hpp: tensors to and from DLPack's capsules.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include <pybind11/pybind11.h>

#include "arrays/dlpack.hpp"
#include "statekit/python/cpython/imports.hpp"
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

/// DLPack's kind and number of the device. A GPU that C++ did not say more about is CUDA's.
inline std::pair<std::int32_t, std::int32_t> dlpack_device_of(const Tensor& tensor) {
  if (tensor.device() == Device::CPU) return {dlpack::cpu, 0};
  const std::int32_t known = core::storage_of(tensor)->dlpack_device;
  return {known != 0 ? known : dlpack::cuda, tensor.device_id()};
}

inline bool has_negative_stride(const Tensor& tensor) {
  const Shape& strides = tensor.strides();
  return std::any_of(strides.begin(), strides.end(), [](auto stride) { return stride < 0; });
}

/// A capsule that views the defined `tensor` as it is, with elements of type `dtype`.
template <class Managed>
py::object to_capsule(const Tensor& tensor, DType dtype, std::uint64_t flags = 0) {
  struct Export {
    Tensor tensor;
    Managed managed{};
  };
  auto exported = std::make_unique<Export>(Export{tensor});
  Managed& managed = exported->managed;
  managed.context = exported.get();
  managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->context); };
  if constexpr (std::is_same_v<Managed, dlpack::Versioned>) {
    managed.major = dlpack::major_version;
    managed.minor = dlpack::minor_version;
    managed.flags = flags;
  }
  // Consumers often ignore `byte_offset`, so it is used only beside a handle.
  const auto [device_type, device_id] = dlpack_device_of(tensor);
  const core::Storage& storage = *core::storage_of(tensor);
  std::byte* first = tensor.numel() != 0 ? core::first_element(tensor) : nullptr;
  std::byte* data = storage.is_handle && first != nullptr ? storage.data : first;
  managed.view = {.data = data,
                  .device_type = device_type,
                  .device_id = device_id,
                  .rank = static_cast<std::int32_t>(tensor.shape().rank()),
                  .type = dlpack::element_type(dtype),
                  .shape = exported->tensor.shape().data(),
                  .strides = exported->tensor.strides().data(),
                  .byte_offset = static_cast<std::uint64_t>(first - data)};
  py::object capsule = checked(PyCapsule_New(&managed, Managed::capsule_name, [](PyObject* self) {
    if (PyCapsule_IsValid(self, Managed::capsule_name) == 0) return;  // A consumer renamed it.
    auto* content = static_cast<Managed*>(PyCapsule_GetPointer(self, Managed::capsule_name));
    content->deleter(content);
  }));
  managed.context = exported.release();
  return capsule;
}

}  // namespace statekit::python::detail
