// tensor.cpp: the classes `statekit.Tensor` and `statekit.Shape`. They use the C API directly, as
// a checkpoint makes tens of thousands of them.
#include "statekit/tensor/tensor.hpp"

#include <Python.h>
#include <structmember.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <type_traits>

#include <pybind11/pybind11.h>

#include "arrays/arrays.hpp"
#include "arrays/dlpack_export.hpp"
#include "errors.hpp"
#include "statekit/python/objects/tensor_object.hpp"
#include "statekit/python/registry.hpp"

namespace statekit::python::detail {
namespace {

/// Runs `action`, which reads all of `tensor`; if that takes long, other threads run meanwhile.
template <class Action>
auto releasing_gil(const Tensor& tensor, Action action) {
  std::optional<WithoutGil> released;
  if (tensor.nbytes() >= std::size_t{1} << 20U) released.emplace();
  return action();
}

py::object element_object(const std::byte* at, DType dtype) {
  return checked(core::visit_dtype(dtype, [at]<class T>(std::type_identity<T>) {
    const T value = core::load_element<T>(at);
    if constexpr (std::is_same_v<T, bool>) {
      return PyBool_FromLong(value);
    } else if constexpr (std::is_unsigned_v<T>) {
      return PyLong_FromUnsignedLongLong(value);
    } else if constexpr (std::is_integral_v<T>) {
      return PyLong_FromLongLong(value);
    } else if constexpr (core::is_complex_element<T>) {
      return PyComplex_FromDoubles(value.real(), value.imag());
    } else {
      return PyFloat_FromDouble(value);
    }
  }));
}

// NOLINTNEXTLINE(misc-no-recursion): a tensor has at most 64 axes.
py::object nested_lists(const Tensor& tensor, std::size_t axis, const std::byte* first) {
  if (axis == tensor.shape().rank()) return element_object(first, tensor.dtype());
  const auto item = static_cast<std::int64_t>(item_size(tensor.dtype()));
  const std::int64_t step = tensor.numel() != 0 ? tensor.strides()[axis] * item : 0;
  py::object list = checked(PyList_New(tensor.shape()[axis]));
  for (std::int64_t index = 0; index < tensor.shape()[axis]; ++index) {
    PyList_SET_ITEM(list.ptr(), index,
                    nested_lists(tensor, axis + 1, first + index * step).release().ptr());
  }
  return list;
}

py::object to_list(const Tensor& tensor) {
  core::require_host(tensor);
  return nested_lists(tensor, 0, core::first_element(tensor));
}

py::object to_item(const Tensor& tensor) {
  core::require_host(tensor);
  if (tensor.numel() != 1) core::throw_bad_shape("a tensor of one element", tensor.shape());
  return element_object(core::first_element(tensor), tensor.dtype());
}

py::object to_bytes(const Tensor& tensor) {
  core::require_host(tensor);
  py::object bytes =
      checked(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(tensor.nbytes())));
  auto* out = reinterpret_cast<std::byte*>(PyBytes_AS_STRING(bytes.ptr()));
  releasing_gil(tensor, [&] { core::copy_elements(tensor, out); });
  return bytes;
}

Tensor converted(const Tensor& tensor, PyObject* dtype_object) {
  const DType dtype = to_dtype(dtype_object);
  return releasing_gil(tensor, [&] { return tensor.to(dtype); });
}

py::object convert(PyObject* self, PyObject* args, PyObject* kwargs) {
  return wrap_tensor(converted(tensor_of(self), parse_arguments(args, kwargs, "O:to", "dtype")[0]));
}

/// An array, or whatever NumPy makes one of: nested lists, scalars, buffers.
Tensor from_data(PyObject* data) {
  if (is_array(data)) return to_tensor(data);
  const py::handle as_array =
      cached([] { return py::module_::import("numpy").attr("asanyarray"); });
  try {
    return to_tensor(as_array(py::handle(data)).ptr());
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_ValueError)) throw;
    core::refuse_tensor(core::concat("expected an array, found a ", type_name_of(data), ": ",
                                     core::printable(py::str(error.value()).cast<std::string>())));
  }
}

PyObject* new_tensor(PyTypeObject* /*type*/, PyObject* args, PyObject* kwargs) {
  return guarded([&] {
    if (kwargs == nullptr && PyTuple_GET_SIZE(args) == 1 && is_array(PyTuple_GET_ITEM(args, 0))) {
      return wrap_tensor(to_tensor(PyTuple_GET_ITEM(args, 0)));
    }
    const auto [data, dtype] = parse_arguments(args, kwargs, "|OO:Tensor", "array", "dtype");
    const Tensor tensor = data == Py_None ? Tensor() : from_data(data);
    if (dtype == Py_None) return wrap_tensor(tensor);
    core::require_defined(tensor);
    return wrap_tensor(converted(tensor, dtype));
  });
}

void delete_tensor(PyObject* self) {
  auto* object = reinterpret_cast<TensorObject*>(self);
  PyTypeObject* type = Py_TYPE(self);
  if (object->weak_references != nullptr) PyObject_ClearWeakRefs(self);
  object->tensor.~Tensor();
  PyObject_Free(self);
  Py_DECREF(type);
}

PyObject* compare_tensors(PyObject* self, PyObject* other, int operation) {
  if (Py_TYPE(other) != Py_TYPE(self) || (operation != Py_EQ && operation != Py_NE)) {
    Py_RETURN_NOTIMPLEMENTED;
  }
  return guarded([&] {
    const Tensor& tensor = tensor_of(self);
    const bool equal = releasing_gil(tensor, [&] { return tensor == tensor_of(other); });
    return py::bool_(equal == (operation == Py_EQ));
  });
}

PyObject* show_tensor(PyObject* self) {
  return guarded([&] { return py::str(core::to_text(tensor_of(self))); });
}

// Without these, Python would parse the buffer as text, and take any tensor for true.

template <PyObject* (*Convert)(PyObject*)>
PyObject* item_as(PyObject* self) {
  return guarded([&] { return checked(Convert(to_item(tensor_of(self)).ptr())); });
}

int item_is_true(PyObject* self) {
  return guarded([&] {
    const Tensor& tensor = tensor_of(self);
    if (!tensor.defined()) return 0;
    if (tensor.numel() != 1) {
      core::refuse_tensor(core::concat("expected a tensor of one element as a truth value, found ",
                                       "the shape ", core::to_text(tensor.shape())),
                          "to see if there is a tensor, write `is not None`");
    }
    return PyObject_IsTrue(to_item(tensor).ptr());
  });
}

PyObject* tensor_numpy(PyObject* self, PyObject* /*unused*/) {
  return guarded([&] { return to_numpy(py::reinterpret_borrow<py::object>(self)); });
}

PyObject* shares_storage(PyObject* self, PyObject* other) {
  return guarded([&] { return py::bool_(tensor_of(self).shares_storage(to_tensor(other))); });
}

py::object result_object(py::object object) { return object; }
py::object result_object(Tensor tensor) { return wrap_tensor(std::move(tensor)); }
py::object result_object(const Shape& shape) { return from_shape(shape); }
py::object result_object(DType dtype) { return enum_member(dtype); }
py::object result_object(Device device) { return enum_member(device); }
template <std::integral Number>
py::object result_object(Number number) {
  return py::cast(number);
}

/// A function of a tensor as a getter or a method, whose second argument is unused.
template <auto Function, class Unused>
PyObject* call_on_tensor(PyObject* self, Unused* /*unused*/) {
  return guarded([&] { return result_object(std::invoke(Function, tensor_of(self))); });
}

template <auto Function>
PyGetSetDef getter(const char* name, const char* doc) {
  return {name, &call_on_tensor<Function, void>, nullptr, doc, nullptr};
}

template <auto Function>
PyMethodDef method(const char* name, const char* doc) {
  return {name, &call_on_tensor<Function, PyObject>, METH_NOARGS, doc};
}

template <py::object (*Function)(PyObject*, PyObject*, PyObject*)>
PyMethodDef keyword_method(const char* name, const char* doc) {
  const PyCFunctionWithKeywords call = [](PyObject* self, PyObject* args, PyObject* kwargs) {
    return guarded([&] { return Function(self, args, kwargs); });
  };
  return {name, function_cast<PyCFunction>(call), METH_VARARGS | METH_KEYWORDS, doc};
}

std::size_t rank_of(const Tensor& tensor) { return tensor.shape().rank(); }
py::object strides_of(const Tensor& tensor) { return to_tuple(tensor.strides()); }
Tensor clone_of(const Tensor& tensor) {
  return releasing_gil(tensor, [&] { return tensor.clone(); });
}
Tensor contiguous_of(const Tensor& tensor) {
  return tensor.is_contiguous() ? tensor : clone_of(tensor);
}

PyGetSetDef* tensor_getters() {
  static std::array getters{
      getter<&Tensor::shape>("shape", "The dimensions."),
      getter<&Tensor::dtype>("dtype", "The type of the elements."),
      getter<&Tensor::device>("device", "Where the memory lives."),
      getter<&Tensor::device_id>("device_id", "Which device of its kind."),
      getter<&strides_of>("strides", "The step along each axis, in elements."),
      getter<&rank_of>("ndim", "The number of dimensions."),
      getter<&Tensor::nbytes>("nbytes", "The size of the elements in C order."),
      getter<&Tensor::defined>("defined", "False for Tensor(), which has no data."),
      PyGetSetDef{}};
  return getters.data();
}

PyMethodDef* tensor_methods() {
  static std::array methods{
      method<&Tensor::numel>("numel", "numel($self, /)\n--\n\nThe number of elements."),
      method<&Tensor::is_contiguous>(
          "is_contiguous",
          "is_contiguous($self, /)\n--\n\nWhether it is in C order, with no gaps."),
      method<&Tensor::is_read_only>(
          "is_read_only", "is_read_only($self, /)\n--\n\nWhether its memory may only be read."),
      method<&to_bytes>("tobytes", "tobytes($self, /)\n--\n\nA copy of the bytes, in C order."),
      method<&to_list>("tolist", "tolist($self, /)\n--\n\nThe elements, as nested lists."),
      method<&to_item>("item", "item($self, /)\n--\n\nThe only element."),
      PyMethodDef{"numpy", &tensor_numpy, METH_NOARGS,
                  "numpy($self, /)\n--\n\nA NumPy array that views the same memory."},
      method<&to_torch>("torch",
                        "torch($self, /)\n--\n\nA torch tensor that views the same memory, or a "
                        "copy if that is read-only or has negative strides."),
      method<&clone_of>("clone", "clone($self, /)\n--\n\nA contiguous, writable copy."),
      method<&contiguous_of>(
          "contiguous",
          "contiguous($self, /)\n--\n\nThe same view if contiguous, or else a clone."),
      keyword_method<&convert>("to",
                               "to($self, /, dtype)\n--\n\nThe elements as another type. Floats "
                               "round to nearest; an integer must keep its value."),
      PyMethodDef{"shares_storage", &shares_storage, METH_O,
                  "shares_storage($self, other, /)\n--\n\nWhether the two view one storage, or "
                  "storages that overlap."},
      keyword_method<&export_array>("__array__",
                                    "__array__($self, /, dtype=None, copy=None)\n--\n\n"),
      keyword_method<&export_dlpack>("__dlpack__",
                                     "__dlpack__($self, /, *, stream=None, max_version=None, "
                                     "dl_device=None, copy=None)\n--\n\n"),
      method<&dlpack_device_tuple>("__dlpack_device__", "__dlpack_device__($self, /)\n--\n\n"),
      PyMethodDef{}};
  return methods.data();
}

template <class Target>
PyType_Slot slot(int id, Target* target) {
  if constexpr (std::is_function_v<Target>) {
    return {id, reinterpret_cast<void*>(target)};
  } else {
    return {id, const_cast<std::remove_const_t<Target>*>(target)};
  }
}

py::object make_tensor_type() {
  static std::array members{PyMemberDef{"__weaklistoffset__", T_PYSSIZET,
                                        offsetof(TensorObject, weak_references), READONLY, nullptr},
                            PyMemberDef{}};
  std::array slots{slot(Py_tp_doc,
                        "Tensor(array=None, dtype=None)\n--\n\nA view of any array's memory: "
                        "NumPy's, torch's or a DLPack producer's. Nested lists are copied."),
                   slot(Py_tp_new, &new_tensor),
                   slot(Py_tp_dealloc, &delete_tensor),
                   slot(Py_tp_repr, &show_tensor),
                   slot(Py_tp_richcompare, &compare_tensors),
                   slot(Py_nb_int, &item_as<PyNumber_Long>),
                   slot(Py_nb_float, &item_as<PyNumber_Float>),
                   slot(Py_nb_bool, &item_is_true),
                   slot(Py_tp_getset, tensor_getters()),
                   slot(Py_tp_methods, tensor_methods()),
                   slot(Py_tp_members, members.data()),
                   slot(Py_bf_getbuffer, &get_buffer),
                   slot(Py_bf_releasebuffer, &release_buffer),
                   PyType_Slot{}};
  PyType_Spec spec{"statekit.Tensor", sizeof(TensorObject), 0, Py_TPFLAGS_DEFAULT, slots.data()};
  return checked(PyType_FromSpec(&spec));
}

PyObject* new_shape(PyTypeObject* /*type*/, PyObject* args, PyObject* kwargs) {
  return guarded([&] {
    PyObject* dims = parse_arguments(args, kwargs, "|O:Shape", "dims")[0];
    return from_shape(dims == Py_None ? Shape() : to_shape(dims));
  });
}

PyObject* shape_numel(PyObject* self, PyObject* /*unused*/) {
  return guarded([&] { return py::int_(to_shape(self).numel()); });
}

PyObject* reduce_shape(PyObject* self, PyObject* /*unused*/) {
  return guarded([&] {
    return py::make_tuple(py::type::handle_of(self), py::make_tuple(to_tuple(to_shape(self))));
  });
}

py::object make_shape_type() {
  static std::array methods{
      PyMethodDef{
          "numel", &shape_numel, METH_NOARGS,
          "numel($self, /)\n--\n\nThe product of the dimensions, which may not be negative."},
      PyMethodDef{"__reduce__", &reduce_shape, METH_NOARGS, "__reduce__($self, /)\n--\n\n"},
      PyMethodDef{}};
  std::array slots{
      slot(Py_tp_doc, "Shape(dims=())\n--\n\nA tuple of dimensions, made from any integers."),
      slot(Py_tp_base, &PyTuple_Type), slot(Py_tp_new, &new_shape),
      slot(Py_tp_methods, methods.data()), PyType_Slot{}};
  PyType_Spec spec{"statekit.Shape", 0, 0, Py_TPFLAGS_DEFAULT, slots.data()};
  return checked(PyType_FromSpec(&spec));
}

void define_tensor(py::module_& module) {
  module.attr("Shape") = make_shape_type();
  module.attr("Tensor") = make_tensor_type();
}

STATEKIT_PYBIND_DEFINE(tensor, define_tensor, "tensor_enums");

}  // namespace
}  // namespace statekit::python::detail
