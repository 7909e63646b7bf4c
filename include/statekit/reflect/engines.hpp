// engines.hpp: the adapter for the standard random engines.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <locale>
#include <span>
#include <sstream>
#include <type_traits>
#include <utility>
#include <vector>

#include "statekit/core/error.hpp"
#include "statekit/reflect/describe.hpp"

namespace statekit {
namespace detail {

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

/// How many past words a Mersenne twister or a subtract-with-carry engine keeps; else 0.
template <class Engine>
constexpr std::size_t ring_size() {
  if constexpr (requires { Engine::xor_mask; }) {
    return Engine::state_size;
  } else if constexpr (requires { Engine::long_lag; }) {
    return Engine::long_lag;
  } else {
    return 0;
  }
}

/// Steps a Mersenne twister's words back by `count` outputs. Each word is the one `shift_size`
/// places into the window before it, xor a twist of that window's first two, which can be undone.
template <class Engine>
void untwist(std::span<std::uint64_t> words, std::size_t count) {
  constexpr std::uint64_t top = std::uint64_t{1} << (Engine::word_size - 1);
  constexpr std::uint64_t lower = (std::uint64_t{1} << Engine::mask_bits) - 1;
  std::vector<std::uint64_t> all(count);
  all.insert(all.end(), words.begin(), words.end());
  // The upper bits of word `at - 1` and the lower bits of word `at`.
  const auto joined = [&](std::size_t at) {
    const std::uint64_t twist = all[at + words.size() - 1] ^ all[at + Engine::shift_size - 1];
    return (twist & top) != 0 ? (twist ^ Engine::xor_mask) << 1U | 1U : twist << 1U;
  };
  for (std::size_t at = count; at > 0; --at) {
    all[at - 1] = joined(at) & ~lower;
    all[at - 1] |= joined(at - 1) & lower;
  }
  std::copy_n(all.begin(), words.size(), words.begin());
}

/// The standard streams an engine's words oldest first. libstdc++ streams them as it holds them,
/// and then its position among them. This turns the state in one form into the other.
template <class Engine>
void switch_stream_form(std::vector<std::uint64_t>& state, bool to_standard) {
  if constexpr (requires(Engine engine) { engine.base(); }) {
    switch_stream_form<std::remove_cvref_t<decltype(std::declval<Engine>().base())>>(state,
                                                                                     to_standard);
  } else if constexpr (constexpr std::size_t words = ring_size<Engine>(); words != 0) {
    constexpr bool has_carry = requires { Engine::long_lag; };
    constexpr std::size_t standard_size = has_carry ? words + 1 : words;
    if (state.size() < standard_size + (to_standard ? 1 : 0)) return;
    const auto position = state.begin() + standard_size;
    if (!to_standard) {
      state.insert(position, has_carry ? 0 : words);
    } else if (*position <= words) {
      if constexpr (has_carry) {
        std::rotate(state.begin(), state.begin() + static_cast<std::ptrdiff_t>(*position),
                    position - 1);
      } else {
        untwist<Engine>({state.data(), words}, words - *position);
      }
      state.erase(position);
    }
  }
}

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
  } else if constexpr (constexpr std::size_t words = ring_size<Engine>(); words != 0) {
    if (state.size() < words) return false;
    for (const std::uint64_t word : state.first(words)) {
      if (word > Engine::max()) return false;
    }
    return !requires { Engine::long_lag; } || state.size() != words + 2 || state.back() < words;
  } else if constexpr (requires { Engine::modulus; }) {
    return state.size() == 1 && state[0] >= Engine::min() && state[0] <= Engine::max();
  } else {
    return true;
  }
}

}  // namespace detail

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
    T engine;  // NOLINT(cert-msc*,*-random-generator-seed): the state is replaced at once.
    std::vector<std::uint64_t> state = stored.state;
    const std::size_t own_size = get_state(engine).state.size();
    if (state.size() == own_size + 1 || state.size() + 1 == own_size) {
      detail::switch_stream_form<T>(state, state.size() > own_size);
    }
    std::stringstream stream;
    stream.imbue(std::locale::classic());
    for (const std::uint64_t word : state) stream << word << ' ';
    if (detail::is_safe_state<T>(state) && stream >> engine) {
      const detail::RandomEngine restored = get_state(engine);
      if (restored.state == state && restored.next == stored.next) return engine;
    }
    throw ConversionError(ErrorDetails{
        .reason = detail::concat("expected the state of this random engine, found ",
                                 stored.state.size(), " numbers that do not restore it"),
        .hint = "was it saved by another type of engine?"});
  }
};

}  // namespace statekit
