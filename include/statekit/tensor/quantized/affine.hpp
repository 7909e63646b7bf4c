// affine.hpp: torch's quantized tensors, whose integers stand for (integer - zero point) * scale.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "statekit/tensor/quantized/float_writer.hpp"

namespace statekit::detail {

struct AffineTensor {
  Tensor integers{};        ///< Contiguous, and of Int8, UInt8 or Int32.
  std::size_t packing = 1;  ///< The elements in each UInt8, from its lowest bits up.
  /// One for the whole tensor, or one for each index of an axis.
  std::vector<double> scales{};
  std::vector<double> zero_points{};
  std::size_t run = 1;  ///< How many elements in a row have one index on that axis.
};

/// Rounds as torch does on a CPU: the difference is a float, and the product is rounded to a double
/// and then to a float. Where torch has the scale as a float, `scales` must hold that float.
inline Tensor dequantize(const AffineTensor& tensor, const Shape& shape, DType dtype) {
  const std::byte* const data = first_element(tensor.integers);
  const DType stored = tensor.integers.dtype();
  const std::size_t bits = 8 / tensor.packing;
  const auto integer_at = [&](std::size_t index) -> std::int32_t {
    if (stored == DType::Int32) return load_raw<std::int32_t>(data + 4 * index);
    if (stored == DType::Int8) return load_raw<std::int8_t>(data + index);
    return static_cast<int>(data[index * bits / 8]) >> (index * bits % 8) & ((1 << bits) - 1);
  };
  return tensor_of_floats(dtype, shape, [&](std::size_t index, std::size_t count, float* out) {
    std::size_t channel = index / tensor.run % tensor.scales.size();
    std::size_t left = tensor.run - index % tensor.run;
    for (const float* end = out + count; out != end; ++out, ++index) {
      const float difference =
          static_cast<float>(integer_at(index)) - static_cast<float>(tensor.zero_points[channel]);
      *out = static_cast<float>(difference * tensor.scales[channel]);
      if (--left != 0) continue;
      left = tensor.run;
      if (++channel == tensor.scales.size()) channel = 0;
    }
  });
}

}  // namespace statekit::detail
