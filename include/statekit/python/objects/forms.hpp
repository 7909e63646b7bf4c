// forms.hpp: sorts Python objects into the forms that every walk over them switches on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/core/base/numbers.hpp"
#include "statekit/core/walk/context.hpp"
#include "statekit/python/cpython/imports.hpp"
#include "statekit/python/objects/tensor_object.hpp"
#include "statekit/reflect/kind.hpp"
#include "statekit/reflect/types/symbol.hpp"

namespace statekit::python::detail {

struct BoundClass;

/// Up to `Tensor`, the numbers are those of `Kind`.
enum class Form : std::uint8_t {
  None,
  Bool,
  Int,
  Float,
  Complex,
  Str,
  Bytes,
  List,
  Tuple,
  Set,
  Dict,
  Slice,
  Ellipsis,
  Enum,
  Tensor,
  Fields,     ///< A dataclass or a named tuple: a record with the fields of its class.
  Open,       ///< A `statekit.Record` or a registered plain class: a record of its `vars`.
  Bound,      ///< A class that `bind` made.
  Converted,  ///< Stands for another object, as a NumPy scalar or a path does.
  Other,
};
static_assert(static_cast<Kind>(Form::Tensor) == Kind::Tensor);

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

[[gnu::noinline]] inline std::string_view encoded_utf8_of(PyObject* text) {
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(text, &size);
  if (data != nullptr) return {data, static_cast<std::size_t>(size)};
  if (PyErr_ExceptionMatches(PyExc_UnicodeError) == 0) throw py::error_already_set();
  PyErr_Clear();
  return {};
}

/// A str's UTF-8, which lives as long as the str. Null data, and no error, if it has a surrogate.
inline std::string_view utf8_of(PyObject* text) {
  if (!PyUnicode_IS_COMPACT_ASCII(text)) [[unlikely]]
    return encoded_utf8_of(text);
  return {static_cast<const char*>(PyUnicode_DATA(text)),
          static_cast<std::size_t>(PyUnicode_GET_LENGTH(text))};
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_surrogate(
    const core::WalkContext& context) {
  context.fail("expected a str that UTF-8 can hold, found one with a lone surrogate",
               "store it as bytes");
}

[[gnu::always_inline]] inline std::string_view text_of(PyObject* text,
                                                       const core::WalkContext& context) {
  const std::string_view content = utf8_of(text);
  if (content.data() == nullptr) refuse_surrogate(context);
  return content;
}

/// The content of bytes or a bytearray. No Python code may run while it is in use.
inline std::string_view bytes_in(PyObject* object) {
  const bool is_bytes = PyBytes_Check(object);
  return {is_bytes ? PyBytes_AS_STRING(object) : PyByteArray_AS_STRING(object),
          static_cast<std::size_t>(Py_SIZE(object))};
}

[[gnu::noinline]] inline core::Integer wide_integer_of(PyObject* number, py::object& storage) {
  const py::handle type = reinterpret_cast<PyObject*>(&PyLong_Type);
  const auto held = py::reinterpret_borrow<py::object>(number);  // A call may run the collector.
  const auto size = type.attr("bit_length")(held).cast<std::size_t>() / 8 + 1;
  storage = type.attr("to_bytes")(held, size, "little", py::arg("signed") = true);
  return core::Integer::from_bytes(bytes_in(storage.ptr()));
}

/// False if the int needs more than 64 bits. One of a single digit, as most are, takes no call.
[[gnu::always_inline]] inline bool read_int64(PyObject* number, std::int64_t& out) {
  const auto* digits = reinterpret_cast<PyLongObject*>(number);
#if PY_VERSION_HEX >= 0x030C0000
  if (PyUnstable_Long_IsCompact(digits) != 0) [[likely]] {
    out = PyUnstable_Long_CompactValue(digits);
    return true;
  }
#else
  if (const Py_ssize_t sign = Py_SIZE(number); sign >= -1 && sign <= 1) [[likely]] {
    out = sign != 0 ? sign * digits->ob_digit[0] : 0;
    return true;
  }
#endif
  int overflow = 0;
  out = PyLong_AsLongLongAndOverflow(number, &overflow);
  return overflow == 0;
}

/// A wide result borrows from `storage`.
[[gnu::always_inline]] inline core::Integer integer_of(PyObject* number, py::object& storage) {
  std::int64_t narrow = 0;
  return read_int64(number, narrow) ? core::Integer::of(narrow) : wide_integer_of(number, storage);
}

/// A Python object as the `subject` of a `PathFrame`.
[[gnu::cold]] inline std::string name_python_key(const void* subject, std::size_t index) {
  auto* key = static_cast<PyObject*>(const_cast<void*>(subject));  // NOLINT(*-const-cast)
  if (PyUnicode_Check(key)) return core::name_in_path(utf8_of(key));
  if (!PyLong_CheckExact(key)) return core::concat("[entry ", index, "]");
  py::object storage;
  return core::concat("[", core::to_text(integer_of(key, storage)), "]");
}

/// What `statekit._classes.describe` says of a class.
struct Description {
  py::object type;
  Form form = Form::Other;
  std::string name;
  std::uint64_t version = 0;
  py::tuple fields;
  std::string symbol;  ///< For `Fields`.
  std::uint32_t symbol_hash = 0;
  py::object convert;  ///< For `Converted`.
  const BoundClass* bound = nullptr;
  py::object note;               ///< Gives the parts of an object's note; None if none has any.
  bool notes_only_dict = false;  ///< Only names in `__dict__` that are no fields make a note.
  bool has_identity = false;     ///< For `Converted` and `Other`, even if an object can be hashed.
};

/// The form of an exact built-in type, with no lookup; `Other` for the rest.
[[gnu::always_inline]] inline Form builtin_form(PyObject* object) {
  const PyTypeObject* type = Py_TYPE(object);
  if (type == &PyUnicode_Type) return Form::Str;
  if (type == &PyLong_Type) return Form::Int;
  if (type == &PyFloat_Type) return Form::Float;
  if (type == &PyBool_Type) return Form::Bool;
  if (object == Py_None) return Form::None;
  if (type == &PyList_Type) return Form::List;
  if (type == &PyDict_Type) return Form::Dict;
  if (type == &PyTuple_Type) return Form::Tuple;
  return type == &PyBytes_Type ? Form::Bytes : Form::Other;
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
inline bool is_mutable(PyObject* object, Form form, const Description* description) {
  switch (form) {
    case Form::List:
    case Form::Dict:
    case Form::Tensor:
    case Form::Open:
      return true;
    case Form::Set:
      return !PyFrozenSet_CheckExact(object);
    case Form::Fields:
      return !PyTuple_Check(object) || !description->note.is_none();  // Attributes can change.
    case Form::Converted:
      return is_unhashable(object) || description->has_identity;
    default:
      return false;
  }
}

/// Asks about each class once a walk.
class Descriptions {
 public:
  [[gnu::noinline]] const Description& of(PyObject* object) {
    auto* type = reinterpret_cast<PyObject*>(Py_TYPE(object));
    for (const auto& known : known_) {
      if (known->type.ptr() == type) return *known;
    }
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
    return *known_.emplace_back(std::move(made));
  }

  /// Whether a key is surely told from others by its stored value alone. A NaN is not.
  // NOLINTNEXTLINE(misc-no-recursion): the key has been walked, so it is not too deep.
  bool has_no_identity(PyObject* key) {
    if (PyTuple_Check(key)) {
      bool all = true;
      for (const py::handle part : py::reinterpret_borrow<py::tuple>(key))
        all = all && has_no_identity(part.ptr());
      return all;
    }
    const Description& description = of(key);
    const Form form = description.form;
    return form != Form::Bound && form != Form::Set && form != Form::Slice &&
           !is_mutable(key, form, &description) &&
           !py::bool_(checked(PyObject_RichCompare(key, key, Py_NE)));
  }

 private:
  std::vector<std::unique_ptr<Description>> known_;
};

/// The names that an enum member or a record is stored under.
struct StoredNames {
  py::object type_name;
  py::object detail;  ///< The member's name, or the record's version.
};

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
