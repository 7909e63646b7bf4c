// reflection.hpp: makes Shape and Tensor storable, printable and comparable like any other type.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <span>
#include <string>

#include "statekit/reflect/equal.hpp"
#include "statekit/reflect/printer.hpp"
#include "statekit/reflect/walk/fit.hpp"
#include "statekit/tensor/float16.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit {
namespace detail {

template <>
struct OtherSpellings<DType> {
  static std::optional<DType> parse(std::string_view text) { return try_parse_dtype(text); }
};

template <>
struct extension<Shape> {
  static constexpr KindSet kinds = kind_set(Kind::Tuple);
  static constexpr unsigned holds = 0;
  static constexpr std::size_t fixed_depth = 1;

  template <class Out>
  STATEKIT_INLINE static void emit(Out& sink, const Shape& shape) {
    sink.numbers(Kind::Tuple, std::span<const std::int64_t>(shape.data(), shape.size()));
  }

  template <class Source>
  static void fit(Source& source, Shape& out) {
    detail::fit_elements(source, out, "a shape");
  }

  static bool equal(Comparison& /*comparison*/, const Shape& left, const Shape& right) {
    return left == right;
  }
};

template <>
struct extension<Tensor> {
  static constexpr KindSet kinds = kind_set(Kind::Tensor);
  static constexpr unsigned holds = Holds::tensor;

  template <class Out>
  static void emit(Out& sink, const Tensor& tensor) {
    if (!is_fleeting(tensor)) return sink.tensor(tensor);
    const Tensor copy = tensor.clone();
    storage_of(copy)->read_only = sink.context().freezes_copies();
    sink.tensor(copy);
  }

  template <class Source>
  static void fit(Source& source, Tensor& out) {
    if (source.kind() != Kind::Tensor) refuse(source, "a tensor");
    out = source.tensor();
  }

  static bool equal(Comparison& /*comparison*/, const Tensor& left, const Tensor& right) {
    return left == right;
  }

  static std::string text(const Tensor& tensor) { return to_text(tensor); }

  /// For `SortKey`.
  static void append_content(std::string& key, const Tensor& tensor) {
    if (!tensor.defined()) return;
    key += concat(dtype_name(tensor.dtype()), to_text(tensor.shape()));
    for_each_chunk(tensor, [&](std::span<const std::byte> chunk) { key += chars_of(chunk); });
  }
};

/// The types of this library that `<<` prints. It is a template so that it costs nothing unused.
template <class T>
inline constexpr bool is_streamed =
    std::is_same_v<T, Shape> || std::is_same_v<T, Tensor> || std::is_same_v<T, TensorProperties> ||
    std::is_same_v<T, DType> || std::is_same_v<T, Device> || std::is_same_v<T, Kind> ||
    std::is_same_v<T, Bytes>;

}  // namespace detail

/// `float16` and its like are stored as floats, and are rounded to as `float` is.
template <class Bits, int MantissaBits, int Bias, detail::FloatCodes Codes>
struct adapt<detail::SmallFloat<Bits, MantissaBits, Bias, Codes>> {
  using Small = detail::SmallFloat<Bits, MantissaBits, Bias, Codes>;

  static double get_state(Small number) { return static_cast<double>(number); }

  static Small from_state(double number) {
    const Small rounded(number);
    if (std::isfinite(number) && !std::isfinite(get_state(rounded))) {
      throw ConversionError(detail::concat("expected a float of ", 8 * sizeof(Bits),
                                           " bits, found ", number,
                                           ", which is outside its range"));
    }
    return rounded;
  }
};

/// Prints a `Value` or one of statekit's other objects as `repr` does, and its enums by name.
template <class T>
  requires detail::is_streamed<T>
std::ostream& operator<<(std::ostream& stream, const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return stream << statekit::enum_name(value);
  } else {
    return stream << repr(value);
  }
}

}  // namespace statekit
