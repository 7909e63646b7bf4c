// layout.hpp: checked arithmetic on shapes and strides.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "statekit/core/base/text.hpp"
#include "statekit/core/error.hpp"
#include "statekit/tensor/shape.hpp"

namespace statekit::detail {

/// The most dimensions that a tensor may have, as in NumPy.
inline constexpr std::size_t max_rank = 64;

/// The bytes that the elements take in C order. It is an error if no tensor can have this shape;
/// otherwise no product of its dimensions and the item size overflows.
std::size_t checked_nbytes(const Shape& shape, std::size_t item_size);

/// The strides of C order, in elements.
Shape contiguous_strides(const Shape& shape);

/// Whether a valid layout is C order with no gaps. A stride that is never taken does not count.
inline bool is_c_order(const Shape& shape, const Shape& strides) noexcept {
  bool packed = true;
  std::int64_t expected = 1;
  for (std::size_t axis = shape.rank(); axis-- > 0;) {
    if (shape[axis] == 0) return true;
    if (shape[axis] != 1 && strides[axis] != expected) packed = false;
    expected *= shape[axis];
  }
  return packed;
}

/// The strides, with 0 for those that no step uses.
Shape used_strides(const Shape& shape, Shape strides);

/// The axes from the largest stride to the smallest.
Shape axes_by_stride(const Shape& strides);

/// For a valid shape, the strides without gaps that order the axes as `strides` do. Strides that
/// have no gaps are kept exactly, since torch tells layouts apart even by axes of size 1. Nothing
/// for C order, and for a layout that is empty, broadcast or reversed.
std::optional<Shape> permuted_strides(const Shape& shape, const Shape& strides);

/// The bytes that a layout touches, counted from its first element: `begin <= 0 <= end`.
struct Reach {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  [[nodiscard]] std::size_t size() const noexcept { return static_cast<std::size_t>(end - begin); }
};

[[noreturn, gnu::cold]] void throw_bad_strides(const char* wanted, const Shape& shape,
                                               const Shape& strides);

/// It is an error if no tensor can have this layout; otherwise no offset within it overflows.
Reach checked_reach(const Shape& shape, const Shape& strides, std::size_t item_size);

/// Whether two indices of a valid layout give one element, as they do in a broadcast.
bool repeats_elements(const Shape& shape, const Shape& strides);

/// `requested`, with its one -1, if any, worked out so that it holds `numel` elements.
Shape resolve_shape(const Shape& requested, std::int64_t numel);

/// The index of an axis that may be counted from the end.
std::size_t resolve_axis(const Shape& shape, std::int64_t axis);

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/tensor/memory/layout.ipp"
#endif
