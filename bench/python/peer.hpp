// peer.hpp: a class and operators, as someone without statekit would write them.
#pragma once

#include <array>
#include <cstdint>
#include <tuple>
#include <variant>
#include <vector>

namespace peer {

enum class Device { CPU, GPU };
enum class DType { Float32, Int8 };

struct TensorProperties {
  std::vector<std::int64_t> shape;
  Device device = Device::CPU;
  DType dtype = DType::Float32;
  int device_id = 0;
};

using State = std::tuple<std::vector<std::int64_t>, int, int, int>;

inline State state_of(const TensorProperties& value) {
  return {value.shape, static_cast<int>(value.device), static_cast<int>(value.dtype),
          value.device_id};
}

inline TensorProperties from_state(const State& state) {
  const auto& [shape, device, dtype, device_id] = state;
  return {shape, static_cast<Device>(device), static_cast<DType>(dtype), device_id};
}

/// A framework's own tensor class.
struct Tensor {
  std::vector<std::int64_t> shape;
};

using Stride = std::variant<std::int64_t, std::array<std::int64_t, 2>>;

/// The operators do just enough to show that their arguments arrived.
inline std::int64_t pool(std::int64_t rows, std::array<std::int64_t, 2> stride, bool ceil_mode) {
  return rows + stride[0] + 2 * stride[1] + (ceil_mode ? 100 : 0);
}

inline std::int64_t pool(std::int64_t rows, const Stride& stride, bool ceil_mode) {
  const auto* both = std::get_if<0>(&stride);
  return pool(rows, both != nullptr ? std::array{*both, *both} : std::get<1>(stride), ceil_mode);
}

inline std::int64_t ends(const std::vector<std::int64_t>& numbers) {
  return numbers.empty() ? 0 : numbers.front() + numbers.back();
}

}  // namespace peer
