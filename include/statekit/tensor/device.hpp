// device.hpp: where a tensor's memory lives.
#pragma once

#include <cstdint>

namespace statekit {

/// `GPU` stands for any memory that the host cannot read directly.
enum class Device : std::uint8_t { CPU, GPU };

using device_t = Device;

}  // namespace statekit
