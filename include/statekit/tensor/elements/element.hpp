// element.hpp: reading one element of any dtype, and showing it.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

#include "statekit/core/base/text.hpp"
#include "statekit/core/bytes.hpp"
#include "statekit/tensor/dtype.hpp"

namespace statekit::detail {

template <class T>
inline constexpr bool is_complex_element = false;
template <class T>
inline constexpr bool is_complex_element<std::complex<T>> = true;

/// A bool is read as a byte, since a file may hold any byte there.
template <class T>
T load_element(const std::byte* at) noexcept {
  if constexpr (std::is_same_v<T, bool>) {
    return *at != std::byte{0};
  } else {
    return load_raw<T>(at);
  }
}

/// The shortest text that reads back as the same number, and as a float.
template <class Float>
std::string float_text(Float value) {
  std::string text = concat(value);
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}

template <class T>
std::string number_text(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? "True" : "False";
  } else if constexpr (std::is_integral_v<T>) {
    return concat(std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>{value});
  } else if constexpr (is_complex_element<T>) {
    const std::string imaginary = float_text(value.imag());
    return concat(float_text(value.real()), imaginary.starts_with('-') ? "" : "+", imaginary, "j");
  } else {
    return float_text<std::conditional_t<std::is_same_v<T, double>, double, float>>(value);
  }
}

[[gnu::noinline]] inline std::string element_text(const std::byte* at, DType dtype) {
  return visit_dtype(
      dtype, [at]<class T>(std::type_identity<T>) { return number_text(load_element<T>(at)); });
}

}  // namespace statekit::detail
