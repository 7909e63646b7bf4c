// float_modes.hpp: sets the CPU's arithmetic as a user's program may have.
#pragma once

#include <cfenv>

#include "statekit/core/base/float_mode.hpp"

namespace statekit::testing {

using detail::DefaultFloatMode;

/// While it lives, the CPU rounds another way and flushes subnormals.
class OddFloatMode {
 public:
  explicit OddFloatMode(int rounding) {
    std::fesetround(rounding);
#ifdef __x86_64__
    constexpr DefaultFloatMode::Mode flushing = 0x8040;  // FTZ and DAZ.
#else
    constexpr DefaultFloatMode::Mode flushing = 0x7080000;  // FZ, FZ16, DN and AHP.
#endif
    DefaultFloatMode::set_mode(DefaultFloatMode::mode() | flushing);
  }
  OddFloatMode(const OddFloatMode&) = delete;
  OddFloatMode& operator=(const OddFloatMode&) = delete;
  ~OddFloatMode() {
    std::fesetround(FE_TONEAREST);
    DefaultFloatMode::set_mode(DefaultFloatMode::usual);
  }
};

}  // namespace statekit::testing
