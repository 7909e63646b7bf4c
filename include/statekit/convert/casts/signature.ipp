// signature.ipp: the compiled part of signature.hpp.
#pragma once

#include "statekit/convert/signature.hpp"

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

STATEKIT_FUNC void OperatorSpec::fail(std::size_t index, std::string reason) const {
  throw ConversionError(ErrorDetails{.reason = std::move(reason), .path = place(index)});
}

STATEKIT_FUNC std::string accepted_by(const Arg& parameter) {
  std::string text(arg_type_text(parameter.type));
  const std::size_t others = parameter.casts.size() + (parameter.optional ? 1 : 0);
  for (std::size_t index = 0; index < others; ++index) {
    text += index + 1 == others ? " or " : ", ";
    text += index < parameter.casts.size() ? arg_type_text(parameter.casts[index]) : "None";
  }
  return text;
}

}  // namespace statekit::detail
