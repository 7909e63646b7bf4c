// literals.hpp: Python's spellings of numbers and strings, as pickles and npy headers use them.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "statekit/formats/common/parse_context.hpp"

namespace statekit::formats::detail::pickle {

/// Empty unless all of `text` is one number that fits.
template <class Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  Number number{};
  const char* const end = text.data() + text.size();
  // NOLINTNEXTLINE(*-stringview-data-usage): the end is given.
  const auto [stop, error] = std::from_chars(text.data(), end, number, base);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

inline bool all_digits(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), is_digit);
}

/// A decimal integer of any size as two's complement bytes, lowest first.
inline std::string parse_wide_integer(std::string_view text, Budget& budget) {
  const bool negative = text.starts_with('-');
  std::string_view digits = text.substr(negative ? 1 : 0);
  if (!all_digits(digits)) refuse(concat("expected an integer, found ", quote(text, 40)));
  budget.charge(digits.size(), 1 + digits.size() / 64);  // The work is quadratic.
  std::vector<std::uint32_t> words{0};
  while (!digits.empty()) {
    std::uint64_t carry = 0;
    std::uint64_t scale = 1;
    for (; scale < 1'000'000'000 && !digits.empty(); scale *= 10, digits.remove_prefix(1)) {
      carry = carry * 10 + static_cast<unsigned>(digits.front() - '0');
    }
    for (std::uint32_t& word : words) {
      carry += word * scale;
      word = static_cast<std::uint32_t>(carry);
      carry >>= 32U;
    }
    if (carry != 0) words.push_back(static_cast<std::uint32_t>(carry));
  }
  words.push_back(0);
  // Taking the magnitude of a negative number negates it.
  return Integer{0, negative, chars_of(std::as_bytes(std::span(words)))}.magnitude();
}

inline double parse_float(std::string_view text) {
  const bool negative = text.starts_with('-');
  const std::string_view body = text.substr(negative || text.starts_with('+') ? 1 : 0);
  double magnitude = std::numeric_limits<double>::quiet_NaN();
  if (body == "inf") {
    magnitude = std::numeric_limits<double>::infinity();
  } else if (body != "nan") {
    // strtod reads the point by the locale, so it is given none: 3.25e2 becomes 325e0.
    const std::size_t end = std::min(body.find_first_of("eE"), body.size());
    const std::size_t point = std::min(body.find('.'), end);
    const std::string_view fraction = point < end ? body.substr(point + 1, end - point - 1) : "";
    const std::string digits = concat(body.substr(0, point), fraction);
    std::string_view power = end < body.size() ? body.substr(end + 1) : "0";
    if (power.starts_with('+')) power.remove_prefix(1);
    const std::optional<std::int32_t> exponent = parse_number<std::int32_t>(power);
    if (!all_digits(digits) || !exponent) {
      refuse(concat("expected a float, found ", quote(text, 40)));
    }
    const std::int64_t shift = *exponent - static_cast<std::int64_t>(fraction.size());
    magnitude = std::strtod(concat(digits, "e", shift).c_str(), nullptr);
  }
  return negative ? -magnitude : magnitude;
}

/// A surrogate is encoded like any other code point, as Python's "surrogatepass" does.
inline void append_utf8(std::string& text, std::uint32_t code) {
  if (code > 0x10FFFF) refuse(concat("expected a Unicode code point, found the number ", code));
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  unsigned more = 1U + (code >= 0x800 ? 1U : 0U) + (code >= 0x10000 ? 1U : 0U);
  text += static_cast<char>((0xFF80U >> more) | (code >> (6 * more)));
  while (more-- > 0) text += static_cast<char>(0x80U | ((code >> (6 * more)) & 0x3FU));
}

inline std::string latin1_to_utf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  for (const char byte : bytes) append_utf8(text, static_cast<unsigned char>(byte));
  return text;
}

/// Empty if `text` has a code point past U+00FF.
inline std::optional<FileContent> utf8_to_latin1(std::string_view text, ParseContext& context) {
  FileContent made = context.allocate(text.size());
  std::size_t size = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned byte = static_cast<unsigned char>(text[at]);
    if (byte >= 0x80) {
      if ((byte & 0xFEU) != 0xC2 || ++at == text.size()) return std::nullopt;
      byte = (byte << 6U) | (static_cast<unsigned char>(text[at]) & 0x3FU);
    }
    made.bytes[size++] = static_cast<std::byte>(byte & 0xFFU);
  }
  made.bytes = made.bytes.first(size);
  return made;
}

/// Whether `text` is UTF-8 but for lone surrogates, which a Python str may hold.
inline bool is_python_text(std::string_view text) {
  if (is_utf8(text)) return true;
  while (!text.empty()) {
    const bool surrogate = text.size() >= 3 && text[0] == '\xED' && (text[1] & 0xC0) == 0x80 &&
                           (text[2] & 0xC0) == 0x80;
    const std::size_t length = surrogate ? 3 : utf8_sequence_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

/// Takes `count` hexadecimal digits from the front of `text`.
inline std::uint32_t take_hex(std::string_view& text, std::size_t count) {
  const std::string_view digits = text.substr(0, count);
  const std::optional<std::uint32_t> number = parse_number<std::uint32_t>(digits, 16);
  if (digits.size() != count || !number) {
    refuse(concat("expected ", count, " hexadecimal digits in an escape, found ", quote(digits)));
  }
  text.remove_prefix(count);
  return *number;
}

/// Latin-1 in which only \u and \U are escapes, as UTF-8.
inline std::string decode_raw_unicode(std::string_view source) {
  std::string text;
  while (!source.empty()) {
    if (source.starts_with("\\u") || source.starts_with("\\U")) {
      const std::size_t count = source[1] == 'u' ? 4 : 8;
      source.remove_prefix(2);
      append_utf8(text, take_hex(source, count));
      continue;
    }
    if (source.starts_with("\\\\")) {
      text += '\\';
      source.remove_prefix(1);
    }
    append_utf8(text, static_cast<unsigned char>(source.front()));
    source.remove_prefix(1);
  }
  return text;
}

/// What is between a literal's quotes. Escapes give code points with `unicode`, or else bytes.
inline std::string unescape(std::string_view source, bool unicode) {
  constexpr std::string_view letters = "\\'\"abfnrtv";
  constexpr std::string_view meanings = "\\'\"\a\b\f\n\r\t\v";
  const auto is_octal = [](char digit) { return digit >= '0' && digit <= '7'; };
  const auto take = [&] { return std::exchange(source, source.substr(1)).front(); };
  std::string text;
  const auto append = [&](std::uint32_t code) {
    unicode ? append_utf8(text, code) : text.push_back(static_cast<char>(code));
  };
  while (!source.empty()) {
    char letter = take();
    if (letter != '\\') {
      text += letter;
      continue;
    }
    if (source.empty()) refuse("expected an escape, found a backslash at the end of a string");
    letter = take();
    if (const std::size_t known = letters.find(letter); known != std::string_view::npos) {
      text += meanings[known];
    } else if (letter == 'x') {
      append(take_hex(source, 2));
    } else if (unicode && (letter == 'u' || letter == 'U')) {
      append(take_hex(source, letter == 'u' ? 4 : 8));
    } else if (is_octal(letter)) {
      auto code = static_cast<std::uint32_t>(letter - '0');
      for (int more = 0; more < 2 && !source.empty() && is_octal(source.front()); ++more) {
        code = code * 8 + static_cast<std::uint32_t>(take() - '0');
      }
      append(code);
    } else {
      text += {'\\', letter};
    }
  }
  return text;
}

}  // namespace statekit::formats::detail::pickle
