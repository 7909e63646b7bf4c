// scalars.hpp: the Python objects for numbers, text and enum members.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <type_traits>

#include <pybind11/pybind11.h>

#include "statekit/core/base/numbers.hpp"
#include "statekit/python/pybind11/instances.hpp"
#include "statekit/reflect/enum.hpp"

namespace statekit::python::detail {

inline py::object bytes_object(std::string_view content) {
  return checked(
      PyBytes_FromStringAndSize(content.data(), static_cast<Py_ssize_t>(content.size())));
}

/// A new reference; or null, with Python's error set, as when `content` is not UTF-8.
inline PyObject* new_text(std::string_view content) {
  if (content.size() < 2 || !core::is_ascii(content))
    return PyUnicode_DecodeUTF8(content.data(), static_cast<Py_ssize_t>(content.size()), nullptr);
  PyObject* text = PyUnicode_New(static_cast<Py_ssize_t>(content.size()), 127);
  if (text != nullptr) std::memcpy(PyUnicode_DATA(text), content.data(), content.size());
  return text;
}

/// `content` is UTF-8.
inline py::object text_object(std::string_view content) { return checked(new_text(content)); }

[[gnu::noinline]] inline py::object wide_integer_object(std::string_view bytes) {
  const py::handle type = reinterpret_cast<PyObject*>(&PyLong_Type);
  return type.attr("from_bytes")(bytes_object(bytes), "little", py::arg("signed") = true);
}

[[gnu::always_inline]] inline py::object integer_object(const core::Integer& number) {
  if (!number.wide.empty()) return wide_integer_object(number.wide);
  return checked(number.fits<std::int64_t>()
                     ? PyLong_FromLongLong(static_cast<std::int64_t>(number.bits))
                     : PyLong_FromUnsignedLongLong(number.bits));
}

/// Asks by the underlying type, as pybind11 does: to it a `char` is a str.
template <class E>
py::object member_in(py::handle type, E value) {
  return Callable(py::reinterpret_borrow<py::object>(type))(
      static_cast<std::underlying_type_t<E>>(value));
}

template <class E>
[[gnu::noinline]] bool find_members(PyObject** members) {
  const py::handle type = find_enum<E>();
  if (!type) return false;
  for (const auto& member : core::enum_members<E>)
    *members++ = member_in(type, member.value).release().ptr();
  *members = type.ptr();
  return true;
}

/// The Python members in the order of `enum_members`, and then the class; null until `E` is bound.
template <class E>
inline PyObject* const* python_members() {
  static std::array<PyObject*, core::enum_members<E>.size() + 1> members{};
  return members.back() != nullptr || find_members<E>(members.data()) ? members.data() : nullptr;
}

/// Null if `E` is not bound, or `value` has no name.
template <class E>
py::object member_object(E value) {
  constexpr std::size_t count = core::enum_members<E>.size();
  PyObject* const* members = python_members<E>();
  if (members == nullptr) return {};
  const std::size_t index = core::member_index(value);
  if (index < count) return py::reinterpret_borrow<py::object>(members[index]);
  if (!core::has_name(value)) return {};
  return member_in(members[count], value);
}

/// The value of `object`, if it is a member that `E` lists.
template <class E>
inline std::optional<E> listed_member(PyObject* object) {
  PyObject* const* members = python_members<E>();
  for (std::size_t at = 0; members != nullptr && at < core::enum_members<E>.size(); ++at) {
    if (members[at] == object) return core::enum_members<E>[at].value;
  }
  return std::nullopt;
}

}  // namespace statekit::python::detail
