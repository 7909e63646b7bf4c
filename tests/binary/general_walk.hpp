// general_walk.hpp: random objects of any type, and what the walks make of them with and without
// their shortcuts.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "binary/samples.hpp"
#include "statekit/runtime/visitors.hpp"
#include "support/catch.hpp"

namespace binary_test {

namespace detail = sk::detail;

struct GeneralWriter : detail::Writer {
  using Writer::Writer;
  void takes_object() = delete;
  void takes_leading() = delete;
};

struct GeneralReader : detail::Reader {
  using Reader::Reader;
  void takes_object() = delete;

  struct Elements : Reader::Elements {
    using Reader::Elements::Elements;
    void append_leading() = delete;
  };
};

/// The message, the levels entered and what a load is expected to charge; or the error.
template <class Writer, class T>
std::string written_by(const T& state, std::size_t max_depth = 256) {
  try {
    sk::Bytes buffer;
    detail::WalkContext context(detail::Activity::Encoding, max_depth);
    Writer writer(context, buffer);
    detail::emit(writer, state);
    writer.finish();
    return detail::concat(text_of(buffer), " ", context.end_measure(0), " ", writer.loaded_size());
  } catch (const sk::EncodeError& error) {
    return error.what();
  }
}

/// What was read, encoded again, the levels entered and the budget that is left; or the error.
template <class Reader, class T>
std::string read_by(std::string_view message, const sk::LoadOptions& options) {
  // The copy ends where the message does, so that AddressSanitizer sees any read past it.
  const std::vector<char> copy(message.begin(), message.end());
  try {
    const detail::Input input{std::as_bytes(std::span(copy))};
    Reader reader(input, options);
    const T state = reader.read_body([&] { return detail::make_whole<T>(reader); });
    return detail::concat(text_of(sk::encode(state)), " ", reader.context().end_measure(0), " ",
                          reader.context().allowance());
  } catch (const sk::DecodeError& error) {
    return error.what();
  }
}

inline bool is_message(std::string_view outcome) { return outcome.starts_with("\x89SK"); }

/// Requires that all ways of reading agree, and gives the outcome.
template <class T>
std::string read_alike(std::string_view message,
                       const sk::LoadOptions& options = {.limits = {.max_bytes = 1U << 26U}}) {
  const std::string general = read_by<GeneralReader, T>(message, options);
  const std::string fast = read_by<detail::Reader, T>(message, options);
  INFO(detail::quote(general, 200, true) << "\n" << detail::quote(fast, 200, true));
  REQUIRE((fast == general));
  std::string usual;
  try {
    usual = text_of(sk::encode(sk::decode<T>(message, options)));
  } catch (const sk::DecodeError& error) {
    usual = error.what();
  }
  REQUIRE((is_message(general) ? general.starts_with(usual) : general == usual));
  return general;
}

/// Requires that all ways of writing agree and are read back, and gives the message.
template <class T>
std::string written_alike(const T& state) {
  const std::string general = written_by<GeneralWriter>(state);
  REQUIRE((written_by<detail::Writer>(state) == general));
  std::string message = text_of(sk::encode(state));
  REQUIRE(general.starts_with(message));
  REQUIRE((encoded(sk::to_value(state)) == message));
  REQUIRE((encoded(decoded(message)) == message));
  REQUIRE(read_alike<T>(message).starts_with(message));
  return message;
}

/// The message with another body, and with lengths and a checksum that suit it.
inline std::string with_body(std::string_view message, std::string body) {
  return sealed({std::move(body), split(message).tables, {}, message[4]});
}

/// Gives the number of changed messages that could still be read.
template <class T>
std::size_t read_alike_when_damaged(std::string_view message, unsigned seed, std::size_t changes,
                                    std::size_t within = ~std::size_t{0}) {
  const std::string tags = unhex(
      "00 01 02 41 7f 80 81 a0 c0 c1 c6 c7 c8 c9 ca cb cd ce d0 d2 d4 d7 d8 d9 dc df e0 f4 ff");
  std::mt19937_64 random(seed);
  std::size_t read = 0;
  while (changes-- != 0) {
    std::string body = split(message).body;
    const std::size_t at = random() % std::min(within, body.size());
    const char tag = tags[random() % tags.size()];
    const std::size_t change = random() % 8;
    if (change == 0) body.resize(at);
    if (change == 1) body.insert(at, 1, tag);
    if (change == 2) body.erase(at, 1);
    if (change > 2) body[at] = change == 3 ? static_cast<char>(body[at] ^ 1 << random() % 8) : tag;
    INFO("change " << change << " at " << at);
    read += is_message(read_alike<T>(with_body(message, body))) ? 1U : 0U;
  }
  return read;
}

class RandomFiller {
 public:
  /// Containers have fewer than `longest` elements; with `is_uniform`, exactly so many, and then
  /// every optional is full.
  RandomFiller(unsigned seed, std::size_t longest, bool is_uniform = false)
      : random_(seed), longest_(longest), is_uniform_(is_uniform), unused_bits_(below(64)) {}

  template <class T>
  T make() {
    T made{};
    fill(made);
    return made;
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  std::int64_t number() {
    const std::size_t shift = is_uniform_ ? unused_bits_ : below(64);
    const auto bits = static_cast<std::int64_t>(random_()) >> shift;
    return shift % 3 == 0 || bits >= 0 ? bits : ~bits;
  }

  template <class T>
  void fill(T& out) {
    using enum detail::Category;
    if constexpr (detail::In<T, Bool>) {
      out = below(2) == 0;
    } else if constexpr (detail::In<T, Integer>) {
      out = static_cast<T>(number());
    } else if constexpr (detail::In<T, Float>) {
      out = static_cast<T>(number()) / (unused_bits_ % 2 == 0 ? 2 : 3);
    } else if constexpr (detail::In<T, Text>) {
      out.assign(below(20) == 0 ? 60 + below(200) : below(4), static_cast<char>('a' + below(26)));
      out += std::array{"", "é", "\xFF"}[below(40) / 19];
    } else if constexpr (detail::In<T, Enum>) {
      out = sk::enum_values<T>()[below(sk::enum_values<T>().size())];
    } else if constexpr (detail::In<T, Record>) {
      sk::for_each_field(out, [&](std::string_view /*name*/, auto& field) { fill(field); });
    } else if constexpr (detail::In<T, Optional>) {
      if (is_uniform_ || below(2) == 0) fill(out.emplace());
    } else if constexpr (detail::In<T, Variant>) {
      [&]<std::size_t... Index>(std::size_t chosen, std::index_sequence<Index...>) {
        ((chosen == Index ? fill(out.template emplace<Index>()) : void()), ...);
      }(below(std::variant_size_v<T>), std::make_index_sequence<std::variant_size_v<T>>());
    } else if constexpr (detail::In<T, Tuple>) {
      std::apply([&](auto&... part) { (fill(part), ...); }, out);
    } else if constexpr (detail::is_fixed_array<T>) {
      for (auto& element : out) fill(element);
    } else if constexpr (!detail::In<T, Nothing>) {
      for (std::size_t left = is_uniform_ ? longest_ : below(longest_); left != 0; --left) {
        if constexpr (detail::Keyed<T>) {
          out.insert(make<detail::element_t<T>>());
        } else {
          out.push_back(make<detail::element_t<T>>());
        }
      }
    }
  }

  std::mt19937_64 random_;
  std::size_t longest_;
  bool is_uniform_;
  std::size_t unused_bits_;
};

}  // namespace binary_test
