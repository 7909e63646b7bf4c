// embedded.hpp: the strict JSON that is a part of other formats, to a Value and back.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "statekit/formats/common/loading.hpp"

namespace statekit::formats::detail {

/// Builds a Value from the parser's events. Unlike the library's own tree, it keeps the order of
/// keys in linear time, refuses a key that repeats, and stays within the limits.
class JsonReader {
 public:
  /// `offset` is where `text` starts in its file.
  static Value parse(std::string_view text, std::uint64_t offset, const Limits& limits,
                     Budget& budget) {
    // The parser takes a NUL for the end of the text.
    if (const std::size_t nul = text.find('\0'); nul != std::string_view::npos) {
      throw DecodeError(ErrorDetails{.reason = "expected JSON, found a NUL byte",
                                     .offset = offset + nul,
                                     .hint = "is the file damaged?"});
    }
    JsonReader reader(text.size(), offset, limits.max_depth, budget);
    nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &reader);
    return std::move(reader.stack_.back());
  }

  bool null() { return push({}); }
  bool boolean(bool value) { return push(value); }
  bool number_integer(std::int64_t value) { return push(value); }
  bool number_unsigned(std::uint64_t value) { return push(value); }
  bool number_float(double value, const std::string& /*text*/) { return push(value); }
  bool string(const std::string& text) { return push(ValueAccess::text(Kind::Str, text)); }
  bool key(const std::string& text) { return string(text); }
  static bool binary(const nlohmann::json::binary_t& /*not in text*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(); }
  bool start_array(std::size_t /*size*/) { return open(); }

  bool end_array() {
    const auto first = stack_.begin() + static_cast<std::ptrdiff_t>(starts_.back());
    return close(
        Value::list({std::make_move_iterator(first), std::make_move_iterator(stack_.end())}));
  }

  bool end_object() {
    auto* node = new DictNode;
    Value dict = ValueAccess::adopt(Kind::Dict, node);
    node->table.reserve((stack_.size() - starts_.back()) / 2);
    for (std::size_t at = starts_.back(); at < stack_.size(); at += 2) {
      if (!node->table.put(stack_[at], std::move(stack_[at + 1]))) {
        throw DecodeError(concat("expected distinct keys, found ", repr(stack_[at]), " twice"));
      }
    }
    return close(std::move(dict));
  }

  [[noreturn]] bool parse_error(std::size_t position, const std::string& token,
                                const nlohmann::json::exception& /*error*/) const {
    const bool ended = position > size_;
    const std::string_view last =
        std::string_view(token).substr(token.size() > 24 ? token.size() - 24 : 0);
    throw DecodeError(
        ErrorDetails{.reason = ended ? "expected more JSON, found its end"
                                     : concat("expected JSON, found ", quote(last)),
                     .offset = offset_ + position - 1,
                     .hint = ended ? "was the file cut short?" : "is the file damaged?"});
  }

 private:
  JsonReader(std::size_t size, std::uint64_t offset, std::size_t max_depth, Budget& budget)
      : size_(size), offset_(offset), max_depth_(max_depth), budget_(budget) {}

  bool push(Value value) {
    budget_.charge(2, sizeof(Value));
    stack_.push_back(std::move(value));
    return true;
  }

  bool open() {
    if (starts_.size() >= max_depth_) throw DecodeError(too_deep(max_depth_));
    budget_.charge(1, sizeof(DictNode));
    starts_.push_back(stack_.size());
    return true;
  }

  bool close(Value container) {
    stack_.resize(starts_.back());
    starts_.pop_back();
    return push(std::move(container));
  }

  std::size_t size_;
  std::uint64_t offset_;
  std::size_t max_depth_;
  Budget& budget_;
  std::vector<Value> stack_;
  std::vector<std::size_t> starts_;
};

/// `text`, which is UTF-8, as a JSON string.
inline std::string json_string(std::string_view text) { return nlohmann::json(text).dump(); }

/// Appends `value`, which must be one that `JsonReader` gives back.
inline void append_json(std::string& text, const Value& value, WalkContext& context) {
  const Kind kind = value.kind();
  const auto is_narrow = [](const Integer& number) {
    return number.fits<std::int64_t>() || number.fits<std::uint64_t>();
  };
  if (kind == Kind::None) {
    text += "null";
  } else if (kind == Kind::Bool) {
    text += value.as<bool>() ? "true" : "false";
  } else if (kind == Kind::Int && is_narrow(ValueAccess::integer(ValueAccess::target(value)))) {
    text += to_text(ValueAccess::integer(ValueAccess::target(value)));
  } else if (kind == Kind::Float && std::isfinite(value.as<double>())) {
    text += nlohmann::json(value.as<double>()).dump();
  } else if (kind == Kind::Str) {
    text += json_string(value.as<std::string_view>());
  } else if (kind == Kind::List || kind == Kind::Dict) {
    text += kind == Kind::List ? '[' : '{';
    PathFrame frame(context);
    for (std::size_t index = 0; index < value.size(); ++index) {
      frame.at(index);
      if (index != 0) text += ", ";
      if (kind == Kind::Dict) {
        const Value& key = value.items()[index].first;
        frame.name_by(&name_value_key, &key);
        if (key.kind() != Kind::Str) {
          context.fail(concat("expected a str in UTF-8 as a key, found ", kind_name(key.kind())));
        }
        text += json_string(key.as<std::string_view>()) + ": ";
      }
      append_json(text, kind == Kind::List ? value.elements()[index] : value.items()[index].second,
                  context);
    }
    text += kind == Kind::List ? ']' : '}';
  } else {
    context.fail(
        concat("expected what JSON holds (None, a bool, a finite 64-bit number, a str in "
               "UTF-8, a list or a dict), found ",
               printable(repr(value))));
  }
}

/// The field `name` of a JSON object, which must be of this kind.
inline const Value& json_field(const Value& object, std::string_view name, Kind kind) {
  const Value* field = object.kind() == Kind::Dict ? object.find(name) : nullptr;
  if (field == nullptr || field->kind() != kind) {
    throw DecodeError(concat("expected an object whose ", quote(name), " is a ", kind_name(kind),
                             ", found ", printable(repr(object))));
  }
  return *field;
}

}  // namespace statekit::formats::detail
