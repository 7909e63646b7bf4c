// float16.hpp: storage types for the floats that are narrower than `float`.
#pragma once

#include <cstdint>

#include "statekit/tensor/elements/small_float.hpp"

namespace statekit {

// Each is made from a double by rounding to nearest, ties to even, and widens to `float` exactly.
// `bits()` and `from_bits(bits)` give its code. It has no arithmetic of its own.
using float16 = detail::SmallFloat<std::uint16_t, 10, 15, detail::FloatCodes::Ieee>;
using bfloat16 = detail::SmallFloat<std::uint16_t, 7, 127, detail::FloatCodes::Ieee>;
using float8_e4m3fn = detail::SmallFloat<std::uint8_t, 3, 7, detail::FloatCodes::Finite>;
using float8_e5m2 = detail::SmallFloat<std::uint8_t, 2, 15, detail::FloatCodes::Ieee>;
using float8_e4m3fnuz =
    detail::SmallFloat<std::uint8_t, 3, 8, detail::FloatCodes::FiniteUnsignedZero>;
using float8_e5m2fnuz =
    detail::SmallFloat<std::uint8_t, 2, 16, detail::FloatCodes::FiniteUnsignedZero>;
using float8_e8m0fnu = detail::SmallFloat<std::uint8_t, 0, 127, detail::FloatCodes::PowersOfTwo>;

}  // namespace statekit
