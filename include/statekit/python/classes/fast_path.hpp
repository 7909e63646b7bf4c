// fast_path.hpp: the short way into C++ for Python objects that plainly fit.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/python/objects/forms.hpp"
#include "statekit/python/objects/scalars.hpp"
#include "statekit/reflect/types/traits.hpp"

namespace statekit::python::detail {

template <class T>
concept FastScalar = core::In<T, core::Category::Bool, core::Category::Integer,
                              core::Category::Float, core::Category::Enum> &&
                     !core::Hooked<T>;

template <class T>
concept FastArray =
    std::is_same_v<T, Shape> || (core::is_instance_of<T, std::vector> &&
                                 core::In<T, core::Category::Sequence> && core::NumberArray<T>);

/// Reads an object that is exactly of the kind of `T`, and in its range. For any other it changes
/// nothing and gives false, and the rules of what fits decide.
template <FastScalar T>
[[gnu::always_inline]] inline bool read_fast(PyObject* object, T& out) {
  using enum core::Category;
  if constexpr (core::In<T, Bool>) {
    if (!PyBool_Check(object)) return false;
    out = object == Py_True;
  } else if constexpr (core::In<T, Integer>) {
    std::int64_t number = 0;
    if (!PyLong_CheckExact(object) || !read_int64(object, number)) return false;
    if (!core::Integer::of(number).fits<core::integer_t<T>>()) return false;
    out = static_cast<T>(number);
  } else if constexpr (core::In<T, Float>) {
    if (!PyFloat_CheckExact(object)) return false;
    const double number = PyFloat_AS_DOUBLE(object);
    if (!(std::fabs(number) <= std::numeric_limits<T>::max())) return false;
    out = static_cast<T>(number);
  } else {
    const std::optional<T> member = listed_member<T>(object);
    if (!member) return false;
    out = *member;
  }
  return true;
}

/// On failure, it has written some of `to`.
template <FastScalar T>
[[gnu::always_inline]] inline bool read_items_fast(PyObject* sequence, T* to) {
  const auto count = static_cast<std::size_t>(Py_SIZE(sequence));
  for (PyObject* item : std::span(PySequence_Fast_ITEMS(sequence), count)) {
    if (!read_fast(item, *to++)) return false;
  }
  return true;
}

template <FastArray T>
bool read_fast(PyObject* object, T& out) {
  if (!PyTuple_CheckExact(object) && !PyList_CheckExact(object)) return false;
  const auto count = static_cast<std::size_t>(Py_SIZE(object));
  if constexpr (std::is_same_v<T, Shape>) {
    // Few, so they are read twice. Moving a shape that was just written would stall.
    std::int64_t unused = 0;
    for (PyObject* item : std::span(PySequence_Fast_ITEMS(object), count)) {
      if (!read_fast(item, unused)) return false;
    }
    out.resize_for_overwrite(count);
    read_items_fast(object, out.data());
  } else {
    T numbers;
    numbers.resize(count);
    if (!read_items_fast(object, numbers.data())) return false;
    out = std::move(numbers);
  }
  return true;
}

inline bool read_fast(PyObject* object, std::string& out) {
  if (!PyUnicode_CheckExact(object) || !PyUnicode_IS_COMPACT_ASCII(object)) return false;
  out = utf8_of(object);
  return true;
}

template <class T>
concept FastValue = FastScalar<T> || FastArray<T> || std::is_same_v<T, std::string>;

}  // namespace statekit::python::detail
