// tokens.hpp: JSON text cut into tokens, unchecked: enough to tell a file, and a place in it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "statekit/formats/common/signatures.hpp"
#include "statekit/formats/pickle/literals.hpp"

namespace statekit::formats::detail::json {

/// Text in UTF-16, which starts with its byte-order mark, as UTF-8. A lone surrogate stays one, and
/// half a unit at the end becomes a byte that UTF-8 lacks, for the parser to refuse.
inline std::string from_utf16(std::string_view wide) {
  const std::size_t high_at = wide[0] == '\xFE' ? 0 : 1;
  const auto unit = [&](std::size_t at) -> std::uint32_t {
    if (at + 2 > wide.size()) return 0;
    return static_cast<unsigned char>(wide[at + high_at]) * 256U +
           static_cast<unsigned char>(wide[at + 1 - high_at]);
  };
  std::string text;
  for (std::size_t at = 2; at + 2 <= wide.size(); at += 2) {
    std::uint32_t code = unit(at);
    if (code >> 10U == 0x36 && unit(at + 2) >> 10U == 0x37) {
      at += 2;
      code = 0x10000 + ((code & 0x3FFU) << 10U) + (unit(at) & 0x3FFU);
    }
    pickle::append_utf8(text, code);
  }
  if (wide.size() % 2 != 0) text += '\xFF';
  return text;
}

/// `input` as UTF-8 with no byte-order mark. The result may view `converted`.
inline std::string_view plain_text(std::string_view input, std::string& converted) {
  if (has_utf16_mark(bytes_of(input))) input = converted = from_utf16(input);
  while (input.starts_with("\xEF\xBB\xBF")) input.remove_prefix(3);
  return input;
}

class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) {}

  /// A string with its quotes, a mark such as `[`, or a word up to the next of those or a space.
  /// At the end it is empty.
  std::string_view next() {
    while (!rest_.empty() && is_space(rest_[0])) rest_.remove_prefix(1);
    std::size_t size = 1;
    if (rest_.starts_with('"')) {
      while (size < rest_.size() && rest_[size] != '"') size += rest_[size] == '\\' ? 2U : 1U;
      ++size;
    } else if (!rest_.empty() && !is_mark(rest_[0])) {
      while (size < rest_.size() && !is_mark(rest_[size]) && !is_space(rest_[size])) ++size;
    }
    const std::string_view token = rest_.substr(0, size);
    rest_.remove_prefix(token.size());
    return token;
  }

 private:
  static bool is_space(char each) {
    return each == ' ' || each == '\n' || each == '\r' || each == '\t';
  }

  static bool is_mark(char each) {
    return each == ',' || each == ':' || each == '"' || each == '[' || each == ']' || each == '{' ||
           each == '}';
  }

  std::string_view rest_;
};

/// Python's words for the floats that JSON lacks.
inline bool is_float_word(std::string_view token) {
  return token == "NaN" || token == "Infinity" || token == "-Infinity";
}

inline bool starts_container(std::span<const std::byte> bytes) {
  std::string converted;
  const std::string_view first = Tokens(plain_text(chars_of(bytes), converted)).next();
  return first == "{" || first == "[";
}

/// Whether the file starts as any JSON value does, or with a comment, which the parser will name.
inline bool may_start_text(std::span<const std::byte> bytes) {
  std::string converted;
  const std::string_view first = Tokens(plain_text(chars_of(bytes), converted)).next();
  return first.find_first_of("{[\"-0123456789/") == 0 || first == "true" || first == "false" ||
         first == "null" || is_float_word(first);
}

/// Whether the outermost object has a `weight_map` that is empty or starts with a shard's name.
inline bool lists_shards(std::span<const std::byte> bytes) {
  std::string converted;
  Tokens tokens(plain_text(chars_of(bytes), converted));
  if (tokens.next() != "{") return false;
  for (std::size_t depth = 1; depth != 0;) {
    const std::string_view token = tokens.next();
    if (token.empty()) break;
    if (token == "{" || token == "[") ++depth;
    if (token == "}" || token == "]") --depth;
    if (Tokens ahead = tokens; depth == 1 && token == "\"weight_map\"" && ahead.next() == ":") {
      return ahead.next() == "{" &&
             (ahead.next() == "}" || (ahead.next() == ":" && ahead.next().starts_with('"')));
    }
  }
  return false;
}

}  // namespace statekit::formats::detail::json
