// tensor_protocols.hpp: how `statekit.Tensor` lends its memory: buffers and `__array__`.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <tuple>

#include <pybind11/pybind11.h>

#include "arrays/arrays.hpp"
#include "errors.hpp"

namespace statekit::python::detail {

/// Reads a call's arguments, all of them objects, as `PyArg_ParseTupleAndKeywords` does. Those not
/// given are None.
template <class... Names>
auto parse_arguments(PyObject* args, PyObject* kwargs, const char* format, Names... names) {
  std::array<char*, sizeof...(Names) + 1> keywords{const_cast<char*>(names)..., nullptr};
  std::array<PyObject*, sizeof...(Names)> values{};
  values.fill(Py_None);
  const auto parse = [&](auto&... value) {
    return PyArg_ParseTupleAndKeywords(args, kwargs, format, keywords.data(), &value...);
  };
  if (std::apply(parse, values) == 0) throw py::error_already_set();
  return values;
}

/// The `struct` module's code for the type, or null if it has none.
inline const char* buffer_format(DType dtype) {
  // NumPy's int64 is `long` where that is wide enough, and tells it from `long long`.
  constexpr bool wide_long = sizeof(long) == 8;
  constexpr std::array<const char*, core::dtype_count> formats{"?",
                                                               "b",
                                                               "h",
                                                               "i",
                                                               wide_long ? "l" : "q",
                                                               "B",
                                                               "H",
                                                               "I",
                                                               wide_long ? "L" : "Q",
                                                               "e",
                                                               nullptr,
                                                               "f",
                                                               "d",
                                                               "Zf",
                                                               "Zd"};
  return formats.at(static_cast<std::size_t>(dtype));
}

/// The order that a request for a buffer insists on: 'C', 'F', 'A' for either, or 0 for none.
inline char required_order(int flags) {
  const auto asks = [flags](int request) { return (flags & request) == request; };
  if (!asks(PyBUF_STRIDES) || asks(PyBUF_C_CONTIGUOUS)) return 'C';
  if (asks(PyBUF_F_CONTIGUOUS)) return 'F';
  return asks(PyBUF_ANY_CONTIGUOUS) ? 'A' : '\0';
}

inline int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  view->obj = nullptr;
  return guarded([&] {
    const Tensor& tensor = tensor_of(self);
    if (!tensor.defined() || tensor.device() != Device::CPU) {
      throw py::buffer_error("the tensor has no data on the CPU");
    }
    if ((flags & PyBUF_WRITABLE) != 0 && tensor.is_read_only()) {
      throw py::buffer_error("the tensor is read-only");
    }
    const char* format = (flags & PyBUF_FORMAT) != 0 ? buffer_format(tensor.dtype()) : nullptr;
    if ((flags & PyBUF_FORMAT) != 0 && format == nullptr) {
      throw py::buffer_error(core::concat("buffers have no format for ", dtype_name(tensor.dtype()),
                                          "; use tobytes(), numpy() or torch()"));
    }
    auto steps = std::make_unique<Shape>(core::byte_steps(tensor));
    Py_buffer lent{};
    lent.buf = tensor.numel() != 0 ? static_cast<void*>(core::first_element(tensor)) : self;
    lent.len = static_cast<Py_ssize_t>(tensor.nbytes());
    lent.itemsize = static_cast<Py_ssize_t>(item_size(tensor.dtype()));
    lent.readonly = tensor.is_read_only() ? 1 : 0;
    lent.ndim = static_cast<int>(steps->rank());
    lent.format = const_cast<char*>(format);
    if (lent.ndim != 0) {
      lent.shape = reinterpret_cast<Py_ssize_t*>(const_cast<std::int64_t*>(tensor.shape().data()));
      lent.strides = reinterpret_cast<Py_ssize_t*>(steps->data());
    }
    const char order = required_order(flags);
    if (order != '\0' && PyBuffer_IsContiguous(&lent, order) == 0) {
      throw py::buffer_error("the tensor is not contiguous in the order asked for");
    }
    if ((flags & PyBUF_STRIDES) != PyBUF_STRIDES) lent.strides = nullptr;
    if ((flags & PyBUF_ND) == 0) {
      lent.shape = nullptr;
      lent.ndim = 1;
    }
    lent.internal = steps.release();
    lent.obj = Py_NewRef(self);
    *view = lent;
    return 0;
  });
}

inline void release_buffer(PyObject* /*self*/, Py_buffer* view) {
  delete static_cast<Shape*>(view->internal);
}

/// The `copy` keyword of either protocol.
enum class Copying : std::uint8_t { Never, IfNeeded, Always };

inline Copying to_copying(py::handle copy) {
  if (copy.is_none()) return Copying::IfNeeded;
  return py::bool_(py::reinterpret_borrow<py::object>(copy)) ? Copying::Always : Copying::Never;
}

inline py::object export_array(PyObject* self, PyObject* args, PyObject* kwargs) {
  const auto [dtype, copy] = parse_arguments(args, kwargs, "|OO:__array__", "dtype", "copy");
  py::object array = to_numpy(py::reinterpret_borrow<py::object>(self));
  const Copying copying = to_copying(copy);
  if (dtype == Py_None && copying != Copying::Always) return array;
  const py::object wanted =
      dtype == Py_None ? attribute<"dtype">(array) : py::reinterpret_borrow<py::object>(dtype);
  py::object result = array.attr("astype")(wanted, py::arg("copy") = copying == Copying::Always);
  if (copying == Copying::Never && !result.is(array))
    throw py::value_error("another dtype needs a copy");
  return result;
}

}  // namespace statekit::python::detail
