// text.hpp: UTF-8 checks, and the pieces that messages are built from.
#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

#include "statekit/core/bytes.hpp"

namespace statekit::detail {

/// The length of the well-formed UTF-8 sequence that starts the non-empty `text`, or 0.
constexpr std::size_t utf8_sequence_length(std::string_view text) {
  const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(text[index]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  const std::size_t length = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  // The second byte's range rules out overlong forms, surrogates and code points past U+10FFFF.
  unsigned low = 0x80;
  unsigned high = 0xBF;
  if (lead == 0xE0) low = 0xA0;
  if (lead == 0xF0) low = 0x90;
  if (lead == 0xED) high = 0x9F;
  if (lead == 0xF4) high = 0x8F;
  if (byte(1) < low || byte(1) > high) return 0;
  for (std::size_t index = 2; index < length; ++index) {
    if ((byte(index) & 0xC0U) != 0x80) return 0;
  }
  return length;
}

inline constexpr std::uint64_t high_bits = 0x8080808080808080;

// nvcc drops this attribute from an alias.
typedef std::uint64_t WordPair __attribute__((vector_size(16)));  // NOLINT(*-use-using)

inline bool is_ascii(std::string_view text) {
  std::uint64_t seen = 0;
  if (text.size() < 8) {
    for (const char character : text) seen |= static_cast<unsigned char>(character);
  } else if (text.size() < 16) {
    seen = load_raw<std::uint64_t>(text.data()) |
           load_raw<std::uint64_t>(text.data() + text.size() - 8);
  } else {
    auto both = load_raw<WordPair>(text.data() + text.size() - 16);
    for (std::size_t at = 0; at + 16 < text.size(); at += 16) {
      both |= load_raw<WordPair>(text.data() + at);
    }
    seen = both[0] | both[1];
  }
  return (seen & high_bits) == 0;
}

/// Copies up to 64 bytes as a few overlapping blocks, with no loop. True if they are ASCII.
[[gnu::always_inline]] inline bool copy_short(char* to, std::string_view text) {
  const char* from = text.data();
  const std::size_t size = text.size();
  const auto copy = [&]<class Block>(Block /*type*/, std::size_t at) {
    const auto block = load_raw<Block>(from + at);
    store_raw(to + at, block);
    return block;
  };
  std::uint64_t seen = 0;
  if (size >= 16) {
    WordPair both = copy(WordPair{}, 0) | copy(WordPair{}, size - 16);
    if (size > 32) both |= copy(WordPair{}, 16) | copy(WordPair{}, size - 32);
    seen = both[0] | both[1];
  } else if (size >= 8) {
    seen = copy(std::uint64_t{}, 0) | copy(std::uint64_t{}, size - 8);
  } else if (size >= 4) {
    seen = copy(std::uint32_t{}, 0) | copy(std::uint32_t{}, size - 4);
  } else if (size != 0) {
    for (const std::size_t at : {std::size_t{0}, size / 2, size - 1})
      seen |= copy(std::uint8_t{}, at);
  }
  return (seen & high_bits) == 0;
}

/// `==` for names, which are too short to be worth a call of memcmp.
[[gnu::always_inline]] constexpr bool same_text(std::string_view left, std::string_view right) {
  const std::size_t size = left.size();
  if (size != right.size()) return false;
  if (std::is_constant_evaluated()) return left == right;
  const auto differs = [&]<class Block>(Block /*type*/, std::size_t at) {
    return load_raw<Block>(left.data() + at) != load_raw<Block>(right.data() + at);
  };
  if (size >= 8) {
    for (std::size_t at = 0; at + 8 < size; at += 8) {
      if (differs(std::uint64_t{}, at)) return false;
    }
    return !differs(std::uint64_t{}, size - 8);
  }
  if (size >= 4) return !differs(std::uint32_t{}, 0) && !differs(std::uint32_t{}, size - 4);
  return size == 0 ||
         !(differs(char{}, 0) || differs(char{}, size / 2) || differs(char{}, size - 1));
}

bool is_multibyte_utf8(std::string_view text);

inline bool is_utf8(std::string_view text) { return is_ascii(text) || is_multibyte_utf8(text); }

/// One argument of `concat`: text, or a number in its shortest form. Only `append_to` formats, so
/// that the many places which word an error compile quickly.
class Piece {
 public:
  // NOLINTBEGIN(*-explicit-constructor): the conversions are the purpose of this class.
  Piece(std::string_view text) : text_(text.data()), bits_(text.size()), form_(Form::Text) {}
  Piece(const char* text) : Piece(std::string_view(text)) {}
  Piece(const std::string& text) : Piece(std::string_view(text)) {}
  Piece(float number) : bits_(std::bit_cast<std::uint32_t>(number)), form_(Form::Float) {}
  Piece(double number) : bits_(std::bit_cast<std::uint64_t>(number)), form_(Form::Double) {}
  template <std::integral Number>
  Piece(Number number)
      : bits_(static_cast<std::uint64_t>(+number)),
        form_(std::is_signed_v<Number> ? Form::Signed : Form::Unsigned) {
    static_assert(sizeof number <= 8 && !std::same_as<Number, char> && !std::same_as<Number, bool>);
  }
  // NOLINTEND(*-explicit-constructor)

  void append_to(std::string& text) const;

 private:
  enum class Form : std::uint8_t { Text, Unsigned, Signed, Float, Double };

  const char* text_ = nullptr;
  std::uint64_t bits_;  ///< The number, or the text's size.
  Form form_;
};

std::string join_pieces(std::initializer_list<Piece> pieces);

template <class... Parts>
std::string concat(const Parts&... parts) {
  return join_pieces({Piece(parts)...});
}

/// Text from a file made safe to show: control characters and bad UTF-8 become escapes, and what
/// is past `limit` bytes becomes "...". With `binary`, so does every byte that is not ASCII.
std::string printable(std::string_view text, std::size_t limit = 200, bool binary = false);

/// `printable` text in single quotes.
std::string quote(std::string_view text, std::size_t limit = 200, bool binary = false);

/// 1234567 as `1,234,567`.
[[gnu::cold]] std::string with_commas(std::uint64_t number);

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/core/base/text.ipp"
#endif
