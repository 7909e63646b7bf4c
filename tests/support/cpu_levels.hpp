// cpu_levels.hpp: runs a test with each of the kernels that this CPU can run.
#pragma once

#include "statekit/core/base/cpu.hpp"
#include "support/catch.hpp"

namespace statekit::testing {

/// While it lives, the library uses only those of the CPU's features that are in `allowed`.
class CpuLimit {
 public:
  explicit CpuLimit(unsigned allowed) { detail::cpu::features_in_use = all() & allowed; }
  CpuLimit(const CpuLimit&) = delete;
  CpuLimit& operator=(const CpuLimit&) = delete;
  ~CpuLimit() { detail::cpu::features_in_use = all(); }

  static unsigned all() {
    static const unsigned features = detail::cpu::detect();
    return features;
  }
};

/// Calls `check` with no optional instructions, and again as each that the CPU has is added.
template <class Check>
void at_each_cpu_level(const Check& check) {
  using namespace detail::cpu;
  unsigned features = 0;
  for (const Feature added :
       {Baseline, Crc, Carryless, Vectors, WideCarryless, WideVectors, WideShuffles}) {
    if ((CpuLimit::all() & added) == 0) continue;
    features |= added;
    CAPTURE(features);
    const CpuLimit limit(features);
    check();
  }
}

}  // namespace statekit::testing
