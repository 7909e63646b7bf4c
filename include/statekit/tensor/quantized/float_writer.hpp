// float_writer.hpp: a new tensor of floats of any width, from numbers that are worked out as
// floats.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "statekit/core/os/parallel.hpp"
#include "statekit/tensor/elements/cast.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit::detail {

/// A multiple of the size of every block.
inline constexpr std::size_t floats_a_step = 2048;

/// `compute(first, count, out)` writes `count` elements in C order, from one whose index is a
/// multiple of `floats_a_step`. It must not throw, and several threads may call it at once.
template <class Compute>
Tensor tensor_of_floats(DType dtype, const Shape& shape, const Compute& compute) {
  Tensor result = allocate_tensor(dtype, shape);
  const auto total = static_cast<std::size_t>(result.numel());
  std::byte* const start = first_element(result);
  const std::size_t jobs = (total + elements_a_job - 1) / elements_a_job;
  run_jobs(jobs, std::min(jobs, free_cores()), [&](std::size_t job) {
    std::size_t first = job * elements_a_job;
    const std::size_t end = std::min(total, first + elements_a_job);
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
