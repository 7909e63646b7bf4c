// float_mode.hpp: arithmetic that does not depend on how the program has set its CPU.
#pragma once

#include <cstdint>

namespace statekit::detail {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps on nothing. That holds
/// for numbers that are loaded from memory and stored to it meanwhile.
class DefaultFloatMode {
 public:
  DefaultFloatMode() noexcept : found_(mode()) {
    if ((found_ & ~flags) != usual) set_mode(usual);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() {
    if ((found_ & ~flags) != usual) set_mode(found_);
  }

#ifdef __x86_64__
  /// MXCSR.
  using Mode = std::uint32_t;
  static constexpr Mode usual = 0x1F80;
  static constexpr Mode flags = 0x3F;

  static Mode mode() noexcept {
    Mode bits = 0;
    __asm__ volatile("stmxcsr %0" : "=m"(bits));
    return bits;
  }
  static void set_mode(Mode bits) noexcept {
    __asm__ volatile("ldmxcsr %0" : : "m"(bits) : "memory");
  }
#else
  /// Arm's FPCR. Other CPUs are left as they are.
  using Mode = std::uint64_t;
  static constexpr Mode usual = 0;
  static constexpr Mode flags = 0;

  static Mode mode() noexcept {
    Mode bits = 0;
#ifdef __aarch64__
    __asm__ volatile("mrs %0, fpcr" : "=r"(bits));
#endif
    return bits;
  }
  static void set_mode([[maybe_unused]] Mode bits) noexcept {
#ifdef __aarch64__
    __asm__ volatile("msr fpcr, %0" : : "r"(bits) : "memory");
#endif
  }
#endif

 private:
  Mode found_;
};

}  // namespace statekit::detail
