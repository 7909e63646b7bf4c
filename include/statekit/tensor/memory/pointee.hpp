// pointee.hpp: which dtypes the memory behind a typed pointer may be taken for.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <type_traits>

#include "statekit/core/base/text.hpp"
#include "statekit/core/error.hpp"
#include "statekit/tensor/dtype.hpp"
#include "statekit/tensor/properties.hpp"

namespace statekit::detail {

template <class T>
bool can_hold(DType dtype) {
  [[maybe_unused]] constexpr std::optional<DType> own = find_dtype_of<T>();
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    // Unsigned words are also how a buffer is aligned, but only a dtype that was set can mean that.
    const bool is_buffer = std::is_unsigned_v<T> && dtype != TensorProperties().dtype;
    return sizeof(T) == item_size(dtype) || (is_buffer && sizeof(T) > item_size(dtype));
  } else if constexpr (own.has_value()) {
    // Complex numbers are commonly held as their parts in turn.
    return own == dtype || (std::is_same_v<T, float> && dtype == DType::Complex64) ||
           (std::is_same_v<T, double> && dtype == DType::Complex128);
  } else {
    // Of another library's half, or a struct of several elements, only the size is known.
    return sizeof(T) % item_alignment(dtype) == 0;
  }
}

template <class T>
concept RawMemory =
    std::is_same_v<T, std::byte> || std::is_same_v<T, char> || std::is_same_v<T, unsigned char> ||
    std::is_void_v<T> || !requires { sizeof(T); };

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_pointee(std::optional<DType> own,
                                                                  std::size_t size, DType dtype) {
  throw ConversionError(ErrorDetails{
      .reason = concat(
          "expected a pointer to ", dtype_name(dtype), ", as the properties say, found one to ",
          own ? std::string(dtype_name(*own)) : concat("elements of ", size, " bytes")),
      .hint = concat("set .dtype", own ? concat(" = DType::", dtype_name(*own)) : "",
                     ", or cast the pointer to void* to take the bytes for another type")});
}

/// `TensorProperties` has a default dtype, which must not stand for the pointer's unnoticed.
template <class T>
void require_pointee([[maybe_unused]] DType dtype) {
  if constexpr (!RawMemory<T>) {
    if (!can_hold<T>(dtype)) refuse_pointee(find_dtype_of<T>(), sizeof(T), dtype);
  }
}

}  // namespace statekit::detail
