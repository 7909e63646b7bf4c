// writer.hpp: a Value as JSON, laid out as Python's `json.dumps(indent=2, ensure_ascii=False)`.
#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "statekit/formats/common/flat_audit.hpp"
#include "statekit/formats/common/parse_context.hpp"
#include "statekit/formats/json/embedded.hpp"
#include "statekit/reflect/types/wrappers.hpp"

namespace statekit::formats::detail::json {

/// The audit is the same walk, which keeps no text and enters each ref once.
class Writer {
 public:
  static std::string write(const Value& state, const Limits& limits) {
    Writer writer(limits, nullptr);
    writer.visit(state);
    return std::move(writer.text_);
  }

  static void audit(const Value& state, Losses& losses) {
    Writer(Limits{.max_depth = any_depth}, &losses).visit(state);
    const Value* map = includes(keyed_kinds, state.kind()) ? state.find("weight_map") : nullptr;
    if (map != nullptr && includes(keyed_kinds, map->kind()) &&
        (map->size() == 0 || map->items()[0].second.kind() == Kind::Str)) {
      losses.add("weight_map", "the file loads as an index of shards");
    }
  }

 private:
  /// Indentation deeper than this is paid for, as repeats are: either can dwarf the state.
  static constexpr std::size_t free_levels = 16;
  static constexpr std::size_t widest_int = 64;

  Writer(const Limits& limits, Losses* losses)
      : context_(Activity::Encoding, limits.max_depth, losses), budget_(limits, 0) {}

  [[nodiscard]] bool is_audit() const { return context_.losses() != nullptr; }

  void charge(std::size_t size) {
    constexpr std::size_t growth = 3;  // A string that grows is held with one of twice its size.
    if (!budget_.try_charge(size, growth)) context_.fail(budget_.refusal(size, growth));
  }

  void put(std::string_view piece) {
    if (is_audit()) return;
    if (is_repeating_) charge(piece.size());
    text_ += piece;
  }

  void start_line() {
    if (is_audit()) return;
    if (is_repeating_ || level_ > free_levels) charge(2 * level_);
    text_.append(1, '\n').append(2 * level_, ' ');
  }

  void visit(const Value& value) {
    unless_repeated(value, [&] { visit_content(value); });
  }

  /// Runs `walk`, which is over `value`. For a ref that was met before, only a writing does, and
  /// pays.
  template <class Walk>
  void unless_repeated(const Value& value, const Walk& walk) {
    const Value& target = ValueAccess::target(value);
    if (!value.is_ref() || !ValueAccess::on_heap(target) ||
        met_.meet({&ValueAccess::node(target)}).second) {
      walk();
    } else if (!is_audit()) {
      const bool was_repeating = std::exchange(is_repeating_, true);
      walk();
      is_repeating_ = was_repeating;
    } else if (includes(mutable_kinds, value.kind())) {
      context_.lose("what it shares with another name is copied");
    }
  }

  void visit_content(const Value& value) {
    const Kind kind = value.kind();
    if (is_audit()) FlatAudit::lose_attributes(value, context_);
    switch (kind) {
      case Kind::None:
        return put("null");
      case Kind::Bool:
        return put(value.as<bool>() ? "true" : "false");
      case Kind::Int:
        return put(digits_of(value));
      case Kind::Float:
        return put_float(value);
      case Kind::Str:
        if (!is_audit()) put(json_string(value.as<std::string_view>()));
        return;
      case Kind::Enum: {
        const Value* own = value_of_member(value);
        context_.lose(concat("a member of ", printable(value.type_name()), " becomes its ",
                             own != nullptr ? "value" : "name"));
        return own != nullptr ? visit(*own) : put(json_string(value.member_name()));
      }
      case Kind::Tuple:
      case Kind::Set:
        context_.lose(concat("a ", kind_name(kind), " becomes a list"));
        [[fallthrough]];
      case Kind::List:
        return put_children("[", "]", value.size(), [&](PathFrame& /*frame*/, std::size_t index) {
          visit(value.elements()[index]);
        });
      case Kind::Dict:
        if (find_in_note(value, note_key::type) != nullptr) context_.lose("a dict loses its class");
        return put_object(value);
      case Kind::Record:
        return put_record(value);
      default:
        context_.fail(concat("expected what JSON holds, found ", printable(repr(value))),
                      "a .sk file holds all state");
    }
  }

  [[nodiscard]] std::string digits_of(const Value& value) const {
    const Integer number = ValueAccess::integer(ValueAccess::target(value));
    if (number.wide.size() > widest_int)
      context_.fail(concat("expected an int of at most 512 bits, found ", to_text(number)));
    return to_text(number);
  }

  void put_float(const Value& value) {
    const auto number = value.as<double>();
    if (std::isnan(number)) return put("NaN");
    if (std::isinf(number)) return put(number > 0 ? "Infinity" : "-Infinity");
    if (std::abs(number) < 1e16) return put(key_text(value));
    std::array<char, 32> digits{};  // Python gives these an exponent, even where that is longer.
    put({digits.data(),
         std::to_chars(digits.begin(), digits.end(), number, std::chars_format::scientific).ptr});
  }

  void put_record(const Value& record) {
    const std::string_view type = record.type_name();
    const Value* wrapped =
        type == alternative_name || type == present_name ? record.find("value") : nullptr;
    if (wrapped != nullptr) {
      context_.lose(type == present_name ? "a full optional that holds an empty one becomes empty"
                                         : "a variant loads as the first alternative that fits");
      const PathFrame frame(context_);
      return visit(*wrapped);
    }
    FlatAudit::lose_type(record, context_);
    const Value* entries = entries_of(record);
    unless_repeated(entries != nullptr ? *entries : Value(),
                    [&] { put_object(entries_or_self(record)); });
  }

  void put_object(const Value& object) {
    Value renamed = Value::dict();
    put_children("{", "}", object.size(), [&](PathFrame& frame, std::size_t index) {
      const auto& [key, child] = object.items()[index];
      frame.name_by(&name_value_key, &key);
      if (!includes(kind_set(Kind::Str, Kind::Int, Kind::Enum), key.kind())) {
        context_.fail(concat("expected a str, an int or an enum member as a key, found ",
                             printable(repr(key))));
      }
      const std::string name = key.kind() == Kind::Int ? digits_of(key) : key_text(key);
      if (key.kind() != Kind::Str) {
        if (object.contains(name) || renamed.contains(name))
          context_.fail(concat("expected keys that differ as text, found ", quote(name), " twice"));
        renamed.set(name, {});
        context_.lose("the key becomes a str");
      }
      if (!is_audit()) put(json_string(name) + ": ");
      visit(child);
    });
  }

  template <class PutChild>
  void put_children(std::string_view open, std::string_view close, std::size_t count,
                    const PutChild& put_child) {
    PathFrame frame(context_);
    put(open);
    ++level_;
    for (std::size_t index = 0; index < count; ++index) {
      frame.at(index);
      if (index != 0) put(",");
      start_line();
      put_child(frame, index);
    }
    --level_;
    if (count != 0) start_line();
    put(close);
  }

  WalkContext context_;
  Budget budget_;
  IdentityMap<bool> met_;
  std::string text_;
  std::size_t level_ = 0;
  bool is_repeating_ = false;
};

}  // namespace statekit::formats::detail::json
