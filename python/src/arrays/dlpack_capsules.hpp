// dlpack_capsules.hpp: a tensor in a DLPack capsule, as it is.
#pragma once

#include <cstdint>

#include <pybind11/pybind11.h>

#include "statekit/python/cpython/imports.hpp"
#include "statekit/tensor/dlpack.hpp"

namespace statekit::python::detail {

namespace dlpack = core::dlpack;

template <class Managed>
inline constexpr const char* capsule_name =
    dlpack::HasVersion<Managed> ? "dltensor_versioned" : "dltensor";

template <class Managed>
inline constexpr const char* used_capsule_name =
    dlpack::HasVersion<Managed> ? "used_dltensor_versioned" : "used_dltensor";

/// A capsule that views the defined `tensor` as it is, with elements of type `dtype`.
template <class Managed>
py::object to_capsule(const Tensor& tensor, DType dtype, std::uint64_t flags = 0) {
  Managed* managed = dlpack::lend<Managed>(tensor, flags);
  managed->dl_tensor.dtype = dlpack::element_type(dtype);
  PyObject* capsule = PyCapsule_New(managed, capsule_name<Managed>, [](PyObject* self) {
    if (PyCapsule_IsValid(self, capsule_name<Managed>) == 0) return;  // A consumer renamed it.
    dlpack::release(static_cast<Managed*>(PyCapsule_GetPointer(self, capsule_name<Managed>)));
  });
  if (capsule == nullptr) dlpack::release(managed);
  return checked(capsule);
}

}  // namespace statekit::python::detail
