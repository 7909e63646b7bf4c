// argument_source.hpp: how the converters look at an argument, and the source that is a Value.
#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "statekit/value/value.hpp"

namespace statekit::detail {

/// Specialised for each type that arguments arrive as. `kind` is cheap: it converts nothing.
template <class Source>
struct ArgumentSource;

template <class Source, class Access = ArgumentSource<Source>>
concept IsArgumentSource = requires(const typename Access::Argument& argument, std::size_t index) {
  { Access::kind(argument) } -> std::same_as<Kind>;
  // The whole argument. It never waits.
  { Access::value(argument) } -> std::convertible_to<Value>;
  // The member of `DType` that it names, if it is a dtype.
  { Access::dtype(argument) } -> std::same_as<std::optional<Value>>;
  // For a list or a tuple.
  { Access::size(argument) } -> std::same_as<std::size_t>;
  { Access::element(argument, index) } -> std::convertible_to<typename Access::Argument>;
  // For a dict of keyword arguments, or None.
  Access::for_each_keyword(argument, [](std::string_view, const auto&) {});
  // For messages.
  { Access::describe(argument) } -> std::same_as<std::string>;
};

template <>
struct ArgumentSource<Value> {
  using Argument = Value;

  static Kind kind(const Value& argument) { return argument.kind(); }
  static Value value(const Value& argument) { return argument; }
  static std::size_t size(const Value& sequence) { return sequence.elements().size(); }
  static const Value& element(const Value& sequence, std::size_t index) {
    return sequence.elements()[index];
  }

  static std::optional<Value> dtype(const Value& argument) {
    if (argument.kind() != Kind::Enum || argument.type_name() != "DType") return std::nullopt;
    for (const DTypeInfo& info : dtype_table) {
      if (info.name == argument.member_name()) return argument;
    }
    return std::nullopt;
  }

  template <class Visitor>
  static void for_each_keyword(const Value& keywords, const Visitor& visit) {
    if (keywords.is_none()) return;
    for (const auto& [name, argument] : keywords.items()) {
      visit(ValueAccess::text(require_kind(name, kind_set(Kind::Str), "a str as a keyword")),
            argument);
    }
  }

  template <class AnyValue>
  static std::string describe(const AnyValue& argument) {
    constexpr KindSet plain = kind_set(Kind::Bool, Kind::Int, Kind::Float, Kind::Complex, Kind::Str,
                                       Kind::Bytes, Kind::List, Kind::Tuple, Kind::Set, Kind::Dict);
    const std::string shown = repr(argument);
    return includes(plain, argument.kind()) ? concat(kind_name(argument.kind()), " ", shown)
                                            : shown;
  }
};

}  // namespace statekit::detail
