// shape.ipp: the compiled part of shape.hpp.
#pragma once

#include "statekit/tensor/shape.hpp"

namespace statekit {

[[gnu::noinline]] STATEKIT_FUNC void Shape::free_heap(const std::int64_t* heap) noexcept {
  delete[] heap;
}

[[gnu::noinline]] STATEKIT_FUNC std::int64_t* Shape::copy_to_heap(const std::int64_t* dims,
                                                                  std::size_t count,
                                                                  std::size_t rank) {
  if (rank > std::numeric_limits<std::uint32_t>::max()) throw std::bad_alloc();
  auto* heap = new std::int64_t[std::bit_ceil(rank)];
  std::memcpy(heap, dims, count * sizeof(std::int64_t));
  return heap;
}

[[gnu::noinline]] STATEKIT_FUNC void Shape::relocate(std::size_t rank) {
  if (on_heap() && rank > inline_rank && rank <= std::bit_ceil(rank_)) return;
  Dims moved{};
  if (rank > inline_rank) {
    moved.heap = copy_to_heap(data(), rank_, rank);
  } else {
    std::memcpy(moved.local.data(), data(), rank * sizeof(std::int64_t));
  }
  release();
  dims_ = moved;
}

}  // namespace statekit

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_FUNC std::string to_text(const Shape& shape) {
  constexpr std::size_t most_shown = 64;
  std::string text = "(";
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    if (axis == most_shown) return text + ", ...)";
    text += concat(axis == 0 ? "" : ", ", shape[axis]);
  }
  return text + (shape.rank() == 1 ? ",)" : ")");
}

[[gnu::noinline]] STATEKIT_FUNC void throw_bad_shape(const char* wanted, const Shape& shape) {
  throw ConversionError(concat("expected ", wanted, ", found the shape ", to_text(shape)));
}

}  // namespace statekit::detail

namespace statekit {

STATEKIT_FUNC std::int64_t Shape::numel() const {
  std::int64_t count = 1;
  bool overflowed = false;
  bool has_zero = false;
  for (const std::int64_t dim : *this) {
    if (dim < 0) detail::throw_bad_shape("no negative dimension", *this);
    has_zero |= dim == 0;
    overflowed |= __builtin_mul_overflow(count, dim, &count);
  }
  if (overflowed && !has_zero) detail::throw_bad_shape("fewer than 2^63 elements", *this);
  return count;
}

}  // namespace statekit
