// strided.hpp: copying strided elements.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>
#include <utility>

#include "statekit/core/bytes.hpp"
#include "statekit/core/inlining.hpp"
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

inline constexpr std::int64_t tile_rows = 64;
inline constexpr std::int64_t tile_width = 32;

/// A whole tile of a transpose. It goes through a buffer, because columns that lie a power of two
/// apart would evict each other from the cache before their lines were used up.
template <std::int64_t ItemSize>
void transpose_tile(const Plane& plane, const std::byte* in, std::byte* out) noexcept {
  constexpr std::int64_t column_size = tile_rows * ItemSize;
  std::array<std::byte, std::size_t{tile_width * column_size}> tile;
  for (std::int64_t column = 0; column < tile_width; ++column) {
    std::memcpy(tile.data() + column * column_size, in + column * plane.column_step, column_size);
  }
  for (std::int64_t row = 0; row < tile_rows; ++row) {
    std::byte* const to = out + row * plane.out_row_step;
    STATEKIT_UNROLL(8)
    for (std::int64_t column = 0; column < tile_width; ++column) {
      std::memcpy(to + column * ItemSize, tile.data() + column * column_size + row * ItemSize,
                  ItemSize);
    }
  }
}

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
  const std::int64_t tile_columns =
      std::abs(plane.row_step) < std::abs(plane.column_step) ? tile_width : plane.columns;
  for (std::int64_t top = 0; top < plane.rows; top += tile_rows) {
    const std::int64_t bottom = top + std::min(tile_rows, plane.rows - top);
    for (std::int64_t left = 0; left < plane.columns; left += tile_columns) {
      const std::int64_t right = left + std::min(tile_columns, plane.columns - left);
      if constexpr (ItemSize <= 4) {
        if (plane.row_step == ItemSize && bottom - top == tile_rows && right - left == tile_width) {
          transpose_tile<ItemSize>(plane, in + top * ItemSize + left * plane.column_step,
                                   out + top * plane.out_row_step + left * ItemSize);
          continue;
        }
      }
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
  explicit ChunkReader(const StridedBytes& source) : ChunkReader(source, 0, source.shape.numel()) {}

  /// Only the elements [begin, end).
  ChunkReader(const StridedBytes& source, std::int64_t begin, std::int64_t end)
      : source_(merge_axes(source)), end_(end), done_(begin) {}

  /// Empty at the end. A chunk is valid until the next call.
  std::span<const std::byte> next();

 private:
  StridedBytes source_;
  std::int64_t end_;
  std::int64_t done_;
  Bytes buffer_;
};

/// Compares the bits of equally many elements of one size.
bool same_elements(const StridedBytes& left, const StridedBytes& right);

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/tensor/elements/strided.ipp"
#endif
