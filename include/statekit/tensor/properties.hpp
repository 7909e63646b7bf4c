// properties.hpp: what describes a tensor, apart from its data.
#pragma once

#include "statekit/tensor/device.hpp"
#include "statekit/tensor/dtype.hpp"
#include "statekit/tensor/shape.hpp"

namespace statekit {

/// What describes a tensor, apart from its data.
struct TensorProperties {
  Shape shape{};                 ///< The dimensions.
  Device device = Device::CPU;   ///< Where the memory lives.
  DType dtype = DType::Float32;  ///< The type of the elements.
  int device_id = 0;             ///< Which device of its kind.

  /// Compares all four members.
  friend bool operator==(const TensorProperties&, const TensorProperties&) = default;
};

}  // namespace statekit
