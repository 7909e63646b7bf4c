// affine.hpp: torch's quantized tensors, whose integers stand for (integer - zero point) * scale.
#pragma once

#include <algorithm>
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
/// and then to a float.
STATEKIT_INLINE float affine_number(std::int32_t integer, double zero_point, double scale) {
  const float difference = static_cast<float>(integer) - static_cast<float>(zero_point);
  return static_cast<float>(difference * scale);
}

inline constexpr std::size_t affine_group = 32;

/// A group of bytes, which have a sign if `sign_bit` is 128. Compilers make vectors of this loop.
STATEKIT_INLINE void scale_byte_group(const std::byte* __restrict bytes, int sign_bit,
                                      double zero_point, double scale, float* __restrict out) {
  for (std::size_t at = 0; at < affine_group; ++at) {
    out[at] = affine_number((static_cast<int>(bytes[at]) ^ sign_bit) - sign_bit, zero_point, scale);
  }
}

/// Where torch has the scale as a float, `scales` must hold that float.
inline Tensor dequantize(const AffineTensor& tensor, const Shape& shape, DType dtype) {
  const std::byte* const data = first_element(tensor.integers);
  const DType stored = tensor.integers.dtype();
  const std::size_t bits = 8 / tensor.packing;
  const bool has_bytes = stored != DType::Int32 && tensor.packing == 1;
  const auto integer_at = [&](std::size_t index) -> std::int32_t {
    if (stored == DType::Int32) return load_raw<std::int32_t>(data + 4 * index);
    if (stored == DType::Int8) return load_raw<std::int8_t>(data + index);
    return static_cast<int>(data[index * bits / 8]) >> (index * bits % 8) & ((1 << bits) - 1);
  };
  return tensor_of_floats(dtype, shape, [&](std::size_t index, std::size_t count, float* out) {
    std::size_t channel = index / tensor.run % tensor.scales.size();
    std::size_t left = tensor.scales.size() == 1 ? count : tensor.run - index % tensor.run;
    for (const float* end = out + count; out != end;) {
      const double zero_point = tensor.zero_points[channel];
      const double scale = tensor.scales[channel];
      std::size_t taken = 1;
      if (has_bytes && std::min(left, static_cast<std::size_t>(end - out)) >= affine_group) {
        scale_byte_group(data + index, stored == DType::Int8 ? 128 : 0, zero_point, scale, out);
        taken = affine_group;
      } else {
        *out = affine_number(integer_at(index), zero_point, scale);
      }
      out += taken;
      index += taken;
      left -= taken;
      if (left != 0) continue;
      left = tensor.run;
      if (++channel == tensor.scales.size()) channel = 0;
    }
  });
}

}  // namespace statekit::detail
