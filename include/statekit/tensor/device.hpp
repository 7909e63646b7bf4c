// device.hpp: where a tensor's memory lives.
#pragma once

#include <cstdint>

namespace statekit {

/// Where a tensor's memory lives.
enum class Device : std::uint8_t {
  CPU,  ///< The host's memory.
  GPU   ///< Any memory that the host cannot read directly.
};

/// Another name for `Device`.
using device_t = Device;

}  // namespace statekit
