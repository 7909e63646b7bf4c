// operator_spec.ipp: the compiled part of operator_spec.hpp.
#pragma once

#include <algorithm>

#include "statekit/convert/casts/operator_spec.hpp"

namespace statekit::detail {

STATEKIT_FUNC std::size_t OperatorSpec::find(std::string_view parameter) const {
  std::size_t index = 0;
  while (index < parameters.size() && parameters[index].name != parameter) ++index;
  return index;
}

STATEKIT_FUNC ErrorDetails OperatorSpec::unknown(std::string_view parameter) const {
  std::string names;
  for (const Arg& known : parameters) names += concat(names.empty() ? "" : ", ", known.name);
  return {.reason = concat("there is no argument ", quote(parameter)),
          .path = concat(name, "()"),
          .hint = names.empty() ? "it takes none" : concat("it takes ", names)};
}

STATEKIT_FUNC ErrorDetails OperatorSpec::too_many(std::size_t count) const {
  return {.reason = concat("expected at most ", positional, " positional argument",
                           positional == 1 ? "" : "s", ", found ", count),
          .path = concat(name, "()"),
          .hint = positional == parameters.size()
                      ? ""
                      : concat(parameters[positional].name, " is keyword-only")};
}

STATEKIT_FUNC ErrorDetails OperatorSpec::given_twice(std::size_t index) const {
  return {.reason = "it was given both by position and by name", .path = place(index)};
}

STATEKIT_FUNC ErrorDetails OperatorSpec::missing(std::size_t index) const {
  return {.reason = concat("expected ", accepted_by(parameters[index]),
                           ", but this required argument is missing"),
          .path = place(index)};
}

STATEKIT_FUNC ErrorDetails OperatorSpec::misfit(std::size_t index, std::string_view found) const {
  return {.reason = concat("expected ", accepted_by(parameters[index]), ", found ", found),
          .path = place(index)};
}

STATEKIT_FUNC void OperatorSpec::fail(std::size_t index, std::string reason) const {
  throw ConversionError(ErrorDetails{.reason = std::move(reason), .path = place(index)});
}

STATEKIT_FUNC void OperatorSpec::complete(std::size_t index) {
  Arg& parameter = parameters[index];
  for (const OwnCast& cast : parameter.own_casts) {
    if (!cast.convert)
      fail(index, concat("its own cast from ", arg_type_text(cast.from), " has no function"));
  }
  if (parameter.length == 0) return;
  if (sequence_kind(parameter.type) == Kind::None) {
    fail(index, concat("expected a tuple or a list as the type that has a length, found ",
                       arg_type_text(parameter.type)));
  }
  const ArgType element = element_arg_type(parameter.type);
  if (std::find(parameter.casts.begin(), parameter.casts.end(), element) == parameter.casts.end())
    parameter.casts.push_back(element);
}

STATEKIT_FUNC std::string accepted_by(const Arg& parameter) {
  std::vector<std::string> all;
  const auto add = [&](ArgType type, std::size_t length) {
    std::string text(arg_type_text(type));
    if (length != 0 && sequence_kind(type) != Kind::None) {
      const ArgType element = element_arg_type(type);
      text = concat(kind_name(sequence_kind(type)), " of ", length, " ",
                    element == ArgType::Any ? "value" : arg_type_text(element),
                    length == 1 ? "" : "s");
    }
    all.push_back(std::move(text));
  };
  add(parameter.type, parameter.length);
  for (const ArgType cast : parameter.casts) add(cast, parameter.length);
  for (const OwnCast& cast : parameter.own_casts) {
    all.push_back(cast.description.empty() ? std::string(arg_type_text(cast.from))
                                           : cast.description);
  }
  if (parameter.optional) all.emplace_back("None");
  std::string text = all[0];
  for (std::size_t index = 1; index < all.size(); ++index)
    text += concat(index + 1 == all.size() ? " or " : ", ", all[index]);
  return text;
}

}  // namespace statekit::detail
