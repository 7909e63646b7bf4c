// torch_tensors.hpp: tensors to and from torch, around the ways in which its DLPack goes wrong.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include <pybind11/pybind11.h>

#include "arrays/dlpack_capsules.hpp"
#include "arrays/dlpack_import.hpp"
#include "arrays/shapes.hpp"
#include "statekit/python/cpython/imports.hpp"
#include "statekit/python/objects/tensor_object.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit::python::detail {

/// Null until someone imports torch.
inline py::handle torch_tensor_type() { return if_imported<"torch", "Tensor">(); }

inline py::handle import_torch() {
  return cached([] { return py::module_::import("torch"); });
}

/// torch's dtypes in the order of `DType`, with None for those that this torch lacks.
inline py::handle torch_dtypes() {
  return cached([] {
    py::list dtypes;
    for (const core::DTypeInfo& info : core::dtype_table) {
      dtypes.append(py::getattr(import_torch(), py::str(info.array_name), py::none()));
    }
    return py::tuple(dtypes);
  });
}

inline DType from_torch_dtype(py::handle torch_dtype) {
  PyObject* dtypes = torch_dtypes().ptr();
  for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(dtypes); ++index) {
    if (PyTuple_GET_ITEM(dtypes, index) == torch_dtype.ptr()) return static_cast<DType>(index);
  }
  core::refuse_tensor("expected elements of a DType, found " +
                          core::printable(py::str(torch_dtype).cast<std::string>()),
                      "convert the tensor with to() or dequantize()");
}

inline py::handle to_torch_dtype(DType dtype) {
  const py::handle found = PyTuple_GET_ITEM(torch_dtypes().ptr(), static_cast<Py_ssize_t>(dtype));
  if (found.is_none()) {
    core::refuse_tensor(core::concat("this torch has no ", core::dtype_info(dtype).array_name),
                        "upgrade it, or convert the tensor with to('float32')");
  }
  return found;
}

/// The 8-bit floats travel as bytes, as torch had them for years before its DLPack did.
constexpr DType torch_carrier(DType dtype) {
  return dtype > DType::Complex128 ? DType::UInt8 : dtype;
}

/// Refuses the tensors whose values are not simply what their memory holds.
inline void require_dense(py::handle tensor) {
  const auto is_true = [](const py::object& flag) { return flag.ptr() == Py_True; };
  const py::handle type = py::type::handle_of(tensor);
  if (!type.is(torch_tensor_type()) && !attribute<"__torch_dispatch__">(type).is(
                                           attribute<"__torch_dispatch__">(torch_tensor_type()))) {
    core::refuse_tensor("expected a plain torch tensor, found a " + type_name_of(tensor.ptr()),
                        "unwrap it first, as DTensor's full_tensor() does");
  }
  const py::handle strided = cached([] { return import_torch().attr("strided"); });
  if (!attribute<"layout">(tensor).is(strided) || is_true(attribute<"is_nested">(tensor))) {
    core::refuse_tensor("expected a dense torch tensor, found a sparse or nested one",
                        "convert it with to_dense() or unbind()");
  }
  if (is_true(attribute<"is_meta">(tensor))) {
    core::refuse_tensor("expected a tensor with data, found one on torch's meta device");
  }
}

/// torch lets a storage be freed or shrunk under its views, as FSDP does, and exports them as ever.
inline void require_allocated(py::handle tensor, DType dtype, const Shape& strides) {
  const core::Reach reach =
      core::checked_reach(to_shape(attribute<"shape">(tensor).ptr()), strides, item_size(dtype));
  if (reach.size() == 0) return;
  const py::object storage = attribute<"untyped_storage">(tensor)();
  const bool exists = attribute<"data_ptr">(storage)().cast<std::uintptr_t>() != 0;
  const auto found = exists ? attribute<"nbytes">(storage)().cast<std::size_t>() : 0;
  const std::size_t needed =
      attribute<"storage_offset">(tensor)().cast<std::size_t>() * item_size(dtype) + reach.size();
  if (needed <= found) return;
  core::refuse_tensor(core::concat("expected a storage of ", needed, " bytes, found ", found,
                                   ": the rest is not allocated"),
                      "if the tensor is sharded, gather it first");
}

/// Has `stream` wait for the work that is queued for a device tensor. torch does that when it
/// exports one, and only for the current device.
inline void order_torch_streams(py::handle tensor, py::handle stream) {
  const py::object device = import_torch().attr("cuda").attr("device_of")(tensor);
  const auto leave = [&] { device.attr("__exit__")(py::none(), py::none(), py::none()); };
  device.attr("__enter__")();
  try {
    tensor.attr("__dlpack__")(py::arg("stream") = stream);
  } catch (const py::error_already_set&) {
    leave();
    throw;
  }
  leave();
}

/// `object` must be a `torch.Tensor`. The result views its memory, unless `to_host` moves it or it
/// has a negation or conjugation pending, which DLPack would silently drop.
inline Tensor from_torch(PyObject* object, bool to_host) {
  auto source = py::reinterpret_borrow<py::object>(object);
  require_dense(source);
  const DType dtype = from_torch_dtype(attribute<"dtype">(source));
  const bool on_host = attribute<"is_cpu">(source).ptr() == Py_True;
  const Shape strides = to_shape(attribute<"stride">(source)().ptr());
  // Other backends need not have storages.
  if (on_host || attribute<"is_cuda">(source).ptr() == Py_True) {
    require_allocated(source, dtype, strides);
  }
  // A capsule holds the tensor and not its storage, which `model.half()` or `.data =` replaces.
  source = attribute<"detach">(source)();
  source = attribute<"resolve_neg">(source)();
  if (core::dtype_info(dtype).kind == core::NumberKind::Complex) {
    source = attribute<"resolve_conj">(source)();
  }
  if (!on_host && to_host) source = attribute<"cpu">(source)();
  const py::object carrier = torch_carrier(dtype) == dtype
                                 ? source
                                 : attribute<"view">(source)(to_torch_dtype(torch_carrier(dtype)));

  // Unlike the method, the function takes a tensor on any device, and leaves its streams alone.
  const py::handle to_dlpack =
      cached([] { return py::module_::import("torch.utils.dlpack").attr("to_dlpack"); });
  const Tensor tensor = from_capsule(to_dlpack(carrier), source);
  // DLPack may change the strides of axes of size 1.
  return core::with_torch_strides(
      core::TensorAccess::assemble(core::storage_of(tensor), dtype, tensor.shape(),
                                   tensor.strides(), core::TensorAccess::byte_offset(tensor)),
      strides);
}

/// A `torch.Tensor` that views the same memory if that suits torch, or else a copy.
inline py::object to_torch(const Tensor& tensor) {
  core::require_defined(tensor);
  const py::handle from_dlpack = cached([] { return import_torch().attr("from_dlpack"); });
  const py::handle torch_dtype = to_torch_dtype(tensor.dtype());
  const DType carrier = torch_carrier(tensor.dtype());
  py::object result = from_dlpack(to_capsule<dlpack::Unversioned>(
      dlpack::suits_torch(tensor) ? tensor : tensor.clone(), carrier));
  return carrier == tensor.dtype() ? result : attribute<"view">(result)(torch_dtype);
}

}  // namespace statekit::python::detail
