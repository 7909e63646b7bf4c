// strided.ipp: the compiled part of strided.hpp.
#pragma once

#include "statekit/tensor/elements/strided.hpp"

namespace statekit::detail {

STATEKIT_FUNC StridedBytes merge_axes(const StridedBytes& source) {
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

STATEKIT_FUNC std::int64_t offset_at(const Shape& shape, const Shape& steps,
                                     std::int64_t index) noexcept {
  std::int64_t offset = 0;
  for (std::size_t axis = shape.rank(); axis-- > 0 && index != 0;) {
    offset += index % shape[axis] * steps[axis];
    index /= shape[axis];
  }
  return offset;
}

[[gnu::noinline]] STATEKIT_FUNC void gather(const StridedBytes& source, std::byte* out) {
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

[[gnu::noinline]] STATEKIT_FUNC std::span<const std::byte> ChunkReader::next() {
  if (done_ == end_) return {};
  const auto& [first, item_size, shape, steps] = source_;
  if (shape.rank() == 1 && steps[0] == item_size) {
    const std::int64_t begin = std::exchange(done_, end_);
    return {first + begin * item_size, static_cast<std::size_t>((end_ - begin) * item_size)};
  }
  // A chunk is a box: all of the inner axes that fit, and a run along the next one.
  const std::int64_t capacity = std::min((std::int64_t{1} << 20U) / item_size, end_ - done_);
  std::size_t axis = shape.rank() - 1;
  std::int64_t inner = 1;
  while (axis > 0 && inner * shape[axis] <= capacity && done_ % (inner * shape[axis]) == 0) {
    inner *= shape[axis--];
  }
  StridedBytes box{first + offset_at(shape, steps, done_), item_size, shape, steps};
  for (std::size_t outer = 0; outer < axis; ++outer) box.shape[outer] = 1;
  box.shape[axis] = std::min(capacity / inner, shape[axis] - done_ / inner % shape[axis]);

  const std::int64_t taken = box.shape[axis] * inner;
  buffer_.resize_for_overwrite(static_cast<std::size_t>(taken * item_size));
  gather(box, buffer_.data());
  done_ += taken;
  return buffer_;
}

[[gnu::noinline]] STATEKIT_FUNC void copy_strided(const StridedBytes& source, std::byte* out,
                                                  const Shape& out_steps) {
  // With its axes from the largest step to the smallest, a transposed target is in C order.
  StridedBytes from = source;
  StridedBytes to{out, source.item_size, source.shape, out_steps};
  for (std::size_t axis = 1; axis < to.shape.rank(); ++axis) {
    for (std::size_t at = axis; at > 0 && std::abs(to.steps[at - 1]) < std::abs(to.steps[at]);
         --at) {
      for (Shape* each : {&from.shape, &from.steps, &to.shape, &to.steps}) {
        std::swap((*each)[at - 1], (*each)[at]);
      }
    }
  }
  to = merge_axes(to);
  const std::int64_t item = to.item_size;
  const std::int64_t row = to.shape.back();
  const std::int64_t step = to.steps.back();
  if (to.shape.rank() == 1 && step == item) return gather(from, out);

  ChunkReader reader(from);
  std::int64_t done = 0;
  for (auto chunk = reader.next(); !chunk.empty(); chunk = reader.next()) {
    while (!chunk.empty()) {
      const std::int64_t count = std::min(row - done % row, std::ssize(chunk) / item);
      const Plane run = step == item ? Plane{1, count, 0, item, 0} : Plane{count, 1, item, 0, step};
      plane_copier(item)(run, chunk.data(), out + offset_at(to.shape, to.steps, done));
      chunk = chunk.subspan(static_cast<std::size_t>(count * item));
      done += count;
    }
  }
}

STATEKIT_FUNC bool same_elements(const StridedBytes& left, const StridedBytes& right) {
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
