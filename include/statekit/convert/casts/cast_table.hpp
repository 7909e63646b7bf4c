// cast_table.hpp: the table of converters, which is generated from one rule.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "statekit/convert/arg_type.hpp"
#include "statekit/convert/casts/argument_source.hpp"
#include "statekit/convert/casts/numeric_casts.hpp"

namespace statekit {

template <Kind From, Kind To, auto Element, detail::IsArgumentSource Source = Value>
std::optional<Value> convert_sequence(const Source& argument);

namespace detail {

template <class Source>
using TableEntry = std::optional<Value> (*)(const Source&);

template <class Source>
std::optional<Value> convert_kinds(const Source& argument, KindSet kinds) {
  if (!includes(kinds, ArgumentSource<Source>::kind(argument))) return std::nullopt;
  Value value = ArgumentSource<Source>::value(argument);
  if (!includes(kinds, value.kind())) return std::nullopt;  // An array of text looks like a tensor.
  return value;
}

/// Looks at the kind of every element before it converts any.
template <class Source>
std::optional<Value> convert_elements(const Source& argument, Kind from, Kind to, KindSet kinds,
                                      TableEntry<Source> convert = nullptr) {
  using Access = ArgumentSource<Source>;
  if (Access::kind(argument) != from) return std::nullopt;
  for (std::size_t index = 0; kinds != all_kinds && index < Access::size(argument); ++index) {
    if (!includes(kinds, Access::kind(Access::element(argument, index)))) return std::nullopt;
  }
  if constexpr (std::is_same_v<Source, Value>) {
    if (from == to && convert == nullptr) return argument;
  }
  std::vector<Value> elements;
  elements.reserve(Access::size(argument));
  for (std::size_t index = 0; index < Access::size(argument); ++index) {
    const auto& element = Access::element(argument, index);
    std::optional<Value> value =
        convert != nullptr ? convert(element) : convert_kinds<Source>(element, kinds);
    if (!value) return std::nullopt;
    elements.push_back(std::move(*value));
  }
  return ValueAccess::adopt(to, new ListNode(std::move(elements)));
}

enum class CastRule : std::uint8_t {
  Missing,
  Direct,
  Sequence,    ///< Checks a sequence's elements, and may change its container.
  Wrap,        ///< One value to a sequence that holds it.
  ToFloat,     ///< From a number, or a sequence of them, to a float or a sequence of floats.
  ToType,      ///< From a dtype's name.
  ToTensor,    ///< From a number, or a sequence of them.
  FromTensor,  ///< To a number, or a sequence of them.
};

/// The whole table: which converters exist, and what each does.
constexpr CastRule rule_for(ArgType from, ArgType to) {
  const bool to_sequence = sequence_kind(to) != Kind::None;
  const ArgType element = element_arg_type(to);
  if (to == no_cast || from == to) return CastRule::Missing;
  if (from == no_cast) return to_sequence ? CastRule::Sequence : CastRule::Direct;
  if (to == ArgType::Tensor && is_number_type(element_arg_type(from))) return CastRule::ToTensor;
  if (from == ArgType::Str && to == ArgType::Type) return CastRule::ToType;
  if (element == ArgType::Float && (to_sequence || sequence_kind(from) == Kind::None) &&
      (element_arg_type(from) == ArgType::Int || element_arg_type(from) == ArgType::Number)) {
    return CastRule::ToFloat;
  }
  if (from == ArgType::Tensor &&
      (is_number_type(element) || (to_sequence && element == ArgType::Any))) {
    return CastRule::FromTensor;
  }
  if (!to_sequence) return CastRule::Missing;
  if (from == element || (is_number_type(from) && element == ArgType::Int)) return CastRule::Wrap;
  return element_arg_type(from) == element ? CastRule::Sequence : CastRule::Missing;
}

/// Where a cast asks for an int to widen, a bool counts as 0 or 1.
constexpr KindSet kinds_widened_from(ArgType type) {
  return kinds_taken_by(type) | (type == ArgType::Int ? kind_set(Kind::Bool) : 0);
}

/// The equal double of a number of the `Kinds`, if there is one.
template <KindSet Kinds, class Source>
std::optional<Value> convert_to_float(const Source& argument) {
  std::optional<Value> number = convert_kinds(argument, Kinds);
  if (!number || number->kind() == Kind::Float) return number;
  const std::optional<double> real = promoted<double>(*number);
  if (!real) return std::nullopt;
  return Value(*real);
}

inline Value sequence_of_one(Kind container, Value element) {
  return ValueAccess::adopt(container, ListNode::moved_from({&element, 1}));
}

template <ArgType From, ArgType To, class Source>
std::optional<Value> convert_by_rule(const Source& argument) {
  constexpr CastRule rule = rule_for(From, To);
  constexpr Kind container = sequence_kind(To);
  if constexpr (rule == CastRule::ToType) {
    const std::optional<Value> name = convert_kinds(argument, kinds_taken_by(From));
    const auto dtype = name ? try_parse_dtype(name->as<std::string_view>()) : std::nullopt;
    if (!dtype) return std::nullopt;
    return Value::enum_member("DType", dtype_name(*dtype));
  } else if constexpr (To == ArgType::Type) {
    return ArgumentSource<Source>::dtype(argument);
  } else if constexpr (rule == CastRule::Direct) {
    return convert_kinds(argument, kinds_taken_by(To));
  } else if constexpr (rule == CastRule::Wrap) {
    std::optional<Value> element = convert_kinds(argument, kinds_taken_by(From));
    if (!element) return std::nullopt;
    return sequence_of_one(container, std::move(*element));
  } else if constexpr (rule == CastRule::ToFloat && sequence_kind(From) != Kind::None) {
    constexpr KindSet numbers = kinds_taken_by(ArgType::Number);  // Floats may be among ints.
    return convert_elements(argument, sequence_kind(From), container, numbers,
                            &convert_to_float<numbers, Source>);
  } else if constexpr (rule == CastRule::ToFloat) {
    std::optional<Value> real = convert_to_float<kinds_widened_from(From)>(argument);
    if (!real || container == Kind::None) return real;
    return sequence_of_one(container, std::move(*real));
  } else if constexpr (rule == CastRule::FromTensor) {
    const std::optional<Value> tensor = convert_kinds(argument, kinds_taken_by(From));
    if (!tensor) return std::nullopt;
    return tensor_to_numbers(*tensor, kinds_taken_by(element_arg_type(To)), container);
  } else if constexpr (sequence_kind(From) == Kind::None) {
    const std::optional<Value> number = convert_kinds(argument, kinds_widened_from(From));
    if (!number) return std::nullopt;
    return numbers_to_tensor<From>({&*number, 1}, Shape());
  } else {
    const std::optional<Value> numbers =
        convert_elements(argument, sequence_kind(From), sequence_kind(From),
                         kinds_widened_from(element_arg_type(From)));
    if (!numbers) return std::nullopt;
    return numbers_to_tensor<element_arg_type(From)>(numbers->elements(),
                                                     {static_cast<std::int64_t>(numbers->size())});
  }
}

template <ArgType From, ArgType To, class Source>
constexpr TableEntry<Source> table_entry() {
  if constexpr (rule_for(From, To) == CastRule::Missing) {
    return nullptr;
  } else if constexpr (rule_for(From, To) == CastRule::Sequence) {
    return &convert_sequence<sequence_kind(From == no_cast ? To : From), sequence_kind(To),
                             element_arg_type(To), Source>;
  } else {
    return &convert_by_rule<From, To, Source>;
  }
}

template <class Source, std::size_t... Index>
constexpr std::array<TableEntry<Source>, sizeof...(Index)> make_converter_table(
    std::index_sequence<Index...> /*cells*/) {
  return {table_entry<static_cast<ArgType>(Index / arg_type_end),
                      static_cast<ArgType>(Index % arg_type_end), Source>()...};
}

/// A row for each source of a cast, after one for no cast; a column for each target.
template <class Source>
inline constexpr auto converter_table =
    make_converter_table<Source>(std::make_index_sequence<arg_type_end * arg_type_end>());

constexpr bool is_converter_key(std::int64_t key) {
  const std::int64_t from = key >> type_cast_shift;
  const std::int64_t to = key & type_cast_mask;
  return (from == 0 || is_arg_type(from)) && is_arg_type(to) &&
         rule_for(static_cast<ArgType>(from), static_cast<ArgType>(to)) != CastRule::Missing;
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_converter_key(std::int64_t key) {
  const auto name = [](std::int64_t number) {
    return is_arg_type(number) ? std::string(enum_name(static_cast<ArgType>(number)))
                               : concat(number);
  };
  const std::int64_t to = key & type_cast_mask;
  if (key >> type_cast_shift == 0)
    throw NotFoundError(concat("expected an ArgType, found the number ", key));
  std::string sources;
  for (std::int64_t from = 1; is_arg_type(from); ++from) {
    if (is_converter_key(from << type_cast_shift | to))
      sources += concat(sources.empty() ? "" : ", ", name(from));
  }
  throw NotFoundError(ErrorDetails{
      .reason = concat("there is no cast from ", name(key >> type_cast_shift), " to ", name(to)),
      .hint = sources.empty() ? "" : concat(name(to), " can be cast from ", sources)});
}

}  // namespace detail

}  // namespace statekit
