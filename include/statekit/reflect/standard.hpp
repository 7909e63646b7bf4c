// standard.hpp: adapters for the standard library's types, and for enums stored as numbers.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>

#include "statekit/core/error.hpp"
#include "statekit/reflect/describe.hpp"
#include "statekit/reflect/engines.hpp"  // IWYU pragma: export
#include "statekit/reflect/std/adapters.hpp"
#include "statekit/reflect/types/enum_tables.hpp"

namespace statekit {
namespace detail {

// These are known by their members, so that <filesystem> and <chrono> need not be included.
template <class T>
concept StandardPath = !requires { describe<T>::fields; } && requires(const T& path) {
  { path.native() } -> std::same_as<const std::string&>;
  { path.lexically_normal() } -> std::same_as<T>;
  T::generic_format;
};

template <class T>
concept StandardDuration = !requires { describe<T>::fields; } && requires(const T& duration) {
  { T::zero() } -> std::same_as<T>;
  { duration.count() } -> std::same_as<typename T::rep>;
  T::period::num / T::period::den;
};

/// `count` ticks of `period.first / period.second` seconds.
template <class Number>
struct Duration {
  Number count{};
  std::pair<std::int64_t, std::int64_t> period{1, 1};
};

template <class E>
concept NumberedEnum = std::is_enum_v<E> && requires { requires describe<E>::as_integer; };

template <NumberedEnum E>
struct BuiltInAdapter<E> {
  static std::underlying_type_t<E> get_state(E value) { return detail::number_of(value); }
  static E from_state(std::underlying_type_t<E> number) { return enum_from_number<E>(number); }
};

}  // namespace detail

template <detail::StandardPath T>
struct adapt<T> {
  static const std::string& get_state(const T& path) { return path.native(); }
  static T from_state(std::string text) { return {std::move(text)}; }
};

/// Reads another unit where the length comes out exactly.
template <detail::StandardDuration T>
struct adapt<T> {
  using Rep = typename T::rep;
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
