// numpy_arrays.hpp: tensors to and from NumPy, through its C interface. That is several times
// faster than DLPack, and also carries ml_dtypes' types, either byte order and any strides.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "statekit/python/cpython/object_owner.hpp"
#include "statekit/python/objects/tensor_object.hpp"
#include "statekit/python/pybind11/array_view.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit::python::detail {

/// Null until someone imports NumPy.
inline py::handle ndarray_type() { return if_imported<"numpy", "ndarray">(); }

inline bool is_numpy_scalar(PyObject* object) {
  return is_instance(object, if_imported<"numpy", "generic">());
}

/// Whether NumPy leaves this type to the ml_dtypes package.
constexpr bool needs_ml_dtypes(DType dtype) {
  return dtype == DType::BFloat16 || dtype > DType::Complex128;
}

inline std::optional<DType> find_numpy_dtype(const py::dtype& numpy_dtype) {
  constexpr int first_user_type = 256;
  if (numpy_dtype.num() >= 0 && numpy_dtype.num() < first_user_type) {
    // One number always stands for one kind and, if that is a number's, for one size.
    static std::array<std::optional<DType>, first_user_type> known{};
    std::optional<DType>& found = known.at(static_cast<std::size_t>(numpy_dtype.num()));
    if (found) return found;
    constexpr std::string_view kinds = "biufc";  // In the order of NumberKind.
    const std::size_t kind = kinds.find(numpy_dtype.kind());
    if (kind == std::string_view::npos) return std::nullopt;
    return found = core::find_dtype(static_cast<core::NumberKind>(kind),
                                    static_cast<std::size_t>(numpy_dtype.itemsize()));
  }
  // ml_dtypes' numbers are given out at run time, and its kinds say nothing: only names tell.
  const py::object scalar_type = attribute<"type">(numpy_dtype);
  if (!PyType_Check(scalar_type.ptr())) return std::nullopt;
  std::string_view name = reinterpret_cast<const PyTypeObject*>(scalar_type.ptr())->tp_name;
  name.remove_prefix(name.rfind('.') + 1);
  for (std::size_t index = 0; index < core::dtype_count; ++index) {
    const core::DTypeInfo& info = core::dtype_table[index];
    if (info.array_name == name && info.size == numpy_dtype.itemsize()) {
      return static_cast<DType>(index);
    }
  }
  return std::nullopt;
}

inline DType from_numpy_dtype(const py::dtype& numpy_dtype) {
  if (const std::optional<DType> dtype = find_numpy_dtype(numpy_dtype)) return *dtype;
  core::refuse_tensor("expected elements of a DType, found NumPy's dtype " +
                          core::quote(py::str(py::handle(numpy_dtype)).cast<std::string>()),
                      "convert the array with astype() or tolist()");
}

[[gnu::noinline]] inline py::object make_numpy_dtype(DType dtype) {
  const std::string name(core::dtype_info(dtype).array_name);
  if (!needs_ml_dtypes(dtype)) return py::dtype(name);
  try {
    return py::dtype::from_args(py::module_::import("ml_dtypes").attr(name.c_str()));
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_ImportError) && !error.matches(PyExc_AttributeError)) throw;
    core::refuse_tensor("NumPy has no " + name + " of its own",
                        "install a recent ml_dtypes, or convert the tensor with to('float32')");
  }
}

inline py::handle to_numpy_dtype(DType dtype) {
  static std::array<PyObject*, core::dtype_count> known{};
  PyObject*& slot = known.at(static_cast<std::size_t>(dtype));
  if (slot == nullptr) slot = make_numpy_dtype(dtype).release().ptr();
  return slot;
}

/// A copy of elements that strides in whole elements cannot view, or that are big-endian.
[[gnu::noinline]] inline Tensor gathered(const core::StridedBytes& source, DType dtype,
                                         bool big_endian) {
  Tensor tensor = core::allocate_tensor(dtype, source.shape);
  const std::span<std::byte> bytes = tensor.mutable_bytes();
  if (!bytes.empty()) core::gather(source, bytes.data());
  const std::size_t width = core::item_alignment(dtype);  // A complex number's parts swap apart.
  for (std::size_t at = 0; big_endian && at < bytes.size(); at += width) {
    std::reverse(bytes.data() + at, bytes.data() + at + width);
  }
  return tensor;
}

/// `object` must be an `ndarray`. The tensor views its memory where the layout allows.
inline Tensor from_numpy(PyObject* object) {
  if (py::type::handle_of(object).ptr() != ndarray_type().ptr() &&
      is_instance(object, if_imported<"numpy.ma", "MaskedArray">())) {
    core::refuse_tensor("expected a plain array, found a masked one",
                        "its mask would be lost: use filled(), or keep data and mask apart");
  }
  auto array = py::reinterpret_borrow<py::array>(object);
  const py::dtype numpy_dtype = array.dtype();
  const DType dtype = from_numpy_dtype(numpy_dtype);
  const auto item = static_cast<std::int64_t>(item_size(dtype));
  const auto rank = static_cast<std::size_t>(array.ndim());
  auto* first = static_cast<std::byte*>(const_cast<void*>(array.data()));
  Shape shape;
  Shape strides;
  shape.resize_for_overwrite(rank);
  strides.resize_for_overwrite(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    shape[axis] = array.shape()[axis];
    strides[axis] = array.strides()[axis];
  }

  const bool big_endian = numpy_dtype.byteorder() == '>';
  const auto splits_elements = [item](std::int64_t step) { return (step & (item - 1)) != 0; };
  if (big_endian || std::any_of(strides.begin(), strides.end(), splits_elements)) {
    return gathered({first, item, std::move(shape), std::move(strides)}, dtype, big_endian);
  }
  for (std::int64_t& stride : strides) stride >>= std::countr_zero(item_size(dtype));
  const core::Reach reach = core::checked_reach(shape, strides, item_size(dtype));
  auto storage = std::make_shared<core::Storage>();
  storage->data = first + reach.begin;
  storage->size = reach.size();
  storage->read_only = !array.writeable();
  storage->owner = keep_alive(std::move(array));
  // The storage was made to fit, so only memory that must be realigned needs the full checks.
  const bool is_aligned =
      (reinterpret_cast<std::uintptr_t>(first) & (core::item_alignment(dtype) - 1)) == 0;
  if (is_aligned) {
    return core::TensorAccess::assemble(std::move(storage), dtype, std::move(shape),
                                        std::move(strides), -reach.begin);
  }
  return core::make_tensor(std::move(storage), dtype, std::move(shape), std::move(strides),
                           -reach.begin);
}

/// An `ndarray` that views the `statekit.Tensor` `owner`, and is read-only if that is.
inline py::object to_numpy(py::object owner) {
  const Tensor& tensor = tensor_of(owner.ptr());
  core::require_host(tensor);
  const Shape steps = core::byte_steps(tensor);
  // Given no address, NumPy would allocate; an empty array never reads the one that it has.
  void* first = core::first_element(tensor);
  if (first == nullptr) first = owner.ptr();
  const bool writable = !tensor.is_read_only();
  return view_as_array(to_numpy_dtype(tensor.dtype()), static_cast<int>(steps.rank()),
                       reinterpret_cast<const Py_intptr_t*>(tensor.shape().data()),
                       reinterpret_cast<const Py_intptr_t*>(steps.data()), first, writable,
                       std::move(owner));  // NOLINT(*-const-arg): one backend keeps it.
}

}  // namespace statekit::python::detail
