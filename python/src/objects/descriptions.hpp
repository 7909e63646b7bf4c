// descriptions.hpp: what the package's Python code says of an object's class.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/python/objects/forms.hpp"
#include "statekit/python/objects/tensor_object.hpp"

namespace statekit::python::detail {

/// The forms that the package's Python code tells apart, which it gives by name.
inline Form form_named(py::handle name) {
  const auto text = name.cast<std::string>();
  if (text == "enum") return Form::Enum;
  if (text == "tensor") return Form::Tensor;
  if (text == "fields") return Form::Fields;
  if (text == "open") return Form::Open;
  if (text == "bound") return Form::Bound;
  return text == "converted" ? Form::Converted : Form::Other;
}

/// The module that knows which classes are registered.
inline py::handle classes_module() {
  return cached([] { return import_statekit(), py::module_::import("statekit._classes"); });
}

/// The module of `Record`, `EnumMember` and the frozen containers.
inline py::handle records_module() {
  return cached([] { return import_statekit(), py::module_::import("statekit._records"); });
}

/// A field's name as an attribute: `lambda_` for `lambda`.
inline std::string python_name(std::string_view name) {
  return attribute<"python_name">(classes_module())(name).cast<std::string>();
}

/// A Python object as the `subject` of a `PathFrame`.
[[gnu::cold]] inline std::string name_python_key(const void* subject, std::size_t index) {
  auto* key = static_cast<PyObject*>(const_cast<void*>(subject));  // NOLINT(*-const-cast)
  if (PyUnicode_Check(key)) return core::name_in_path(utf8_of(key));
  if (!PyLong_CheckExact(key)) return core::concat("[entry ", index, "]");
  py::object storage;
  return core::concat("[", core::to_text(integer_of(key, storage)), "]");
}

/// The form of the built-in type that the object's is or derives from, or else `otherwise`.
inline Form inherited_form(PyObject* object, Form otherwise) {
  if (PyLong_Check(object)) return Form::Int;
  if (PyFloat_Check(object)) return Form::Float;
  if (PyComplex_Check(object)) return Form::Complex;
  if (PyUnicode_Check(object)) return Form::Str;
  if (PyBytes_Check(object) || PyByteArray_Check(object)) return Form::Bytes;
  if (PyList_Check(object)) return Form::List;
  if (PyTuple_Check(object)) return Form::Tuple;
  if (PyAnySet_Check(object)) return Form::Set;
  if (PyDict_Check(object) || Py_TYPE(object) == &PyDictProxy_Type) return Form::Dict;
  if (PySlice_Check(object)) return Form::Slice;
  return object == Py_Ellipsis ? Form::Ellipsis : otherwise;
}

inline bool is_unhashable(PyObject* object) {
  return Py_TYPE(object)->tp_hash == &PyObject_HashNotImplemented;
}

/// Whether the object has an identity in stored state.
inline bool is_mutable(PyObject* object, const Description& description) {
  switch (description.form) {
    case Form::List:
    case Form::Dict:
    case Form::Tensor:
    case Form::Open:
      return true;
    case Form::Set:
      return !PyFrozenSet_CheckExact(object);
    case Form::Fields:
      return !PyTuple_Check(object) || !description.note.is_none();  // Attributes can change.
    case Form::Converted:
      return is_unhashable(object) || description.has_identity;
    default:
      return false;
  }
}

inline std::unique_ptr<Description> describe_class_of(PyObject* object) {
  auto* type = reinterpret_cast<PyObject*>(Py_TYPE(object));
  const py::tuple answer = attribute<"describe">(classes_module())(py::handle(type));
  auto made = std::make_unique<Description>();
  made->type = py::reinterpret_borrow<py::object>(type);
  made->form = form_named(answer[0]);
  if (made->form == Form::Tensor || made->form == Form::Other)
    made->form = inherited_form(object, made->form);
  made->name = answer[1].cast<std::string>();
  made->version = answer[2].cast<std::uint64_t>();
  made->fields = answer[3];
  made->convert = answer[4];
  made->note = answer[5];
  made->notes_only_dict = answer[6].cast<bool>();
  made->has_identity = answer[7].cast<bool>();
  if (made->form == Form::Bound)
    made->bound = py::capsule(answer[4]).get_pointer<const BoundClass>();
  if (made->form == Form::Fields) {
    std::vector<std::string_view> names;
    for (const py::handle field : made->fields) names.push_back(utf8_of(field.ptr()));
    made->symbol = core::pack_symbol(made->name, made->version, names);
    made->symbol_hash = core::symbol_hash(made->symbol);
  }
  return made;
}

/// Whether a key is surely told from others by its stored value alone. A NaN is not.
// NOLINTNEXTLINE(misc-no-recursion): the key has been walked, so it is not too deep.
inline bool has_no_identity(Descriptions& descriptions, PyObject* key) {
  if (PyTuple_Check(key)) {
    bool all = true;
    for (const py::handle part : py::reinterpret_borrow<py::tuple>(key))
      all = all && has_no_identity(descriptions, part.ptr());
    return all;
  }
  const Description& description = descriptions.of(key);
  const Form form = description.form;
  return form != Form::Bound && form != Form::Set && form != Form::Slice &&
         !is_mutable(key, description) &&
         !py::bool_(checked(PyObject_RichCompare(key, key, Py_NE)));
}

inline StoredNames stored_names_of(PyObject* object) {
  const py::tuple answer = attribute<"stored_names">(classes_module())(py::handle(object));
  return {answer[0], answer[1]};
}

/// A copy of the fields of an object of the form `Open`.
inline py::object open_fields_of(py::handle object) {
  return attribute<"fields_of">(records_module())(object);
}

/// An object of the form `Open`, as it is now.
struct OpenRecord {
  py::dict fields;
  std::string symbol;
};

[[gnu::noinline]] inline OpenRecord open_record_of(PyObject* object,
                                                   const core::WalkContext& context) {
  const StoredNames stored = stored_names_of(object);
  const py::dict fields = open_fields_of(object);
  std::vector<std::string_view> names;
  for (const auto [name, value] : fields) {
    if (!PyUnicode_Check(name.ptr()))
      context.fail("expected a str as a field name, found " + type_name_of(name.ptr()));
    names.push_back(text_of(name.ptr(), context));
  }
  return {fields, core::pack_symbol(text_of(stored.type_name.ptr(), context),
                                    stored.detail.cast<std::uint32_t>(), names)};
}

/// A mapping as an exact dict. An `OrderedDict` may order its items otherwise than the dict under
/// it.
inline py::object exact_dict(PyObject* mapping) {
  if (PyDict_CheckExact(mapping)) return py::reinterpret_borrow<py::object>(mapping);
  return py::dict(checked(PyMapping_Items(mapping)));
}

}  // namespace statekit::python::detail
