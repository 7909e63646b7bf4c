// engines.hpp: the adapter for the standard random engines.
#pragma once

#include <concepts>
#include <cstdint>
#include <istream>
#include <utility>

#include "statekit/core/error.hpp"
#include "statekit/reflect/describe.hpp"
#include "statekit/reflect/std/engine_words.hpp"

namespace statekit {
namespace detail {

/// An engine's words, and its next output, which tells engines apart.
struct RandomEngine {
  EngineWords state;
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

}  // namespace detail

template <detail::StandardEngine T>
struct adapt<T> {
  static detail::RandomEngine get_state(T engine) {
    detail::RandomEngine stored{detail::engine_words(engine), engine()};
    if (stored.state.empty()) {
      throw EncodeError(
          ErrorDetails{.reason = "expected a random engine whose state is 64-bit numbers",
                       .hint = "specialise statekit::adapt for this one"});
    }
    return stored;
  }

  static T from_state(const detail::RandomEngine& stored) {
    T engine;  // NOLINT(cert-msc*,*-random-generator-seed): the state is replaced at once.
    if (detail::restore_engine(engine, stored.state) && T(engine)() == stored.next) return engine;
    throw ConversionError(ErrorDetails{
        .reason = detail::concat("expected the state of this random engine, found ",
                                 stored.state.size(), " numbers that do not restore it"),
        .hint = "was it saved by another type of engine?"});
  }
};

}  // namespace statekit
