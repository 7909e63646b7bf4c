// layout.ipp: the compiled part of layout.hpp.
#pragma once

#include <vector>

#include "statekit/tensor/elements/strided.hpp"
#include "statekit/tensor/memory/layout.hpp"

namespace statekit::detail {

STATEKIT_FUNC std::size_t checked_nbytes(const Shape& shape, std::size_t item_size) {
  if (shape.rank() > max_rank) throw_bad_shape("at most 64 dimensions", shape);
  auto nbytes = static_cast<std::int64_t>(item_size);
  bool has_zero = false;
  for (const std::int64_t dim : shape) {
    if (dim < 0) throw_bad_shape("no negative dimension", shape);
    if (dim == 0) {
      has_zero = true;
    } else if (__builtin_mul_overflow(nbytes, dim, &nbytes)) {
      throw_bad_shape("a tensor of fewer than 2^63 bytes", shape);
    }
  }
  return has_zero ? 0 : static_cast<std::size_t>(nbytes);
}

STATEKIT_FUNC Shape contiguous_strides(const Shape& shape) {
  checked_nbytes(shape, 1);
  Shape strides = shape;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.rank(); axis-- > 0;) {
    strides[axis] = stride;
    if (shape[axis] != 0) stride *= shape[axis];
  }
  return strides;
}

STATEKIT_FUNC Shape used_strides(const Shape& shape, Shape strides) {
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

STATEKIT_FUNC Shape axes_by_stride(const Shape& strides) {
  Shape axes;
  for (std::size_t axis = 0; axis < strides.rank(); ++axis) {
    axes.push_back(static_cast<std::int64_t>(axis));
    for (std::size_t at = axis; at > 0; --at) {
      if (strides[static_cast<std::size_t>(axes[at - 1])] >= strides[axis]) break;
      std::swap(axes[at - 1], axes[at]);
    }
  }
  return axes;
}

STATEKIT_FUNC std::optional<Shape> permuted_strides(const Shape& shape, const Shape& strides) {
  if (strides.rank() != shape.rank() || strides == contiguous_strides(shape)) return std::nullopt;
  // An unused stride may be any number, but its size in bytes must not overflow.
  constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max() / 16;
  const Shape axes = axes_by_stride(strides);
  Shape dense = strides;
  std::int64_t step = 1;
  for (std::size_t at = axes.rank(); at-- > 0;) {
    const auto axis = static_cast<std::size_t>(axes[at]);
    if (shape[axis] == 0 || strides[axis] < (shape[axis] == 1 ? 0 : 1) || strides[axis] > largest) {
      return std::nullopt;
    }
    dense[axis] = std::exchange(step, step * shape[axis]);
  }
  if (used_strides(shape, dense) == used_strides(shape, strides)) return strides;
  if (is_c_order(shape, dense)) return std::nullopt;
  return dense;
}

[[gnu::noinline]] STATEKIT_FUNC void throw_bad_strides(const char* wanted, const Shape& shape,
                                                       const Shape& strides) {
  throw ConversionError(concat("expected ", wanted, ", found the shape ", to_text(shape),
                               " with strides ", to_text(strides)));
}

STATEKIT_FUNC Reach checked_reach(const Shape& shape, const Shape& strides, std::size_t item_size) {
  const bool has_elements = checked_nbytes(shape, item_size) != 0;
  if (strides.rank() != shape.rank()) throw_bad_strides("a stride for each axis", shape, strides);
  const auto item = static_cast<std::int64_t>(item_size);
  std::int64_t begin = 0;
  std::int64_t size = has_elements ? item : 0;
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    std::int64_t distance = 0;
    if (__builtin_mul_overflow(strides[axis], strides[axis] < 0 ? -item : item, &distance) ||
        __builtin_mul_overflow(distance, has_elements ? shape[axis] - 1 : 0, &distance) ||
        __builtin_add_overflow(size, distance, &size)) {
      throw_bad_strides("a view of fewer than 2^63 bytes", shape, strides);
    }
    if (strides[axis] < 0) begin -= distance;
  }
  return {begin, begin + size};
}

STATEKIT_FUNC bool repeats_elements(const Shape& shape, const Shape& strides) {
  if (is_c_order(shape, strides)) return false;
  Shape steps = used_strides(shape, strides);
  for (std::int64_t& step : steps) step = step < 0 ? -step : step;
  const Shape axes = axes_by_stride(steps);
  std::int64_t span = 1;
  bool nested = true;
  for (std::size_t at = axes.rank(); at-- > 0;) {
    const auto axis = static_cast<std::size_t>(axes[at]);
    if (shape[axis] == 1) continue;
    if (steps[axis] == 0) return true;
    nested = nested && steps[axis] >= span;
    span += steps[axis] * (shape[axis] - 1);
  }
  if (nested) return false;
  // Axes that interleave may still miss each other.
  const std::int64_t count = shape.numel();
  std::vector<bool> taken(static_cast<std::size_t>(span));
  for (std::int64_t index = 0; index < count; ++index) {
    const auto offset = static_cast<std::size_t>(offset_at(shape, steps, index));
    if (taken[offset]) return true;
    taken[offset] = true;
  }
  return false;
}

STATEKIT_FUNC Shape resolve_shape(const Shape& requested, std::int64_t numel) {
  Shape shape = requested;
  for (std::int64_t& dim : shape) {
    if (dim != -1) continue;
    dim = 1;
    const std::int64_t known = shape.numel();
    if (known == 0) throw_bad_shape("no -1 beside a dimension of 0", requested);
    dim = numel / known;
    break;
  }
  if (shape.numel() != numel) {
    throw_bad_shape(concat("a shape of ", numel, " elements").c_str(), requested);
  }
  return shape;
}

STATEKIT_FUNC std::size_t resolve_axis(const Shape& shape, std::int64_t axis) {
  const auto rank = static_cast<std::int64_t>(shape.rank());
  if (axis < -rank || axis >= rank) {
    throw NotFoundError(concat("a tensor of shape ", to_text(shape), " has no axis ", axis));
  }
  return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
}

}  // namespace statekit::detail
