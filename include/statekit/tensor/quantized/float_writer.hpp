// float_writer.hpp: a new tensor of floats of any width, from numbers that are worked out as
// floats.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "statekit/core/base/float_mode.hpp"
#include "statekit/tensor/elements/cast.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit::detail {

/// A multiple of the size of every block.
inline constexpr std::size_t floats_a_step = 2048;

/// `compute(first, count, out)` writes `count` elements in C order, from one whose index is a
/// multiple of `floats_a_step`. It must not throw, and several threads may call it at once.
template <class Compute>
Tensor tensor_of_floats(DType dtype, const Shape& shape, const Compute& compute) {
  Tensor result = allocate_result(dtype, shape);
  std::byte* const start = first_element(result);
  for_each_run(result.numel(), [&](std::size_t first, std::size_t end) {
    const DefaultFloatMode mode;
    if (dtype == DType::Float32)
      return compute(first, end - first, reinterpret_cast<float*>(start) + first);
    Cast<> cast(DType::Float32, dtype, start, first);
    for (std::array<float, floats_a_step> step; first < end; first += step.size()) {
      const std::span<float> floats(step.data(), std::min(step.size(), end - first));
      compute(first, floats.size(), floats.data());
      cast.append(std::as_bytes(floats));
    }
  });
  return result;
}

}  // namespace statekit::detail
