// strided.hpp: gathering strided elements into C order.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>
#include <utility>

#include "statekit/core/bytes.hpp"
#include "statekit/tensor/shape.hpp"

namespace statekit::detail {

/// At least one element of 1, 2, 4, 8 or 16 bytes, at any alignment. `steps` count bytes.
struct StridedBytes {
  const std::byte* first;
  std::int64_t item_size;
  Shape shape;
  Shape steps;
};

/// The same elements on the fewest axes, but at least one.
inline StridedBytes merge_axes(const StridedBytes& source) {
  StridedBytes merged{source.first, source.item_size, {}, {}};
  for (std::size_t axis = 0; axis < source.shape.rank(); ++axis) {
    const std::int64_t dim = source.shape[axis];
    if (dim == 1) continue;
    std::int64_t span = 0;
    if (!merged.shape.empty() && !__builtin_mul_overflow(dim, source.steps[axis], &span) &&
        span == merged.steps.back()) {
      merged.shape.back() *= dim;
      merged.steps.back() = source.steps[axis];
    } else {
      merged.shape.push_back(dim);
      merged.steps.push_back(source.steps[axis]);
    }
  }
  if (merged.shape.empty()) return {source.first, source.item_size, {1}, {source.item_size}};
  return merged;
}

/// The byte offset of the `index`th element in C order.
inline std::int64_t offset_at(const Shape& shape, const Shape& steps, std::int64_t index) noexcept {
  std::int64_t offset = 0;
  for (std::size_t axis = shape.rank(); axis-- > 0 && index != 0;) {
    offset += index % shape[axis] * steps[axis];
    index /= shape[axis];
  }
  return offset;
}

/// Two axes of a copy. The output's columns are packed.
struct Plane {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_step;
  std::int64_t column_step;
  std::int64_t out_row_step;
};

template <std::int64_t ItemSize>
void copy_plane(const Plane plane, const std::byte* in, std::byte* out) noexcept {
  if (plane.column_step == ItemSize) {
    for (std::int64_t row = 0; row < plane.rows; ++row) {
      std::memcpy(out + row * plane.out_row_step, in + row * plane.row_step,
                  static_cast<std::size_t>(plane.columns * ItemSize));
    }
    return;
  }
  // In tiles, so that a transpose uses all of a cache line before it is evicted.
  constexpr std::int64_t tile_rows = 64;
  const std::int64_t tile_columns =
      std::abs(plane.row_step) < std::abs(plane.column_step) ? 32 : plane.columns;
  for (std::int64_t top = 0; top < plane.rows; top += tile_rows) {
    const std::int64_t bottom = top + std::min(tile_rows, plane.rows - top);
    for (std::int64_t left = 0; left < plane.columns; left += tile_columns) {
      const std::int64_t right = left + std::min(tile_columns, plane.columns - left);
      for (std::int64_t row = top; row < bottom; ++row) {
        const std::byte* from = in + row * plane.row_step;
        std::byte* to = out + row * plane.out_row_step;
        for (std::int64_t column = left; column < right; ++column) {
          std::memcpy(to + column * ItemSize, from + column * plane.column_step, ItemSize);
        }
      }
    }
  }
}

inline auto plane_copier(std::int64_t item_size) noexcept {
  if (item_size == 1) return &copy_plane<1>;
  if (item_size == 2) return &copy_plane<2>;
  if (item_size == 4) return &copy_plane<4>;
  return item_size == 8 ? &copy_plane<8> : &copy_plane<16>;
}

/// Writes the elements to `out` in C order.
[[gnu::noinline]] inline void gather(const StridedBytes& source, std::byte* out) {
  auto [first, item_size, shape, steps] = merge_axes(source);
  const std::size_t last = shape.rank() - 1;
  Shape out_steps = steps;
  out_steps[last] = item_size;
  for (std::size_t axis = last; axis-- > 0;)
    out_steps[axis] = out_steps[axis + 1] * shape[axis + 1];

  Plane plane{1, std::exchange(shape[last], 1), 0, steps[last], 0};
  if (last > 0) {
    // The rows are the axis that is densest in the input.
    std::size_t rows = last - 1;
    for (std::size_t axis = 0; axis < last && plane.column_step != item_size; ++axis) {
      if (steps[axis] != 0 && std::abs(steps[axis]) < std::abs(steps[rows])) rows = axis;
    }
    plane.rows = std::exchange(shape[rows], 1);
    plane.row_step = steps[rows];
    plane.out_row_step = out_steps[rows];
  }

  const auto copy = plane_copier(item_size);
  Shape index = shape;
  for (std::int64_t& position : index) position = 0;
  for (;;) {
    copy(plane, first, out);
    std::size_t axis = last;
    while (index[axis] + 1 == shape[axis]) {
      if (axis == 0) return;
      first -= index[axis] * steps[axis];
      out -= index[axis] * out_steps[axis];
      index[axis--] = 0;
    }
    ++index[axis];
    first += steps[axis];
    out += out_steps[axis];
  }
}

/// Yields the elements in C order, whole, about a mebibyte at a time.
class ChunkReader {
 public:
  explicit ChunkReader(const StridedBytes& source)
      : source_(merge_axes(source)), count_(source_.shape.numel()) {}

  /// Empty at the end. A chunk is valid until the next call.
  [[gnu::noinline]] std::span<const std::byte> next() {
    if (done_ == count_) return {};
    const auto& [first, item_size, shape, steps] = source_;
    if (shape.rank() == 1 && steps[0] == item_size) {
      done_ = count_;
      return {first, static_cast<std::size_t>(count_ * item_size)};
    }
    // A chunk is a box: all of the inner axes that fit, and a run along the next one.
    const std::int64_t capacity = (std::int64_t{1} << 20U) / item_size;
    std::size_t axis = shape.rank() - 1;
    std::int64_t inner = 1;
    while (axis > 0 && inner * shape[axis] <= capacity) inner *= shape[axis--];
    StridedBytes box{first + offset_at(shape, steps, done_), item_size, shape, steps};
    for (std::size_t outer = 0; outer < axis; ++outer) box.shape[outer] = 1;
    box.shape[axis] = std::min(capacity / inner, shape[axis] - done_ / inner % shape[axis]);

    const std::int64_t taken = box.shape[axis] * inner;
    buffer_.resize_for_overwrite(static_cast<std::size_t>(taken * item_size));
    gather(box, buffer_.data());
    done_ += taken;
    return buffer_;
  }

 private:
  StridedBytes source_;
  std::int64_t count_;
  std::int64_t done_ = 0;
  Bytes buffer_;
};

/// Compares the bits of equally many elements of one size.
inline bool same_elements(const StridedBytes& left, const StridedBytes& right) {
  ChunkReader left_reader(left);
  ChunkReader right_reader(right);
  std::span<const std::byte> left_chunk;
  std::span<const std::byte> right_chunk;
  for (;;) {
    if (left_chunk.empty()) left_chunk = left_reader.next();
    if (right_chunk.empty()) right_chunk = right_reader.next();
    const std::size_t size = std::min(left_chunk.size(), right_chunk.size());
    if (size == 0) return true;
    if (std::memcmp(left_chunk.data(), right_chunk.data(), size) != 0) return false;
    left_chunk = left_chunk.subspan(size);
    right_chunk = right_chunk.subspan(size);
  }
}

}  // namespace statekit::detail
