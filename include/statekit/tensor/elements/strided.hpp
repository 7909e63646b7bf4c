// strided.hpp: copying strided elements.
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
StridedBytes merge_axes(const StridedBytes& source);

/// The byte offset of the `index`th element in C order.
std::int64_t offset_at(const Shape& shape, const Shape& steps, std::int64_t index) noexcept;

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
void gather(const StridedBytes& source, std::byte* out);

/// Writes the elements to a layout of the same shape, which overlaps neither itself nor `source`.
void copy_strided(const StridedBytes& source, std::byte* out, const Shape& out_steps);

/// Yields the elements in C order, whole, about a mebibyte at a time.
class ChunkReader {
 public:
  explicit ChunkReader(const StridedBytes& source)
      : source_(merge_axes(source)), count_(source_.shape.numel()) {}

  /// Empty at the end. A chunk is valid until the next call.
  std::span<const std::byte> next();

 private:
  StridedBytes source_;
  std::int64_t count_;
  std::int64_t done_ = 0;
  Bytes buffer_;
};

/// Compares the bits of equally many elements of one size.
bool same_elements(const StridedBytes& left, const StridedBytes& right);

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/tensor/elements/strided.ipp"
#endif
