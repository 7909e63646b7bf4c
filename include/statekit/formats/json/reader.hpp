// reader.hpp: JSON as Python writes it, to a Value. An error has a line and a column.
//
// nlohmann_json parses. It knows no NaN, no Infinity and no int past 64 bits, so it is shown a zero
// in the place of each. The reader follows it token by token, and so knows what each zero was.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "statekit/formats/json/tokens.hpp"

namespace statekit::formats::detail::json {

class Reader {
 public:
  static Value parse(std::string_view input, const Limits& limits) {
    Reader reader(input, limits);
    // The parser takes a NUL for the end of the text.
    if (const std::size_t nul = reader.text_.find('\0'); nul != std::string_view::npos) {
      reader.fail(nul, "expected JSON, found a NUL byte",
                  "is the file damaged, or UTF-16 with no byte-order mark?");
    }
    const std::string masked = reader.masked();
    nlohmann::json::sax_parse(masked.data(), masked.data() + masked.size(), &reader);
    return std::move(reader.root_);
  }

  // The parser's events.
  bool null() { return advance(), add({}); }
  bool boolean(bool value) { return advance(), add(value); }
  bool number_integer(std::int64_t value) { return advance(), add(value); }
  bool number_float(double value, const std::string& /*text*/) { return advance(), add(value); }
  bool string(const std::string& text) { return advance(), add(text_value(text)); }
  static bool binary(const nlohmann::json::binary_t& /*not in text*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(Value::dict()); }
  bool start_array(std::size_t /*size*/) { return open(Value::list()); }
  bool end_object() { return end_array(); }

  bool number_unsigned(std::uint64_t value) {
    using Real = std::numeric_limits<double>;
    advance();
    if (!needs_mask(token_)) return add(value);
    if (token_ == "NaN") return add(Real::quiet_NaN());
    if (is_float_word(token_)) return add(token_[0] == '-' ? -Real::infinity() : Real::infinity());
    return add(Value::int_from_bytes(bytes_of(pickle::parse_wide_integer(token_, budget_))));
  }

  bool key(const std::string& text) {
    advance();
    budget_.charge(3, sizeof(Value));
    levels_.back().key = text_value(text);
    levels_.back().key_at = place_of(token_);
    return true;
  }

  bool end_array() {
    Value container = std::move(levels_.back().container);
    levels_.pop_back();
    return add(std::move(container));
  }

  /// `read` counts the bytes up to and with the one that the parser stopped at.
  [[noreturn]] bool parse_error(std::size_t read, const std::string& /*token*/,
                                const nlohmann::json::exception& error) const {
    Tokens tokens(text_.substr(place_of(token_)));
    std::string_view before;
    std::string_view found = tokens.next();
    while (!found.empty() && place_of(found) + found.size() < read)
      before = std::exchange(found, tokens.next());
    const std::string_view message = error.what();
    if (found.empty() || message.find("string: missing closing quote") < message.find("last read"))
      fail(text_.size(), "expected more JSON, found its end", cut_short_hint);
    if (found.starts_with('"')) name_fault_in_string(read - 1, message);
    if (error.id == number_overflow)
      fail(place_of(found),
           concat("expected a number that a float holds, found ", quote(found, 24)));
    if (levels_.empty() && is_whole_ && found.data() != token_.data()) {
      fail(place_of(found), concat("expected the end of the JSON, found ", quote(found, 24)),
           "JSON Lines are read one line at a time");
    }
    fail(place_of(found), concat("expected JSON, found ", quote(found, 24)), remedy(before, found));
  }

 private:
  struct Level {
    Value container;
    Value key{};
    std::size_t key_at = 0;
  };

  static constexpr int number_overflow = 406;

  Reader(std::string_view input, const Limits& limits)
      : input_size_(input.size()),
        text_(plain_text(input, converted_)),
        tokens_(text_),
        token_(text_.substr(0, 0)),
        max_depth_(limits.max_depth),
        budget_(limits, input.size()) {
    budget_.charge(input.size() + converted_.size() + text_.size());
  }

  static bool needs_mask(std::string_view token) {
    const std::string_view digits = token.substr(token.starts_with('-') ? 1 : 0);
    return (digits.size() > 18 && digits[0] != '0' && pickle::all_digits(digits)) ||
           is_float_word(token);
  }

  [[nodiscard]] std::string masked() const {
    std::string text(text_);
    Tokens tokens(text_);
    for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
      if (!needs_mask(token)) continue;
      std::fill_n(&text[place_of(token)], token.size(), ' ');
      text[place_of(token)] = '0';
    }
    return text;
  }

  [[nodiscard]] std::size_t place_of(std::string_view token) const {
    return static_cast<std::size_t>(token.data() - text_.data());
  }

  /// Moves to the token that the parser's event is about.
  void advance() {
    do {
      token_ = tokens_.next();
    } while (token_ == "," || token_ == ":" || token_ == "]" || token_ == "}");
  }

  Value text_value(std::string_view text) {
    budget_.charge(text.size());
    return ValueAccess::text(Kind::Str, text);
  }

  bool open(Value container) {
    advance();
    if (levels_.size() >= max_depth_) {
      const ErrorDetails details = too_deep(max_depth_);
      fail(place_of(token_), details.reason, details.hint);
    }
    budget_.charge(1, sizeof(DictNode));
    levels_.push_back({std::move(container)});
    return true;
  }

  bool add(Value value) {
    budget_.charge(2, sizeof(Value));
    if (levels_.empty()) {
      root_ = std::move(value);
      return is_whole_ = true;
    }
    auto& [container, key, key_at] = levels_.back();
    if (container.kind() == Kind::List) {
      container.push_back(std::move(value));
    } else if (const Value* earlier = container.find(key); earlier == nullptr) {
      container.set(std::move(key), std::move(value));
    } else if (*earlier != value) {
      fail(key_at,
           concat("expected distinct keys, found ", printable(repr(key)),
                  " again, with another value,"),
           "remove one of the two; Python takes the last");
    }
    return true;
  }

  /// Returns if the string is whole, and only out of place.
  void name_fault_in_string(std::size_t at, std::string_view message) const {
    static constexpr std::array<std::array<std::string_view, 3>, 5> faults{{
        {"string: surrogate", "a lone surrogate", "UTF-8 cannot hold one"},
        {"string: control", "a control character", "escape it, or is a quote missing?"},
        {"string: ill-formed", "a byte that is no UTF-8", "is the file in another encoding?"},
        {"string: forbidden", "an unknown escape", "a backslash is written as two"},
        {"string: '\\u'", "\\u without four hexadecimal digits", "a backslash is written as two"},
    }};
    message = message.substr(0, message.find("last read"));
    for (const auto& [sign, fault, hint] : faults) {
      if (message.find(sign) != std::string_view::npos)
        fail(at, concat("expected a JSON string, found ", fault), hint);
    }
  }

  static std::string_view remedy(std::string_view before, std::string_view found) {
    if (before == "," && (found == "]" || found == "}")) return "remove the comma before it";
    if (found.starts_with('/') || found.starts_with('#')) return "JSON has no comments";
    if (found.starts_with('\'')) return "JSON's strings have double quotes";
    if (found == "True" || found == "False" || found == "None")
      return "JSON spells these true, false and null";
    return {};
  }

  /// Columns count characters, from 1.
  [[noreturn]] void fail(std::size_t at, std::string_view reason,
                         std::string_view hint = {}) const {
    const std::string_view before = text_.substr(0, at);
    const std::string_view line = before.substr(before.rfind('\n') + 1);
    const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
    ErrorDetails details{
        .reason =
            concat(reason, " at line ", 1 + std::count(before.begin(), before.end(), '\n'),
                   ", column ", 1 + std::count_if(line.begin(), line.end(), starts_character)),
        .hint = std::string(hint)};
    if (converted_.empty()) details.offset = input_size_ - text_.size() + before.size();
    throw DecodeError(std::move(details));
  }

  std::size_t input_size_;
  std::string converted_;
  std::string_view text_;
  Tokens tokens_;
  std::string_view token_;
  std::size_t max_depth_;
  Budget budget_;
  std::vector<Level> levels_;
  Value root_;
  bool is_whole_ = false;
};

}  // namespace statekit::formats::detail::json
