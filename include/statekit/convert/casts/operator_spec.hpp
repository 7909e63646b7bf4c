// operator_spec.hpp: what a Signature holds, and how one argument is converted by it.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/convert/arg.hpp"
#include "statekit/convert/converters.hpp"
#include "statekit/value/deferred.hpp"
#include "statekit/value/function.hpp"

namespace statekit {

class Signature;

namespace detail {

struct OperatorSpec {
  std::string name;
  std::vector<Arg> parameters;
  std::size_t positional = 0;

  static inline const OperatorSpec& of(const Signature& signature);

  /// The parameter's position, or their number if there is none.
  [[nodiscard]] std::size_t find(std::string_view parameter) const;

  [[nodiscard]] std::string place(std::size_t index) const {
    return concat(name, "(): ", parameters[index].name);
  }

  // The ways in which a call does not fit.
  [[nodiscard, gnu::cold]] ErrorDetails unknown(std::string_view parameter) const;
  [[nodiscard, gnu::cold]] ErrorDetails too_many(std::size_t count) const;
  [[nodiscard, gnu::cold]] ErrorDetails given_twice(std::size_t index) const;
  [[nodiscard, gnu::cold]] ErrorDetails missing(std::size_t index) const;
  [[nodiscard, gnu::cold]] ErrorDetails misfit(std::size_t index, std::string_view found) const;

  [[noreturn, gnu::cold]] void fail(std::size_t index, std::string reason) const;

  /// Checks a parameter's length and own casts, and adds the cast that a length implies.
  void complete(std::size_t index);
};

/// "tuple of int, int, tensor or None".
[[gnu::cold]] std::string accepted_by(const Arg& parameter);

/// Whether what the cast from `from` has taken was one element, and no sequence of them.
template <class Source>
bool is_single(const Arg& parameter, ArgType from, const Source& argument) {
  if (sequence_kind(from) != Kind::None) return false;
  if (rule_for(from, parameter.type) != CastRule::FromTensor) return true;
  const Value tensor = statekit::wait(ArgumentSource<Source>::value(argument));
  return ValueAccess::boxed<Tensor>(ValueAccess::target(tensor)).shape().rank() == 0;
}

/// By the parameter's type or, `with_casts`, by one of the table's casts.
template <class Source>
std::optional<Value> convert_by_table(const Arg& parameter, const Source& argument,
                                      bool with_casts) {
  if (parameter.optional && ArgumentSource<Source>::kind(argument) == Kind::None) return Value();
  ArgType from = parameter.type;
  std::optional<Value> result = get_converter_by_type<Source>(from)(argument);
  for (std::size_t at = 0; with_casts && !result && at < parameter.casts.size(); ++at) {
    from = parameter.casts[at];
    result =
        get_converter_by_type<Source>(combine_types_for_type_cast(from, parameter.type))(argument);
  }
  if (!result || parameter.length == 0) return result;
  // The cast from `Any` would take a whole sequence for one element.
  if (from == ArgType::Any &&
      includes(kind_set(Kind::Tuple, Kind::List), ArgumentSource<Source>::kind(argument))) {
    return std::nullopt;
  }
  if (result->size() == parameter.length) return result;
  if (!is_single(parameter, from, argument)) return std::nullopt;
  std::vector<Value> copies(parameter.length, result->elements()[0]);
  return ValueAccess::adopt(result->kind(), ListNode::moved_from(copies));
}

/// Nothing if the argument does not fit. An error from a cast is given the argument's place.
template <class Source>
std::optional<Value> try_argument(const OperatorSpec& definition, std::size_t index,
                                  const Source& argument, bool with_casts) {
  const Arg& parameter = definition.parameters[index];
  const auto convert = [&]() -> std::optional<Value> {
    std::optional<Value> result = convert_by_table(parameter, argument, with_casts);
    if (result || !with_casts) return result;
    for (const OwnCast& cast : parameter.own_casts) {
      const std::optional<Value> taken = get_converter_by_type<Source>(cast.from)(argument);
      const std::optional<Value> made = taken ? cast.convert(*taken) : std::nullopt;
      if (!made) continue;
      result = convert_by_table(parameter, *made, true);
      if (result) return result;
      throw ConversionError(concat("its own cast from ", arg_type_text(cast.from), " gave ",
                                   ArgumentSource<Value>::describe(*made),
                                   ", which it does not take"));
    }
    return std::nullopt;
  };
  return converting_argument([&] { return definition.place(index); }, convert);
}

template <class Source>
Value convert_argument(const OperatorSpec& definition, std::size_t index, const Source& argument) {
  std::optional<Value> value = try_argument(definition, index, argument, true);
  if (!value)
    throw ConversionError(definition.misfit(index, ArgumentSource<Source>::describe(argument)));
  return std::move(*value);
}

}  // namespace detail
}  // namespace statekit

#ifndef STATEKIT_COMPILED
#include "statekit/convert/casts/operator_spec.ipp"
#endif
