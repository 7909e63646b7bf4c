// variable.ipp: the compiled part of variable.hpp.
#pragma once

#include "statekit/runtime/variable.hpp"

namespace statekit {

STATEKIT_FUNC std::string Variable::type_name() const {
  if (empty()) refuse_empty("a value");
  return std::string(content_->untyped ? content_->untyped->value().type_name()
                                       : content_->type->name);
}

[[gnu::noinline]] STATEKIT_FUNC void Variable::refuse_empty(std::string_view wanted) {
  throw NotFoundError(detail::concat("expected ", wanted, ", found an empty variable"));
}

[[gnu::noinline]] STATEKIT_FUNC void Variable::refuse_type(std::string_view label,
                                                           const std::type_info& wanted,
                                                           bool can_be_read) const {
  const detail::HeldType& held = *content_->type;
  const std::string found = detail::cpp_name(held.type());
  const bool converts = can_be_read && held.emit != nullptr;
  const std::string hint = detail::concat("read it with get<", found, ">()",
                                          converts ? ", or convert a copy with as<T>()" : "");
  if (label == held.name) refuse(detail::cpp_name(wanted), found, hint);
  refuse(label, held.name, hint);
}

[[gnu::noinline]] STATEKIT_FUNC void Variable::refuse(std::string_view wanted,
                                                      std::string_view found,
                                                      std::string_view hint) {
  throw ConversionError(ErrorDetails{
      .reason = detail::concat("expected ", wanted, ", found a variable that holds ", found),
      .hint = std::string(hint)});
}

}  // namespace statekit
