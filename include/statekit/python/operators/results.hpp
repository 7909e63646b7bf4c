// results.hpp: the Python object for what an operator returns.
#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include <pybind11/pybind11.h>

#include "statekit/python/casters.hpp"
#include "statekit/python/classes/field_objects.hpp"
#include "statekit/python/operators/slots.hpp"

namespace statekit::python::detail {

/// A part of `Whole`, which is moved if that is an rvalue that owns it.
template <class Whole, class Part>
decltype(auto) forward_part(Part& part) {
  if constexpr (std::is_lvalue_reference_v<Whole> || is_span<std::remove_cv_t<Whole>>) {
    return part;
  } else {
    return std::move(part);
  }
}

/// Plain objects, which are the caller's to change. It needs no <pybind11/stl.h>.
template <class Result>
py::object object_of_result(Result&& result) {
  using enum core::Category;
  using T = std::remove_cvref_t<Result>;
  if constexpr (std::derived_from<T, py::handle>) {
    if (!result) throw Error("expected an object as an operator's result, found a null handle");
    return py::reinterpret_borrow<py::object>(result);
  } else if constexpr (std::is_same_v<T, const char*>) {
    return result != nullptr ? field_object(std::string_view(result)) : py::none();
  } else if constexpr (std::is_pointer_v<T>) {
    static_assert(!std::is_pointer_v<T>,
                  "statekit: a raw pointer does not say who owns it; return a value or a "
                  "smart pointer");
    return {};
  } else if constexpr (std::is_same_v<T, Tensor>) {
    return wrap_tensor(std::forward<Result>(result));
  } else if constexpr (std::is_same_v<T, Value>) {
    return package().plain_object_of(result);
  } else if constexpr (InstancePointer<T>) {
    using Target = std::remove_const_t<typename T::element_type>;
    if (!result) return py::none();
    if constexpr (Bindable<Target>) {
      if (find_bound<Target>() != nullptr) return live_object(result);
    }
    if (!find_class<Target>()) return object_of_result(*result);
    return as_object(std::const_pointer_cast<Target>(result));
  } else if constexpr (OwnedInstance<T> && std::is_same_v<Result, T>) {
    using Target = std::remove_const_t<typename T::element_type>;
    if (!result) return py::none();
    if constexpr (core::Encodable<T>) {
      if (find_bound<Target>() != nullptr || !find_class<Target>())
        return package().plain_object_of(to_value(result));
    }
    // A pointer suits every holder. It is given up only once the instance has it.
    py::object instance =
        checked(py::cast(result.get(), py::return_value_policy::take_ownership).release().ptr());
    std::ignore = result.release();
    return instance;
  } else if constexpr (InstanceType<T>) {
    if constexpr (core::Encodable<T>) {
      if (!find_class<T>()) return package().plain_object_of(to_value(result));
    }
    return as_object(std::forward<Result>(result));
  } else if constexpr (is_span<T> || core::In<T, Sequence>) {
    const auto size = std::distance(std::begin(result), std::end(result));
    py::object list = checked(PyList_New(size));
    Py_ssize_t at = 0;
    for (auto&& element : result) {
      py::object item;
      if constexpr (std::is_same_v<typename T::value_type, bool>) {
        item = py::bool_(static_cast<bool>(element));
      } else {
        item = object_of_result(forward_part<Result>(element));
      }
      PyList_SET_ITEM(list.ptr(), at++, item.release().ptr());
    }
    return list;
  } else if constexpr (core::In<T, Tuple>) {
    const auto pack = []<class... Parts>(Parts&&... parts) {
      return checked(
          PyTuple_Pack(sizeof...(Parts), object_of_result(std::forward<Parts>(parts)).ptr()...));
    };
    return std::apply(pack, std::forward<Result>(result));
  } else if constexpr (core::In<T, Optional>) {
    return result ? object_of_result(*std::forward<Result>(result)) : py::none();
  } else if constexpr (core::In<T, Variant>) {
    return std::visit(
        []<class Part>(Part&& part) { return object_of_result(std::forward<Part>(part)); },
        std::forward<Result>(result));
  } else if constexpr (core::In<T, Bool, Integer, Float, Text, Enum> || std::is_same_v<T, Shape>) {
    return field_object(result);
  } else {
    return package().plain_object_of(to_value(result));
  }
}

}  // namespace statekit::python::detail
