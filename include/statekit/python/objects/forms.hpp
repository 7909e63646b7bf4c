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
#include "statekit/python/package/interface.hpp"
#include "statekit/reflect/kind.hpp"
#include "statekit/reflect/types/symbol.hpp"

namespace statekit::python::detail {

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

[[gnu::noinline]] inline std::string_view encoded_utf8_of(PyObject* text) {
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(text, &size);
  if (data != nullptr) return {data, static_cast<std::size_t>(size)};
  if (PyErr_ExceptionMatches(PyExc_UnicodeError) == 0) throw py::error_already_set();
  PyErr_Clear();
  return {};
}

/// `text` is `PyUnicode_IS_COMPACT_ASCII`.
STATEKIT_INLINE std::string_view ascii_of(PyObject* text) {
  return {static_cast<const char*>(PyUnicode_DATA(text)),
          static_cast<std::size_t>(PyUnicode_GET_LENGTH(text))};
}

/// A str's UTF-8, which lives as long as the str. Null data, and no error, if it has a surrogate.
STATEKIT_INLINE std::string_view utf8_of(PyObject* text) {
  if (!PyUnicode_IS_COMPACT_ASCII(text)) [[unlikely]]
    return encoded_utf8_of(text);
  return ascii_of(text);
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

/// Asks about each class once a walk.
class Descriptions {
 public:
  [[gnu::noinline]] const Description& of(PyObject* object) {
    auto* type = reinterpret_cast<PyObject*>(Py_TYPE(object));
    for (const auto& known : known_) {
      if (known->type.ptr() == type) return *known;
    }
    return *known_.emplace_back(package().describe_class_of(object));
  }

 private:
  std::vector<std::unique_ptr<Description>> known_;
};

/// The names that an enum member or a record is stored under.
struct StoredNames {
  py::object type_name;
  py::object detail;  ///< The member's name, or the record's version.
};

}  // namespace statekit::python::detail
