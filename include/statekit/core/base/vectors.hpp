// vectors.hpp: what the vector kernels are written with.
//
// They use the compiler's vector types, and assembly for the few instructions that those cannot
// spell, since <immintrin.h> would add a second to the compilation of every file.
//
// A kernel for several widths is a template with no target of its own, which is inlined into a
// function that has one. It takes and gives vectors only by reference, because the two would pass
// them by value in different ways.
#pragma once

#include <cstddef>
#include <cstring>

#include "statekit/core/base/cpu.hpp"
#include "statekit/core/inlining.hpp"

// A function so marked needs `cpu::Vectors`, or `cpu::WideVectors`.
#ifdef __x86_64__
#define STATEKIT_VECTORS gnu::target("avx2,f16c"), gnu::flatten
#define STATEKIT_WIDE_VECTORS \
  gnu::target("avx2,f16c,avx512f,avx512dq,avx512bw,avx512vl"), gnu::flatten
#else
#define STATEKIT_VECTORS gnu::flatten
#endif

namespace statekit::detail {

/// The bytes in a register of `cpu::Vectors`.
#ifdef __x86_64__
inline constexpr std::size_t vector_size = 32;
#else
inline constexpr std::size_t vector_size = 16;
#endif

template <class Lane, std::size_t Size>
struct VectorOf {
  // NOLINTNEXTLINE(modernize-use-using): nvcc drops the attribute from an alias.
  typedef Lane Type __attribute__((vector_size(Size)));
};

/// `Size` bytes, as numbers of the type `Lane`.
template <class Lane, std::size_t Size = vector_size>
using Vector = typename VectorOf<Lane, Size>::Type;

template <class Lanes>
STATEKIT_INLINE void load_vector(Lanes& lanes, const void* from) noexcept {
  std::memcpy(&lanes, from, sizeof(Lanes));
}

template <class Lanes>
STATEKIT_INLINE void store_vector(void* to, const Lanes& lanes) noexcept {
  std::memcpy(to, &lanes, sizeof(Lanes));
}

}  // namespace statekit::detail
