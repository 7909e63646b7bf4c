// float16.hpp: storage types for the floats that are narrower than `float`.
#pragma once

#include <cstdint>

#include "statekit/tensor/elements/small_float.hpp"

namespace statekit {

/// An element of `DType::Float16`. It is made from a double by rounding to nearest, ties to even,
/// and widens to `float` exactly. `bits()` and `from_bits(bits)` give and take its code. It has no
/// arithmetic of its own.
using float16 = detail::SmallFloat<std::uint16_t, 10, 15, detail::FloatCodes::Ieee>;
/// An element of `DType::BFloat16`, used as `float16` is.
using bfloat16 = detail::SmallFloat<std::uint16_t, 7, 127, detail::FloatCodes::Ieee>;
/// An element of `DType::Float8E4M3FN`, used as `float16` is.
using float8_e4m3fn = detail::SmallFloat<std::uint8_t, 3, 7, detail::FloatCodes::Finite>;
/// An element of `DType::Float8E5M2`, used as `float16` is.
using float8_e5m2 = detail::SmallFloat<std::uint8_t, 2, 15, detail::FloatCodes::Ieee>;
/// An element of `DType::Float8E4M3FNUZ`, used as `float16` is.
using float8_e4m3fnuz =
    detail::SmallFloat<std::uint8_t, 3, 8, detail::FloatCodes::FiniteUnsignedZero>;
/// An element of `DType::Float8E5M2FNUZ`, used as `float16` is.
using float8_e5m2fnuz =
    detail::SmallFloat<std::uint8_t, 2, 16, detail::FloatCodes::FiniteUnsignedZero>;
/// An element of `DType::Float8E8M0FNU`, used as `float16` is.
using float8_e8m0fnu = detail::SmallFloat<std::uint8_t, 0, 127, detail::FloatCodes::PowersOfTwo>;

}  // namespace statekit
