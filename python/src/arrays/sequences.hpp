// sequences.hpp: an array or a range as the value of a sequence field.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>
#include <utility>

#include <pybind11/pybind11.h>

#include "arrays/arrays.hpp"

namespace statekit::python::detail {

/// Whether converting `numbers`, which are int64 or float64, to `wanted` plainly obeys the rules.
inline bool all_fit(const Tensor& numbers, DType wanted) {
  return core::visit_dtype(wanted, [&]<class Number>(std::type_identity<Number>) {
    if constexpr (std::is_floating_point_v<Number>) {
      return numbers.dtype() == DType::Float64 &&
             std::ranges::all_of(numbers.data<double>(), [](double number) {
               return std::fabs(number) <= std::numeric_limits<Number>::max();
             });
    } else if constexpr (std::is_integral_v<Number> && !std::is_same_v<Number, bool>) {
      return numbers.dtype() == DType::Int64 &&
             std::ranges::all_of(numbers.data<std::int64_t>(),
                                 [](std::int64_t number) { return std::in_range<Number>(number); });
    } else {
      return false;
    }
  });
}

/// The elements of an array of rank 1, side by side as `wanted`, if they plainly fit it. Otherwise
/// the result is undefined, and the rules of what fits decide on each element.
inline Tensor numbers_in(PyObject* object, DType wanted) {
  if (!is_array(object)) return {};
  Tensor given;
  try {
    given = to_tensor(object, true);
  } catch (const ConversionError&) {
    return {};
  }
  if (!given.defined() || given.shape().size() != 1) return {};
  if (given.dtype() == wanted) return given.contiguous();
  const DType widest =
      core::visit_dtype(given.dtype(), [&]<class Number>(std::type_identity<Number>) {
        if (std::is_same_v<Number, bool> || std::is_same_v<Number, std::uint64_t>)
          return given.dtype();
        if (std::is_integral_v<Number>) return DType::Int64;
        return std::is_floating_point_v<Number> || sizeof(Number) <= 2 ? DType::Float64
                                                                       : given.dtype();
      });
  const Tensor wide = given.to(widest).contiguous();
  return all_fit(wide, wanted) ? wide.to(wanted) : Tensor();
}

/// The elements of a range or of an array, in nested lists; null for any other object.
inline py::object list_in(PyObject* object, bool takes_arrays) {
  if (PyRange_Check(object)) return checked(PySequence_List(object));
  if (!takes_arrays || is_numpy_scalar(object) || PyMemoryView_Check(object)) return {};
  if (is_instance(object, ndarray_type())) {
    const char kind = py::reinterpret_borrow<py::array>(object).dtype().kind();
    if (kind == 'm' || kind == 'M') return {};  // It may list times as ints, without their unit.
  }
  if (_PyType_Lookup(Py_TYPE(object), interned<"tolist">()) != nullptr)
    return attribute<"tolist">(object)();
  return is_array(object) ? attribute<"tolist">(wrap_tensor(to_tensor(object, true)))()
                          : py::object();
}

}  // namespace statekit::python::detail
