// standard.hpp: adapters for paths, durations and random engines.
#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <locale>
#include <ratio>
#include <span>
#include <sstream>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "statekit/core/error.hpp"
#include "statekit/reflect/describe.hpp"

namespace statekit {
namespace detail {

/// `count` ticks of `period.first / period.second` seconds.
template <class Number>
struct Duration {
  Number count{};
  std::pair<std::int64_t, std::int64_t> period{1, 1};
};

template <class T>
concept StandardDuration =
    std::is_same_v<T, std::chrono::duration<typename T::rep, typename T::period>>;

/// The numbers that the engine streams, and its next output, which tells engines apart.
struct RandomEngine {
  std::vector<std::uint64_t> state;
  std::uint64_t next = 0;
};

/// Known by its members, so that <random> need not be included.
template <class T>
concept StandardEngine =
    !requires { describe<T>::fields; } && requires(T engine, std::iostream& stream) {
      requires std::unsigned_integral<typename T::result_type>;
      engine.discard(1);
      engine() + T::min() + T::max();
      stream << std::as_const(engine);
      stream >> engine;
    };

/// The standard library indexes tables with parts of a streamed state, and does not check them.
template <class Engine>
bool is_safe_state(std::span<const std::uint64_t> state) {
  if constexpr (requires { Engine::table_size; }) {
    if (state.size() <= Engine::table_size) return false;
    for (const std::uint64_t entry : state.last(Engine::table_size + 1)) {
      if (entry < Engine::min() || entry > Engine::max()) return false;
    }
  }
  if constexpr (requires(Engine engine) { engine.base(); }) {
    using Base = std::remove_cvref_t<decltype(std::declval<Engine>().base())>;
    std::size_t own = 0;
    if constexpr (requires { Engine::table_size; }) own = Engine::table_size + 1;
    if constexpr (requires { Engine::block_size; }) own = 1;
    return state.size() >= own && is_safe_state<Base>(state.first(state.size() - own));
  } else if constexpr (requires { Engine::long_lag; }) {
    return state.size() != Engine::long_lag + 2 || state.back() < Engine::long_lag;
  } else if constexpr (requires { Engine::modulus; }) {
    return state.size() == 1 && state[0] >= Engine::min() && state[0] <= Engine::max();
  } else {
    return true;
  }
}

}  // namespace detail

template <>
struct adapt<std::filesystem::path> {
  static const std::string& get_state(const std::filesystem::path& path) { return path.native(); }
  static std::filesystem::path from_state(std::string text) { return {std::move(text)}; }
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

template <detail::StandardEngine T>
struct adapt<T> {
  static detail::RandomEngine get_state(T engine) {
    std::stringstream stream;
    stream.imbue(std::locale::classic());
    stream << engine;
    detail::RandomEngine stored{{}, engine()};
    for (std::uint64_t word = 0; stream >> word;) stored.state.push_back(word);
    if (!stream.eof()) {
      throw EncodeError(
          ErrorDetails{.reason = "expected a random engine whose state is 64-bit numbers",
                       .hint = "specialise statekit::adapt for this one"});
    }
    return stored;
  }

  static T from_state(const detail::RandomEngine& stored) {
    std::stringstream stream;
    stream.imbue(std::locale::classic());
    for (const std::uint64_t word : stored.state) stream << word << ' ';
    T engine;  // NOLINT(cert-msc*,*-random-generator-seed): the state is replaced at once.
    if (detail::is_safe_state<T>(stored.state) && stream >> engine) {
      const detail::RandomEngine restored = get_state(engine);
      if (restored.state == stored.state && restored.next == stored.next) return engine;
    }
    throw ConversionError(ErrorDetails{
        .reason = detail::concat("expected the state of this random engine, found ",
                                 stored.state.size(), " numbers that do not restore it"),
        .hint = "was it saved by another type of engine, or with another standard library?"});
  }
};

}  // namespace statekit
