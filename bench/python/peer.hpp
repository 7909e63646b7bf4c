// peer.hpp: TensorProperties as someone without statekit would write it.
#pragma once

#include <cstdint>
#include <tuple>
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

}  // namespace peer
