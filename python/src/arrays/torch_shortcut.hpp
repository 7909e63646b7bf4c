// torch_shortcut.hpp: views an ordinary host tensor of torch's, in a few calls.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include <pybind11/pybind11.h>

#include "arrays/dlpack_capsules.hpp"
#include "arrays/shapes.hpp"
#include "statekit/python/cpython/object_owner.hpp"

namespace statekit::python::detail {

/// The start of the table of C functions that DLPack 1.3 lets a class of arrays offer.
struct ExchangeTable {
  std::uint32_t major;
  std::uint32_t minor;
  void* older_table;
  void* allocate;
  void* to_managed;
  void* from_managed;
  /// May be null. The view is valid only until Python code runs.
  int (*view)(void* object, dlpack::View* out);
};

/// Null unless the class of `object` is exactly torch's `Tensor` or `Parameter`, and has a table.
inline const ExchangeTable* torch_exchange_table(PyObject* object) {
  PyTypeObject* const type = Py_TYPE(object);
  if (PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) == 0) return nullptr;  // As NumPy's arrays.
  const py::handle cls(reinterpret_cast<PyObject*>(type));
  if (!cls.is(if_imported<"torch", "Tensor">()) && !cls.is(if_imported<"torch.nn", "Parameter">()))
    return nullptr;
  constexpr const char* name = "dlpack_exchange_api";
  PyObject* const capsule = _PyType_Lookup(type, interned<"__dlpack_c_exchange_api__">());
  if (PyCapsule_IsValid(capsule, name) == 0) return nullptr;
  const auto* table = static_cast<const ExchangeTable*>(PyCapsule_GetPointer(capsule, name));
  return table->major == dlpack::major_version && table->view != nullptr ? table : nullptr;
}

/// `object.Name()`, with no bound method. Null if it raised an `Exception`.
template <AttributeName Name>
py::object try_method(PyObject* object) {
  PyObject* const name = interned<Name>();
  PyObject* const result = hanging_at_exit([&] { return PyObject_CallMethodNoArgs(object, name); });
  if (result == nullptr) {
    if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw py::error_already_set();
    PyErr_Clear();
  }
  return py::reinterpret_steal<py::object>(result);
}

/// Gives up on all that `from_torch` must copy or refuse, and on empty and device tensors.
inline std::optional<Tensor> view_of_plain_torch(PyObject* object) {
  const ExchangeTable* const table = torch_exchange_table(object);
  if (table == nullptr || try_method<"is_neg">(object).ptr() != Py_False) return std::nullopt;
  // It is the storage that must be held, as `model.half()` or `.data =` gives the tensor another.
  py::object storage = try_method<"untyped_storage">(object);
  const py::object start = storage ? try_method<"data_ptr">(storage.ptr()) : py::object();
  const py::object size = start ? try_method<"nbytes">(storage.ptr()) : py::object();
  if (!size) return std::nullopt;
  const auto begin = start.cast<std::uintptr_t>();
  const auto end = begin + size.cast<std::uintptr_t>();
  std::shared_ptr<void> owner = keep_alive(std::move(storage));

  dlpack::View view{};
  if (table->view(object, &view) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  const std::optional<DType> dtype = dlpack::find_dtype(view.dtype);
  if (view.device.device_type != dlpack::cpu || view.data == nullptr || begin == 0 || !dtype ||
      core::dtype_info(*dtype).kind == core::NumberKind::Complex ||
      static_cast<std::size_t>(view.ndim) > core::max_rank) {
    return std::nullopt;
  }
  const auto rank = static_cast<std::size_t>(view.ndim);
  if (rank != 0 && view.strides == nullptr) return std::nullopt;
  const Shape shape(std::span(view.shape, rank));
  Shape strides(std::span(view.strides, rank));
  const std::size_t reach = core::checked_reach(shape, strides, item_size(*dtype)).size();
  const auto first = reinterpret_cast<std::uintptr_t>(view.data) + view.byte_offset;
  if (reach == 0 || first < begin || first > end || reach > end - first) return std::nullopt;
  Tensor tensor = dlpack::to_tensor(view, false, std::move(owner));

  // DLPack may change the strides of axes of size 1.
  for (const std::int64_t length : shape) {
    if (length != 1) continue;
    strides = to_shape(attribute<"stride">(object)().ptr());
    return core::with_torch_strides(std::move(tensor), strides);
  }
  if (core::is_c_order(shape, strides)) return tensor;
  return core::with_torch_strides(std::move(tensor), strides);
}

}  // namespace statekit::python::detail
