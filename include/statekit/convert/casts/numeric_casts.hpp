// numeric_casts.hpp: numbers to floats and tensors, and back. None loses a value silently.
#pragma once

#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "statekit/convert/arg_type.hpp"
#include "statekit/value/deferred.hpp"
#include "statekit/value/value.hpp"

namespace statekit::detail {

/// A bool, an int or a float as a `bool`, `std::int64_t` or `double`, if that is no narrower a kind
/// and holds it exactly.
template <class Number>
std::optional<Number> promoted(const Value& value) {
  const Value& number = ValueAccess::target(value);
  if (number.kind() == Kind::Bool) return static_cast<Number>(ValueAccess::payload<bool>(number));
  if constexpr (std::is_same_v<Number, double>) {
    if (number.kind() == Kind::Float) return ValueAccess::payload<double>(number);
    if (number.kind() == Kind::Int) return exact_double(ValueAccess::integer(number));
  } else if constexpr (std::is_same_v<Number, std::int64_t>) {
    if (number.kind() == Kind::Int && ValueAccess::integer(number).fits<std::int64_t>()) {
      return ValueAccess::payload<std::int64_t>(number);
    }
  }
  return std::nullopt;
}

template <class Number>
std::optional<Value> tensor_of_numbers(std::span<const Value> numbers, const Shape& shape) {
  Tensor tensor = Tensor::zeros(shape, dtype_of<Number>);
  const std::span<Number> elements = tensor.data<Number>();
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    const std::optional<Number> element = promoted<Number>(numbers[index]);
    if (!element) return std::nullopt;
    elements[index] = *element;
  }
  return Value(std::move(tensor));
}

/// A Bool, Int64 or Float64 tensor. For `Number`, it is the first of those that holds every kind
/// present, and Float64 if there are no numbers.
template <ArgType Element>
std::optional<Value> numbers_to_tensor(std::span<const Value> numbers, const Shape& shape) {
  KindSet kinds = Element == ArgType::Number ? 0 : kinds_taken_by(Element);
  for (const Value& number : numbers) kinds |= kind_set(number.kind());
  if (kinds == kind_set(Kind::Bool)) return tensor_of_numbers<bool>(numbers, shape);
  if (kinds == 0 || includes(kinds, Kind::Float)) return tensor_of_numbers<double>(numbers, shape);
  return tensor_of_numbers<std::int64_t>(numbers, shape);
}

constexpr Kind kind_of_elements(DType dtype) {
  const NumberKind kind = dtype_info(dtype).kind;
  if (kind == NumberKind::Bool) return Kind::Bool;
  if (kind == NumberKind::Complex) return Kind::Complex;
  return kind == NumberKind::Float ? Kind::Float : Kind::Int;
}

/// The elements of a host tensor, in C order.
template <class AnyValue = Value>
std::vector<AnyValue> elements_of_tensor(const Tensor& tensor) {
  std::vector<AnyValue> elements;
  elements.reserve(static_cast<std::size_t>(tensor.numel()));
  const Tensor packed = tensor.contiguous();
  const std::span<const std::byte> bytes = packed.bytes();
  visit_dtype(tensor.dtype(), [&]<class T>(std::type_identity<T>) {
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(T)) {
      const T element = load_element<T>(bytes.data() + at);
      if constexpr (std::is_arithmetic_v<T> || is_complex_element<T>) {
        elements.push_back(AnyValue(element));
      } else {
        elements.push_back(AnyValue(static_cast<float>(element)));
      }
    }
  });
  return elements;
}

/// The one element of a tensor (`container` is None), or the elements of one of rank 0 or 1 as a
/// list or a tuple, provided that they are of the `kinds`. This waits for a deferred tensor.
template <class AnyValue>
std::optional<AnyValue> tensor_to_numbers(const AnyValue& argument, KindSet kinds, Kind container) {
  const AnyValue value = argument.kind() == Kind::Deferred ? wait(argument) : argument;
  if (value.kind() != Kind::Tensor) return std::nullopt;
  const auto& tensor = ValueAccess::boxed<Tensor>(ValueAccess::target(value));
  if (!tensor.defined() || tensor.device() != Device::CPU) return std::nullopt;
  if (container == Kind::None ? tensor.numel() != 1 : tensor.shape().rank() > 1)
    return std::nullopt;
  if (tensor.numel() != 0 && !includes(kinds, kind_of_elements(tensor.dtype())))
    return std::nullopt;
  std::vector<AnyValue> elements = elements_of_tensor<AnyValue>(tensor);
  if (container == Kind::None) return elements[0];
  return ValueAccess::adopt(container, new ListNode(std::move(elements)));
}

/// An int or a float as `dtype` would hold it: a float rounds to a float type, and is truncated to
/// an integer type. It is an error to leave the type's range or to change an int. The result
/// remembers the dtype.
template <class AnyValue>
AnyValue number_in_dtype(const AnyValue& number, DType dtype) {
  const Kind wanted = kind_of_elements(dtype);
  if (wanted != Kind::Int && wanted != Kind::Float) {
    throw ConversionError(
        concat("expected an integer or float dtype for a number, found ", dtype_name(dtype)));
  }
  const bool is_int = number.kind() == Kind::Int;
  const std::optional<double> real = promoted<double>(number);
  const auto result = visit_dtype(dtype, [&]<class T>(std::type_identity<T>) -> AnyValue {
    if constexpr (std::is_integral_v<T>) {
      if (is_int) {
        return ValueAccess::integer(ValueAccess::target(number)).template fits<T>() ? number
                                                                                    : AnyValue();
      }
      const double whole = std::trunc(*real);
      const double end = std::ldexp(1.0, std::numeric_limits<T>::digits);
      if (whole < end && whole >= (std::is_signed_v<T> ? -end : 0)) return static_cast<T>(whole);
    } else if constexpr (!is_complex_element<T>) {
      if (!real) return {};
      const auto rounded = static_cast<double>(static_cast<T>(*real));
      const bool exact = is_int || std::isinf(*real);
      if (exact ? rounded == *real : std::isfinite(rounded) || std::isnan(*real)) return rounded;
    }
    return {};
  });
  if (!result.is_none()) return ValueAccess::with_dtype(result, dtype);
  throw ConversionError(
      concat("expected a number that ", dtype_name(dtype), " holds, found ", repr(number)));
}

}  // namespace statekit::detail
