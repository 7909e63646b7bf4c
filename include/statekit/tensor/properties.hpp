// properties.hpp: what describes a tensor, apart from its data.
#pragma once

#include "statekit/tensor/device.hpp"
#include "statekit/tensor/dtype.hpp"
#include "statekit/tensor/shape.hpp"

namespace statekit {

struct TensorProperties {
  Shape shape{};
  Device device = Device::CPU;
  DType dtype = DType::Float32;
  int device_id = 0;

  friend bool operator==(const TensorProperties&, const TensorProperties&) = default;
};

}  // namespace statekit
