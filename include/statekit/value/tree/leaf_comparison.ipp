// leaf_comparison.ipp: whether two leaves are alike, whatever their formats, and how tensors
// differ.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <type_traits>

#include "statekit/value/inspect.hpp"
#include "statekit/value/walk/note.hpp"

namespace statekit::detail {

inline bool is_exact(const DiffOptions& options) { return options.atol == 0 && options.rtol == 0; }

inline bool is_nan(std::complex<double> number) {
  return std::isnan(number.real()) || std::isnan(number.imag());
}

inline bool are_close(std::complex<double> before, std::complex<double> after,
                      const DiffOptions& options) {
  if (before == after || (is_nan(before) && is_nan(after))) return true;
  const double size = std::abs(before);
  return std::isfinite(size) && std::abs(after - before) <= options.atol + options.rtol * size;
}

/// The elements of two tensors that differ.
struct ElementGaps {
  template <class T>
  void add(const std::byte* left, const std::byte* right, const DiffOptions& options) {
    if (std::memcmp(left, right, sizeof(T)) == 0) return;
    const T before = load_element<T>(left);
    const T after = load_element<T>(right);
    double gap = 0;
    if constexpr (std::is_integral_v<T>) {
      // A double cannot tell large integers apart, so subtract first. Unsigned, that is exact.
      gap = static_cast<double>(static_cast<std::uint64_t>(std::max(before, after)) -
                                static_cast<std::uint64_t>(std::min(before, after)));
      if (gap <= options.atol + options.rtol * std::abs(static_cast<double>(before))) return;
    } else {
      using Wide = std::conditional_t<is_complex_element<T>, std::complex<double>, double>;
      if (!is_exact(options) && are_close(Wide(before), Wide(after), options)) return;
      gap = std::abs(Wide(after) - Wide(before));
    }
    ++count;
    std::isnan(gap) ? void(++nans) : void(largest = std::max(largest, gap));
  }

  [[nodiscard]] std::string summary(std::uint64_t all) const {
    std::string text = concat(with_commas(count), " of ", with_commas(all), " elements differ");
    if (nans != 0) text += concat(", ", with_commas(nans), " with a NaN");
    if (count == nans) return text;
    std::array<char, 32> digits{};
    const char* end =
        std::to_chars(digits.begin(), digits.end(), largest, std::chars_format::general, 6).ptr;
    return concat(text, nans != 0 ? ", the rest" : ",", " by at most ",
                  std::string_view(digits.data(), end));
  }

  std::uint64_t count = 0;
  std::uint64_t nans = 0;
  double largest = 0;
};

/// Empty if they are alike; otherwise a `Difference::summary`.
inline std::optional<std::string> compare_tensors(const Tensor& before, const Tensor& after,
                                                  const DiffOptions& options) {
  if (before == after) return std::nullopt;
  if (!before.defined() || !after.defined() || before.dtype() != after.dtype() ||
      before.shape() != after.shape())
    return "";
  const Tensor packed = after.contiguous();
  const std::byte* right = packed.bytes().data();
  ElementGaps gaps;
  for_each_chunk(before, [&](std::span<const std::byte> chunk) {
    visit_dtype(before.dtype(), [&]<class T>(std::type_identity<T>) {
      for (std::size_t at = 0; at < chunk.size(); at += sizeof(T))
        gaps.add<T>(&chunk[at], right + at, options);
    });
    right += chunk.size();
  });
  if (gaps.count == 0) return std::nullopt;
  return gaps.summary(static_cast<std::uint64_t>(before.numel()));
}

/// A member equals its name or its value, which is all that some formats keep.
inline bool stands_for_member(const Value& other, const Value& member) {
  const Value* value = value_of_member(member);
  return other == member.member_name() || (value != nullptr && other == *value);
}

/// For leaves that are not both tensors.
inline bool are_alike(const Value& before, const Value& after, const DiffOptions& options) {
  const Kind kind = before.kind();
  const auto both_in = [&](KindSet kinds) {
    return includes(kinds, kind) && includes(kinds, after.kind());
  };
  // These are empty, and not every format tells a list from a tuple, or a record from a dict.
  if (both_in(kind_set(Kind::List, Kind::Tuple))) return true;
  if (both_in(kind_set(Kind::Record)))
    return before.type_name() == after.type_name() && before.version() == after.version();
  if (both_in(keyed_kinds)) return true;
  if (kind != after.kind()) {
    return (kind == Kind::Enum && stands_for_member(after, before)) ||
           (after.kind() == Kind::Enum && stands_for_member(before, after));
  }
  if (kind != Kind::Float && kind != Kind::Complex) return before == after;
  if (is_exact(options)) return repr(before) == repr(after);  // All NaNs are alike.
  return are_close(before.as<std::complex<double>>(), after.as<std::complex<double>>(), options);
}

}  // namespace statekit::detail
