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
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "statekit/value/inspect.hpp"
#include "statekit/value/tree/names.hpp"
#include "statekit/value/walk/note.hpp"

namespace statekit::detail {

inline bool is_exact(const DiffOptions& options) { return options.atol == 0 && options.rtol == 0; }

/// `Number` is real or complex.
template <class Number>
bool are_close(Number before, Number after, const DiffOptions& options) {
  const auto is_nan = [](Number number) {
    return std::isnan(std::real(number)) || std::isnan(std::imag(number));
  };
  if (before == after || (is_nan(before) && is_nan(after))) return true;
  const auto size = std::abs(before);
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
    note(gap);
  }

  void note(double gap) {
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

/// Passes the elements of two tensors of one shape to `compare`, in short runs of equal length.
template <class Compare>
void for_each_run(const Tensor& before, const Tensor& after, const Compare& compare) {
  constexpr std::size_t longest_run = 4096;
  require_host(before);
  require_host(after);
  const std::size_t left_item = item_size(before.dtype());
  const std::size_t right_item = item_size(after.dtype());
  TensorChunks lefts(before);
  TensorChunks rights(after);
  std::span<const std::byte> left;
  std::span<const std::byte> right;
  for (auto rest = static_cast<std::size_t>(before.numel()); rest != 0;) {
    if (left.empty()) left = lefts.next();
    if (right.empty()) right = rights.next();
    const std::size_t count =
        std::min({left.size() / left_item, right.size() / right_item, longest_run});
    compare(left.data(), right.data(), count);
    left = left.subspan(count * left_item);
    right = right.subspan(count * right_item);
    rest -= count;
  }
}

/// `Wide` holds the elements of both dtypes exactly.
template <class Wide>
ElementGaps gaps_across_dtypes(const Tensor& before, const Tensor& after,
                               const DiffOptions& options) {
  const auto widen = [](DType dtype, const std::byte* elements, std::size_t count,
                        std::vector<Wide>& out) {
    out.resize(count);
    visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
      for (std::size_t at = 0; at < count; ++at) {
        const T element = load_element<T>(elements + at * sizeof(T));
        if constexpr (std::is_integral_v<T>) {
          out[at] = static_cast<decltype(std::abs(Wide()))>(element);
        } else if constexpr (!is_complex_element<T>) {
          out[at] = static_cast<double>(element);
        } else if constexpr (!std::is_same_v<Wide, double>) {
          out[at] = element;
        }
      }
    });
  };
  ElementGaps gaps;
  std::vector<Wide> olds;
  std::vector<Wide> news;
  for_each_run(before, after,
               [&](const std::byte* left, const std::byte* right, std::size_t count) {
                 widen(before.dtype(), left, count, olds);
                 widen(after.dtype(), right, count, news);
                 for (std::size_t at = 0; at < count; ++at) {
                   if (!are_close(olds[at], news[at], options))
                     gaps.note(static_cast<double>(std::abs(news[at] - olds[at])));
                 }
               });
  return gaps;
}

inline std::optional<std::string> compare_across_dtypes(const Tensor& before, const Tensor& after,
                                                        const DiffOptions& options) {
  const auto is_float = [](const Tensor& tensor) {
    return dtype_info(tensor.dtype()).kind == NumberKind::Float;
  };
  const ElementGaps gaps =
      is_float(before) && is_float(after)
          ? gaps_across_dtypes<double>(before, after, options)
          : gaps_across_dtypes<std::complex<long double>>(before, after, options);
  if (gaps.count != 0) return gaps.summary(static_cast<std::uint64_t>(before.numel()));
  return is_exact(options) ? std::optional<std::string>("the numbers are the same") : std::nullopt;
}

/// Empty if they are alike; otherwise a `Difference::summary`.
inline std::optional<std::string> compare_tensors(const Tensor& before, const Tensor& after,
                                                  const DiffOptions& options) {
  // Pending tensors are compared a window at a time, and not read twice.
  if (!is_pending(before) && !is_pending(after) && before == after) return std::nullopt;
  if (!before.defined() || !after.defined() || before.shape() != after.shape()) return "";
  if (before.dtype() != after.dtype()) {
    return options.across_dtypes ? compare_across_dtypes(before, after, options) : "";
  }
  ElementGaps gaps;
  for_each_run(before, after,
               [&](const std::byte* left, const std::byte* right, std::size_t count) {
                 if (std::memcmp(left, right, count * item_size(before.dtype())) == 0) return;
                 visit_dtype(before.dtype(), [&]<class T>(std::type_identity<T>) {
                   for (std::size_t at = 0; at < count * sizeof(T); at += sizeof(T))
                     gaps.add<T>(left + at, right + at, options);
                 });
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
  if (is_packed_tensor(before) || is_packed_tensor(after)) return before == after;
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
