// standard.hpp: adapters for the standard library's paths and durations.
#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <ratio>
#include <string>
#include <type_traits>
#include <utility>

#include "statekit/core/error.hpp"
#include "statekit/reflect/describe.hpp"
#include "statekit/reflect/engines.hpp"  // IWYU pragma: export

namespace statekit {
namespace detail {

/// `count` ticks of `period.first / period.second` seconds.
template <class Number>
struct Duration {
  Number count{};
  std::pair<std::int64_t, std::int64_t> period{1, 1};
};

}  // namespace detail

template <>
struct adapt<std::filesystem::path> {
  static const std::string& get_state(const std::filesystem::path& path) { return path.native(); }
  static std::filesystem::path from_state(std::string text) { return {std::move(text)}; }
};

/// Reads another unit where the length comes out exactly.
template <class Rep, class Period>
struct adapt<std::chrono::duration<Rep, Period>> {
  using T = std::chrono::duration<Rep, Period>;
  using Number =
      std::conditional_t<std::is_floating_point_v<Rep>, Rep,
                         std::conditional_t<std::is_signed_v<Rep>, std::int64_t, std::uint64_t>>;
  using State = detail::Duration<Number>;

  static State get_state(const T& duration) {
    return {duration.count(), {T::period::num, T::period::den}};
  }

  static T from_state(const State& state) {
    __extension__ using Wide = __int128;
    const auto [seconds, ticks] = state.period;
    const Wide times = Wide{seconds} * T::period::den;
    const Wide over = Wide{ticks} * T::period::num;
    if (seconds > 0 && ticks > 0) {
      if constexpr (std::is_floating_point_v<Rep>) {
        if (times == over) return T(state.count);
        const auto count = static_cast<Rep>(static_cast<double>(state.count) *
                                            static_cast<double>(times) / static_cast<double>(over));
        if (__builtin_isinf(count) == __builtin_isinf(state.count)) return T(count);
      } else if (Wide product = 0; !__builtin_mul_overflow(state.count, times, &product) &&
                                   product % over == 0 &&
                                   product / over >= std::numeric_limits<Rep>::min() &&
                                   product / over <= std::numeric_limits<Rep>::max()) {
        return T(static_cast<Rep>(product / over));
      }
    }
    throw ConversionError(detail::concat("expected a duration that fits ticks of ", T::period::num,
                                         "/", T::period::den, " s exactly, found ", state.count,
                                         " ticks of ", seconds, "/", ticks, " s"));
  }
};

}  // namespace statekit
