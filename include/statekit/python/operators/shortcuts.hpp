// shortcuts.hpp: reads an operator's argument that plainly fits, with no Value in between.
//
// Each `read_plain` gives false for what it is not sure of. None runs Python code on an element, so
// a list cannot change while it is read.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/python/classes/fast_path.hpp"
#include "statekit/python/objects/tensor_object.hpp"
#include "statekit/python/operators/overload.hpp"

namespace statekit::python::detail {

template <class T>
concept PlainNumber = FastScalar<T> && !std::is_enum_v<T>;

template <PlainNumber T>
[[gnu::always_inline]] inline bool read_plain(PyObject* object, core::KindSet kinds, T& out) {
  if ((kinds & core::kinds_of<T>()) != 0 && read_fast(object, out)) [[likely]]
    return true;
  if constexpr (std::is_floating_point_v<T>) {
    constexpr std::int64_t exact = std::int64_t{1} << std::numeric_limits<T>::digits;
    std::int64_t whole = 0;
    if (core::includes(kinds, Kind::Int) && read_fast(object, whole) && whole >= -exact &&
        whole <= exact) {
      out = static_cast<T>(whole);
      return true;
    }
  }
  return false;
}

/// The text lives as long as `object`.
inline bool read_plain(PyObject* object, core::KindSet kinds, std::string_view& out) {
  if (!PyUnicode_CheckExact(object) || !core::includes(kinds, Kind::Str)) return false;
  out = utf8_of(object);
  return out.data() != nullptr;
}

inline bool read_plain(PyObject* object, core::KindSet kinds, std::string& out) {
  std::string_view text;
  if (!read_plain(object, kinds, text)) return false;
  out = text;
  return true;
}

inline bool read_plain(PyObject* object, core::KindSet kinds, Tensor& out) {
  if (!core::includes(kinds, Kind::Tensor) || !is_tensor_object(object)) return false;
  out = tensor_of(object);
  return true;
}

template <FastScalar E>
  requires std::is_enum_v<E>
bool read_plain(PyObject* object, core::KindSet kinds, E& out) {
  std::string_view name;
  if (!read_plain(object, kinds, name))
    return core::includes(kinds, Kind::Enum) && read_fast(object, out);
  std::optional<E> member;
  if constexpr (std::is_same_v<E, DType>) {
    member = core::try_parse_dtype(name);
  } else {
    member = enum_cast<E>(name);
  }
  if (member) out = *member;
  return member.has_value();
}

template <class T>
concept PlainElement =
    PlainNumber<T> || std::is_same_v<T, std::string> || std::is_same_v<T, Tensor>;

template <class T>
concept PlainSequence = std::is_same_v<T, Shape> ||
                        ((core::is_instance_of<T, std::vector> || core::is_fixed_array<T>) &&
                         core::In<T, core::Category::Sequence> && !core::Hooked<T> &&
                         PlainElement<typename T::value_type>);

/// False if `out` is an array of another size.
template <class T>
[[gnu::always_inline]] inline bool take_size(T& out, std::size_t size) {
  if constexpr (!core::is_fixed_array<T>) core::resize_to_fill(out, size);
  return out.size() == size;
}

template <PlainSequence T>
[[gnu::always_inline]] inline bool read_plain(PyObject* object, const Shortcuts& shortcuts,
                                              T& out) {
  typename T::value_type element{};
  const bool is_tuple = PyTuple_CheckExact(object);
  if (!is_tuple && !PyList_CheckExact(object)) {
    if (!read_plain(object, shortcuts.as_sequence, element)) return false;
    if (!take_size(out, std::max<std::size_t>(shortcuts.length, 1))) return false;
    std::fill(out.begin(), out.end(), element);
    return true;
  }
  const core::KindSet kinds = is_tuple ? shortcuts.in_tuple : shortcuts.in_list;
  const auto size = static_cast<std::size_t>(Py_SIZE(object));
  if (kinds == 0 || (shortcuts.length != 0 && shortcuts.length != size) || !take_size(out, size))
    return false;
  auto to = out.begin();
  PyObject** items = is_tuple ? reinterpret_cast<PyTupleObject*>(object)->ob_item
                              : reinterpret_cast<PyListObject*>(object)->ob_item;
  for (PyObject* item : std::span(items, size)) {
    if (!read_plain(item, kinds, element)) return false;
    *to++ = std::move(element);  // NOLINT(bugprone-use-after-move): the next read assigns it.
  }
  return true;
}

}  // namespace statekit::python::detail
