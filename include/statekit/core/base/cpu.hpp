// cpu.hpp: which optional instructions this CPU has.
//
// Only functions that are marked with a target use them, and only after asking here. So a program
// needs no -march flag, and runs on any CPU.
#pragma once

#include <atomic>

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace statekit::detail::cpu {

enum Feature : unsigned {
  Baseline = 1U << 0U,       ///< Every CPU has it, so no set of features is 0.
  Crc = 1U << 1U,            ///< SSE4.2, or Arm's CRC32.
  Carryless = 1U << 2U,      ///< PCLMULQDQ.
  Vectors = 1U << 3U,        ///< AVX2 and F16C, or NEON.
  WideVectors = 1U << 4U,    ///< AVX-512 F, DQ, BW and VL.
  WideCarryless = 1U << 5U,  ///< VPCLMULQDQ.
  WideShuffles = 1U << 6U,   ///< AVX-512 VBMI.
};

#ifdef __x86_64__

inline unsigned detect() noexcept {
  struct Registers {
    unsigned a, b, c, d;
  };
  const auto cpuid = [](unsigned leaf) {
    Registers out{};
    __asm__("cpuid" : "=a"(out.a), "=b"(out.b), "=c"(out.c), "=d"(out.d) : "a"(leaf), "c"(0U));
    return out;
  };
  const auto all = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned found = Baseline;
  const unsigned basic = cpuid(1).c;
  if (all(basic, 1U << 20U)) found |= Crc;
  if (all(basic, 1U << 1U)) found |= Carryless;
  constexpr unsigned xgetbv_avx_f16c = 7U << 27U;
  if (!all(basic, xgetbv_avx_f16c) || cpuid(0).a < 7) return found;

  // The system must also save the registers when it switches threads.
  unsigned saved = 0;
  __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0U) : "edx");
  const Registers extended = cpuid(7);
  if (!all(saved, 0x06) || !all(extended.b, 1U << 5U)) return found;
  found |= Vectors;
  if (all(extended.c, 1U << 10U)) found |= WideCarryless;
  if (!all(saved, 0xE0) || !all(extended.b, 3U << 16U | 3U << 30U)) return found;
  found |= WideVectors;
  if (all(extended.c, 1U << 1U)) found |= WideShuffles;
  return found;
}

#elif defined(__aarch64__)

inline unsigned detect() noexcept {
  unsigned found = Baseline | Vectors;
#ifdef __ARM_FEATURE_CRC32
  found |= Crc;
#elif defined(__linux__)
  if ((::getauxval(AT_HWCAP) & HWCAP_CRC32) != 0) found |= Crc;
#endif
  return found;
}

#else

inline unsigned detect() noexcept { return Baseline; }

#endif

/// 0 until the first question. A test stores fewer than the CPU has, to reach the other kernels.
inline std::atomic<unsigned> features_in_use{0};

[[gnu::cold, gnu::noinline]] inline unsigned use_all_features() noexcept {
  const unsigned found = detect();
  features_in_use.store(found, std::memory_order_relaxed);
  return found;
}

/// Whether the CPU has all of `features`.
inline bool has(unsigned features) noexcept {
  const unsigned known = features_in_use.load(std::memory_order_relaxed);
  if ((known & features) == features) [[likely]] {
    return true;
  }
  return known == 0 && (use_all_features() & features) == features;
}

}  // namespace statekit::detail::cpu
