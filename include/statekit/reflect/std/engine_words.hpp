// engine_words.hpp: a random engine's state as numbers, the same under every standard library.
//
// Twisters and subtract-with-carry engines keep a ring of words, and a position in it. libstdc++
// streams the ring as it holds it, then the position, and its `==` compares both. That is the form
// stored here. libc++ streams the words oldest first and no position, so its form is converted.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <sstream>
#include <type_traits>
#include <utility>
#include <vector>

namespace statekit::detail {

using EngineWords = std::vector<std::uint64_t>;

/// Empty if the engine streams anything but 64-bit numbers.
template <class Engine>
EngineWords streamed_words(const Engine& engine) {
  std::stringstream stream;
  stream.imbue(std::locale::classic());
  stream << engine;
  EngineWords words;
  for (std::uint64_t word = 0; stream >> word;) words.push_back(word);
  return stream.eof() ? words : EngineWords{};
}

/// Whether the engine took exactly these words.
template <class Engine>
bool stream_words_into(Engine& engine, const EngineWords& words) {
  std::stringstream stream;
  stream.imbue(std::locale::classic());
  for (const std::uint64_t word : words) stream << word << ' ';
  return stream >> engine && streamed_words(engine) == words;
}

template <class Engine>
using BaseEngine = std::remove_cvref_t<decltype(std::declval<Engine>().base())>;

/// The engine under all adaptors. Its words are streamed first.
template <class Engine>
auto& innermost_engine(Engine& engine) {
  if constexpr (requires { engine.base(); }) {
    return innermost_engine(const_cast<BaseEngine<Engine>&>(engine.base()));
  } else {
    return engine;
  }
}

template <class Engine>
concept Twister = requires { Engine::xor_mask + Engine::state_size; };

template <class Engine>
concept RingEngine = Twister<Engine> || requires { Engine::long_lag; };

/// Steps a twister's words back by `count` outputs. Each word is the one `shift_size` places into
/// the window before it, xor a twist of that window's first two, which can be undone.
template <Twister Engine>
void untwist(std::span<std::uint64_t> words, std::size_t count) {
  constexpr std::uint64_t top = std::uint64_t{1} << (Engine::word_size - 1);
  constexpr std::uint64_t lower = (std::uint64_t{1} << Engine::mask_bits) - 1;
  EngineWords all(count);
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

template <RingEngine Engine>
struct EngineRing {
  static constexpr std::size_t size = [] {
    if constexpr (Twister<Engine>) {
      return Engine::state_size;
    } else {
      return Engine::long_lag;
    }
  }();
  /// The position comes after the ring and any carry.
  static constexpr std::size_t position_index = Twister<Engine> ? size : size + 1;

  static bool streams_position() { return streamed_words(Engine()).size() > position_index; }

  /// From the streamed form without a position, to the stored one.
  static void add_position(EngineWords& words, Engine engine) {
    std::size_t position = ends_in_position() ? last_member(engine) : 0;
    if constexpr (Twister<Engine>) {
      // The stored ring is a whole block, of which the words from the position on are yet to come.
      if (position == 0) position = size;
      engine.discard(size - position);
      std::ranges::copy(streamed_words(engine), words.begin());
    } else {
      rotate(words, size - position);
    }
    words.insert(words.begin() + position_index, position);
  }

  /// Restores `outer`, whose innermost engine streams no position, from the stored form.
  template <class Outer>
  static bool restore(Outer& outer, EngineWords words) {
    const std::size_t position = words[position_index];
    words.erase(words.begin() + position_index);
    if constexpr (Twister<Engine>) {
      untwist<Engine>(std::span(words).first(size), size - position);
    } else {
      rotate(words, position);
    }
    // The position does not change the outputs. It is kept so that saving gives the same bytes.
    const std::size_t kept = ends_in_position() ? position % size : 0;
    rotate(words, size - kept);
    if (!stream_words_into(outer, words)) return false;
    if (kept != 0) std::memcpy(last_member_of(innermost_engine(outer)), &kept, sizeof kept);
    return true;
  }

 private:
  static void rotate(EngineWords& words, std::size_t first) {
    std::rotate(words.data(), words.data() + first, words.data() + size);
  }

  static std::byte* last_member_of(Engine& engine) {
    return reinterpret_cast<std::byte*>(&engine) + sizeof engine - sizeof(std::size_t);
  }

  static std::size_t last_member(Engine engine) {
    std::size_t member = 0;
    std::memcpy(&member, last_member_of(engine), sizeof member);
    return member;
  }

  /// libc++ has no accessor for the position, but its ABI makes that the last member.
  static bool ends_in_position() {
    Engine drawn;  // NOLINT(cert-msc*,*-random-generator-seed): only its layout matters.
    drawn();
    return std::is_trivially_copyable_v<Engine> && last_member(Engine()) == 0 &&
           last_member(drawn) == 1;
  }
};

/// Standard libraries index tables and count loops with parts of a streamed state, unchecked.
template <class Engine>
bool are_safe_words(std::span<const std::uint64_t> words) {
  const auto are_outputs = [](std::span<const std::uint64_t> part) {
    return std::ranges::min(part) >= Engine::min() && std::ranges::max(part) <= Engine::max();
  };
  if constexpr (requires { Engine::table_size; }) {
    constexpr std::size_t own = Engine::table_size + 1;
    return words.size() > own && are_outputs(words.last(own)) &&
           are_safe_words<BaseEngine<Engine>>(words.first(words.size() - own));
  } else if constexpr (requires { Engine::used_block; }) {
    return !words.empty() && words.back() <= Engine::used_block &&
           are_safe_words<BaseEngine<Engine>>(words.first(words.size() - 1));
  } else if constexpr (requires(Engine engine) { engine.base(); }) {
    return are_safe_words<BaseEngine<Engine>>(words);
  } else if constexpr (RingEngine<Engine>) {
    using Ring = EngineRing<Engine>;
    if (words.size() != Ring::position_index + 1) return false;
    if (!are_outputs(words.first(Ring::size))) return false;
    if constexpr (Twister<Engine>) return words.back() <= Ring::size;
    return words[Ring::size] <= 1 && words.back() < Ring::size;
  } else if constexpr (requires { Engine::modulus; }) {
    return words.size() == 1 && are_outputs(words);
  } else if constexpr (requires { Engine::word_count + Engine::round_count; }) {  // Philox.
    return !words.empty() && words.back() < Engine::word_count;
  } else {
    return true;
  }
}

/// Empty if the engine's state is not 64-bit numbers.
template <class Engine>
EngineWords engine_words(Engine engine) {
  EngineWords words = streamed_words(engine);
  using Inner = std::remove_reference_t<decltype(innermost_engine(engine))>;
  if constexpr (RingEngine<Inner>) {
    using Ring = EngineRing<Inner>;
    if (!words.empty() && !Ring::streams_position()) {
      Ring::add_position(words, innermost_engine(engine));
    }
  }
  return words;
}

/// False, with the engine in some valid state, if the words are not of such an engine.
template <class Engine>
bool restore_engine(Engine& engine, const EngineWords& words) {
  if (!are_safe_words<Engine>(words)) return false;
  using Inner = std::remove_reference_t<decltype(innermost_engine(engine))>;
  if constexpr (RingEngine<Inner>) {
    if (!EngineRing<Inner>::streams_position()) return EngineRing<Inner>::restore(engine, words);
  }
  return stream_words_into(engine, words);
}

}  // namespace statekit::detail
