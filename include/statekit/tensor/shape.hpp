// shape.hpp: a tensor's dimensions, held without allocation up to rank 6.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>

#include "statekit/core/base/text.hpp"
#include "statekit/core/error.hpp"

namespace statekit {
namespace detail {

template <class T>
concept DimensionInteger = std::integral<T> && !std::same_as<T, bool> && !std::same_as<T, char>;

template <class Range>
concept IntegerRange = requires(Range& range) {
  std::end(range);
  requires DimensionInteger<std::remove_cvref_t<decltype(*std::begin(range))>>;
};

/// Any integer that fits a dimension, so that `{rows.size(), 3}` is a shape.
struct Dimension {
  template <DimensionInteger Integer>
  Dimension(Integer number)  // NOLINT(*-explicit-constructor): the conversion is the purpose.
      : value(static_cast<std::int64_t>(number)) {
    if (std::is_unsigned_v<Integer> && value < 0) {
      throw ConversionError(concat("expected a dimension below 2^63, found ", number));
    }
  }
  std::int64_t value;
};

}  // namespace detail

/// A sequence of dimensions, or of strides. It may hold any numbers, such as -1 for "unknown";
/// `numel()` and `Tensor` check them.
class Shape {
 public:
  /// The type of a dimension.
  using value_type = std::int64_t;
  /// The type of a rank.
  using size_type = std::size_t;
  /// Any change of the rank invalidates it.
  using iterator = std::int64_t*;
  /// As `iterator`, for reading.
  using const_iterator = const std::int64_t*;

  /// Of rank 0, or from a list or a range of any integers: `{rows.size(), 3}` is a shape.
  Shape() = default;
  Shape(std::initializer_list<detail::Dimension> dims) : Shape() {
    resize_for_overwrite(dims.size());
    std::int64_t* out = data();
    for (const detail::Dimension dim : dims) *out++ = dim.value;
  }
  template <class Range>
    requires(!std::derived_from<std::remove_cvref_t<Range>, Shape> && detail::IntegerRange<Range>)
  Shape(Range&& dims) : Shape() {  // NOLINT(*-explicit-constructor, *-reference-overload)
    for (const auto dim : dims) push_back(detail::Dimension(dim).value);
  }
  Shape(const Shape& other) : dims_(other.dims_), rank_(other.rank_) {
    if (on_heap()) [[unlikely]]
      dims_.heap = copy_to_heap(other.dims_.heap, rank_, rank_);
  }
  Shape(Shape&& other) noexcept : dims_(other.dims_), rank_(std::exchange(other.rank_, 0)) {}
  Shape& operator=(const Shape& other) { return *this = Shape(other); }
  Shape& operator=(Shape&& other) noexcept {
    if (this != &other) {
      release();
      dims_ = other.dims_;
      rank_ = std::exchange(other.rank_, 0);
    }
    return *this;
  }
  ~Shape() { release(); }

  /// The first dimension. The others follow it in memory.
  [[nodiscard]] std::int64_t* data() noexcept {
    return on_heap() ? dims_.heap : dims_.local.data();
  }
  [[nodiscard]] const std::int64_t* data() const noexcept {
    return on_heap() ? dims_.heap : dims_.local.data();
  }
  /// The number of dimensions.
  [[nodiscard]] std::size_t size() const noexcept { return rank_; }
  /// The same as `size`.
  [[nodiscard]] std::size_t rank() const noexcept { return rank_; }
  /// Whether the rank is 0, as a scalar's is.
  [[nodiscard]] bool empty() const noexcept { return rank_ == 0; }
  /// The start of the dimensions.
  [[nodiscard]] iterator begin() noexcept { return data(); }
  /// The place after the last dimension.
  [[nodiscard]] iterator end() noexcept { return data() + rank_; }
  [[nodiscard]] const_iterator begin() const noexcept { return data(); }
  [[nodiscard]] const_iterator end() const noexcept { return data() + rank_; }
  /// The dimension at `index`, which is not checked.
  std::int64_t& operator[](std::size_t index) noexcept { return data()[index]; }
  const std::int64_t& operator[](std::size_t index) const noexcept { return data()[index]; }
  /// The last dimension. The rank must not be 0.
  [[nodiscard]] std::int64_t& back() noexcept { return data()[rank_ - 1]; }
  [[nodiscard]] std::int64_t back() const noexcept { return data()[rank_ - 1]; }

  /// Makes the rank 0.
  void clear() noexcept {
    release();
    rank_ = 0;
  }

  /// Appends a dimension.
  void push_back(std::int64_t dim) {
    resize_for_overwrite(rank_ + 1);
    back() = dim;
  }

  /// Sets the rank. Dimensions past the old rank are unspecified until written.
  void resize_for_overwrite(std::size_t rank) {
    if (rank > inline_rank || on_heap()) [[unlikely]]
      relocate(rank);
    rank_ = rank;
  }

  /// The product of the dimensions: 1 at rank 0. A negative dimension or an overflow is an error.
  [[nodiscard]] std::int64_t numel() const;

  /// Compares the dimensions.
  friend bool operator==(const Shape& left, const Shape& right) noexcept {
    return left.rank_ == right.rank_ &&
           std::memcmp(left.data(), right.data(), left.rank_ * sizeof(std::int64_t)) == 0;
  }

 private:
  static constexpr std::size_t inline_rank = 6;

  [[nodiscard]] bool on_heap() const noexcept { return rank_ > inline_rank; }

  void release() noexcept {
    if (on_heap()) [[unlikely]]
      free_heap(dims_.heap);
  }

  // Out of line, as g++ otherwise warns about freeing inline dimensions on paths that never run.
  static void free_heap(const std::int64_t* heap) noexcept;

  /// A heap block has room for its rank rounded up to a power of two, so no capacity is stored.
  static std::int64_t* copy_to_heap(const std::int64_t* dims, std::size_t count, std::size_t rank);

  void relocate(std::size_t rank);

  union Dims {
    std::array<std::int64_t, inline_rank> local;
    std::int64_t* heap;
  };
  Dims dims_{};
  std::size_t rank_ = 0;
};

namespace detail {

/// The shape as Python writes a tuple: `(2, 3)`, `(2,)`, `()`.
std::string to_text(const Shape& shape);

[[noreturn, gnu::cold]] void throw_bad_shape(const char* wanted, const Shape& shape);

}  // namespace detail

}  // namespace statekit

#ifndef STATEKIT_COMPILED
#include "statekit/tensor/elements/shape.ipp"
#endif
