// dlpack_capsules.hpp: a tensor in a DLPack capsule, as it is.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include <pybind11/pybind11.h>

#include "arrays/dlpack.hpp"
#include "statekit/python/cpython/imports.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit::python::detail {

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
