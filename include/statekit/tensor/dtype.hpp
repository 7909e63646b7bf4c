// dtype.hpp: element types, with their widths and names.
#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "statekit/core/base/text.hpp"
#include "statekit/core/error.hpp"
#include "statekit/tensor/float16.hpp"

namespace statekit {

/// The type of a tensor's elements. Files store these numbers: a new type goes at the end.
enum class DType : std::uint8_t {
  Bool,            ///< A `bool`, in one byte.
  Int8,            ///< A signed integer of 8 bits.
  Int16,           ///< A signed integer of 16 bits.
  Int32,           ///< A signed integer of 32 bits.
  Int64,           ///< A signed integer of 64 bits.
  UInt8,           ///< An unsigned integer of 8 bits.
  UInt16,          ///< An unsigned integer of 16 bits.
  UInt32,          ///< An unsigned integer of 32 bits.
  UInt64,          ///< An unsigned integer of 64 bits.
  Float16,         ///< An IEEE float of 16 bits.
  BFloat16,        ///< The upper 16 bits of a `Float32`.
  Float32,         ///< An IEEE float of 32 bits.
  Float64,         ///< An IEEE float of 64 bits.
  Complex64,       ///< A complex number of two `Float32`.
  Complex128,      ///< A complex number of two `Float64`.
  Float8E4M3FN,    ///< A float with 4 bits of exponent, 3 of mantissa, and no infinity.
  Float8E5M2,      ///< A float with 5 bits of exponent and 2 of mantissa.
  Float8E4M3FNUZ,  ///< As `Float8E4M3FN`, but with a bias of 8 and no negative zero.
  Float8E5M2FNUZ,  ///< As `Float8E5M2`, but with a bias of 16, no infinity and no negative zero.
  Float8E8M0FNU,   ///< A power of two in 8 bits, with no sign, zero or infinity.
};

/// Another name for `DType`.
using dtype_t = DType;

namespace detail {

enum class NumberKind : std::uint8_t { Bool, Signed, Unsigned, Float, Complex };

struct DTypeInfo {
  NumberKind kind;
  std::uint8_t size;
  std::uint8_t alignment;
  std::string_view name;
  std::string_view array_name;   ///< In NumPy, ml_dtypes and torch.
  std::string_view short_name;   ///< In safetensors, except for `C128`, which it lacks.
  std::string_view other_names;  ///< Separated by spaces.
};

inline constexpr std::size_t dtype_count = 20;

inline constexpr std::array<DTypeInfo, dtype_count> dtype_table{{
    {NumberKind::Bool, 1, 1, "Bool", "bool", "BOOL", "boolean"},
    {NumberKind::Signed, 1, 1, "Int8", "int8", "I8", ""},
    {NumberKind::Signed, 2, 2, "Int16", "int16", "I16", "short"},
    {NumberKind::Signed, 4, 4, "Int32", "int32", "I32", "int"},
    {NumberKind::Signed, 8, 8, "Int64", "int64", "I64", "long"},
    {NumberKind::Unsigned, 1, 1, "UInt8", "uint8", "U8", ""},
    {NumberKind::Unsigned, 2, 2, "UInt16", "uint16", "U16", ""},
    {NumberKind::Unsigned, 4, 4, "UInt32", "uint32", "U32", ""},
    {NumberKind::Unsigned, 8, 8, "UInt64", "uint64", "U64", ""},
    {NumberKind::Float, 2, 2, "Float16", "float16", "F16", "fp16 half"},
    {NumberKind::Float, 2, 2, "BFloat16", "bfloat16", "BF16", ""},
    {NumberKind::Float, 4, 4, "Float32", "float32", "F32", "fp32 float single"},
    {NumberKind::Float, 8, 8, "Float64", "float64", "F64", "fp64 double"},
    {NumberKind::Complex, 8, 4, "Complex64", "complex64", "C64", "cfloat"},
    {NumberKind::Complex, 16, 8, "Complex128", "complex128", "C128", "cdouble"},
    {NumberKind::Float, 1, 1, "Float8E4M3FN", "float8_e4m3fn", "F8_E4M3", "fp8e4m3 fp8e4m3fn"},
    {NumberKind::Float, 1, 1, "Float8E5M2", "float8_e5m2", "F8_E5M2", "fp8e5m2"},
    {NumberKind::Float, 1, 1, "Float8E4M3FNUZ", "float8_e4m3fnuz", "F8_E4M3FNUZ", "fp8e4m3fnuz"},
    {NumberKind::Float, 1, 1, "Float8E5M2FNUZ", "float8_e5m2fnuz", "F8_E5M2FNUZ", "fp8e5m2fnuz"},
    {NumberKind::Float, 1, 1, "Float8E8M0FNU", "float8_e8m0fnu", "F8_E8M0", "fp8e8m0 float8e8m0"},
}};

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_unknown_dtype(DType dtype) {
  throw ConversionError(concat("expected a DType, found the number ", static_cast<int>(dtype)));
}

constexpr const DTypeInfo& dtype_info(DType dtype) {
  if (static_cast<std::size_t>(dtype) >= dtype_count) throw_unknown_dtype(dtype);
  return dtype_table[static_cast<std::size_t>(dtype)];
}

constexpr std::size_t item_alignment(DType dtype) { return dtype_info(dtype).alignment; }

/// The dtype of this kind and width; for floats, the IEEE one.
constexpr std::optional<DType> find_dtype(NumberKind kind, std::size_t size) {
  for (std::size_t index = 0; index <= static_cast<std::size_t>(DType::Complex128); ++index) {
    const DTypeInfo& info = dtype_table[index];
    if (info.kind == kind && info.size == size) return static_cast<DType>(index);
  }
  return std::nullopt;
}

/// Returns `visitor(std::type_identity<T>{})`, where `T` is the element type of `dtype`.
template <class Visitor>
constexpr decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  using std::type_identity;
  // clang-format off
  switch (dtype) {
    case DType::Bool: return visitor(type_identity<bool>{});
    case DType::Int8: return visitor(type_identity<std::int8_t>{});
    case DType::Int16: return visitor(type_identity<std::int16_t>{});
    case DType::Int32: return visitor(type_identity<std::int32_t>{});
    case DType::Int64: return visitor(type_identity<std::int64_t>{});
    case DType::UInt8: return visitor(type_identity<std::uint8_t>{});
    case DType::UInt16: return visitor(type_identity<std::uint16_t>{});
    case DType::UInt32: return visitor(type_identity<std::uint32_t>{});
    case DType::UInt64: return visitor(type_identity<std::uint64_t>{});
    case DType::Float16: return visitor(type_identity<float16>{});
    case DType::BFloat16: return visitor(type_identity<bfloat16>{});
    case DType::Float32: return visitor(type_identity<float>{});
    case DType::Float64: return visitor(type_identity<double>{});
    case DType::Complex64: return visitor(type_identity<std::complex<float>>{});
    case DType::Complex128: return visitor(type_identity<std::complex<double>>{});
    case DType::Float8E4M3FN: return visitor(type_identity<float8_e4m3fn>{});
    case DType::Float8E5M2: return visitor(type_identity<float8_e5m2>{});
    case DType::Float8E4M3FNUZ: return visitor(type_identity<float8_e4m3fnuz>{});
    case DType::Float8E5M2FNUZ: return visitor(type_identity<float8_e5m2fnuz>{});
    case DType::Float8E8M0FNU: return visitor(type_identity<float8_e8m0fnu>{});
  }
  // clang-format on
  throw_unknown_dtype(dtype);
}

template <class T>
constexpr std::optional<DType> find_dtype_of() {
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    if (std::is_same_v<T, char> || std::is_same_v<T, wchar_t>) return std::nullopt;  // Sign varies.
    return find_dtype(std::is_signed_v<T> ? NumberKind::Signed : NumberKind::Unsigned, sizeof(T));
  } else {
    for (std::size_t index = 0; index < dtype_count; ++index) {
      const auto is_wanted = []<class U>(std::type_identity<U>) { return std::is_same_v<T, U>; };
      if (visit_dtype(static_cast<DType>(index), is_wanted)) return static_cast<DType>(index);
    }
    return std::nullopt;
  }
}

template <class T>
constexpr DType require_dtype_of() {
  constexpr std::optional<DType> dtype = find_dtype_of<T>();
  static_assert(dtype.has_value(),
                "statekit: a tensor's elements are bool, a sized integer, float, double, "
                "std::complex of those two, or one of statekit's 16-bit and 8-bit floats");
  return dtype.value_or(DType::Bool);
}

/// Compares names, ignoring case and underscores.
constexpr bool same_spelling(std::string_view left, std::string_view right) {
  const auto take = [](std::string_view& text) -> int {
    while (text.starts_with('_')) text.remove_prefix(1);
    if (text.empty()) return -1;
    const int letter = static_cast<unsigned char>(text.front());
    text.remove_prefix(1);
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  };
  for (int letter = 0; letter != -1;) {
    letter = take(left);
    if (letter != take(right)) return false;
  }
  return true;
}

constexpr bool is_spelled_among(std::string_view text, std::string_view words) {
  while (!words.empty()) {
    const std::string_view word = words.substr(0, words.find(' '));
    if (same_spelling(text, word)) return true;
    words.remove_prefix(word.size() + (word.size() < words.size() ? 1 : 0));
  }
  return false;
}

/// `parse_dtype`, but empty on a miss.
constexpr std::optional<DType> try_parse_dtype(std::string_view text) {
  if (const std::size_t dot = text.rfind('.'); dot != std::string_view::npos) {
    const std::string_view library = text.substr(0, dot);
    text.remove_prefix(dot + 1);
    if (is_spelled_among(library, "numpy np jax.numpy jnp")) {
      if (is_spelled_among(text, "int float cfloat")) return std::nullopt;  // Twice as wide there.
    } else if (!is_spelled_among(library, "torch mldtypes paddle mindspore tf statekit DType")) {
      return std::nullopt;
    }
  }
  for (std::size_t index = 0; index < dtype_count; ++index) {
    const DTypeInfo& info = dtype_table[index];
    if (same_spelling(text, info.name) || same_spelling(text, info.short_name) ||
        is_spelled_among(text, info.other_names)) {
      return static_cast<DType>(index);
    }
  }
  return std::nullopt;
}

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_unknown_dtype(std::string_view text) {
  std::string hint = "use one of ";
  for (const DTypeInfo& info : dtype_table) hint.append(info.array_name).append(", ");
  hint += "or a spelling such as fp32, F32 or torch.float32";
  throw ConversionError(
      ErrorDetails{.reason = "expected the name of a dtype, found " + quote(text), .hint = hint});
}

}  // namespace detail

/// The bytes that one element takes.
constexpr std::size_t item_size(DType dtype) { return detail::dtype_info(dtype).size; }

/// The enumerator's name, such as `Float32`.
constexpr std::string_view dtype_name(DType dtype) { return detail::dtype_info(dtype).name; }

/// The dtype of this name, or a `ConversionError`. Takes the usual spellings in any case:
/// `float32`, `fp32`, `F32`, `torch.float32`. Numbers count bits, and `float` and `int` are 32 bits
/// wide, as in C++ and torch.
constexpr DType parse_dtype(std::string_view text) {
  const std::optional<DType> dtype = detail::try_parse_dtype(text);
  if (!dtype) detail::throw_unknown_dtype(text);
  return *dtype;
}

/// The dtype whose elements are `T`. A type that has none does not compile.
template <class T>
inline constexpr DType dtype_of = detail::require_dtype_of<std::remove_cv_t<T>>();

}  // namespace statekit
