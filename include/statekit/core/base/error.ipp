// error.ipp: the compiled part of error.hpp.
#pragma once

#include "statekit/core/error.hpp"

namespace statekit {

[[gnu::noinline]] STATEKIT_STRUCTOR Error::Error(ErrorDetails details) : std::runtime_error("") {
  amend(std::move(details));
}

[[gnu::noinline]] STATEKIT_FUNC void Error::amend(ErrorDetails details) {
  std::string message;
  if (!details.file.empty()) message.append(detail::printable(details.file, 4096)).append(": ");
  if (!details.path.empty() && !details.reason_names_path)
    message.append(details.path).append(": ");
  message += details.reason;
  if (details.offset) message += detail::concat(" (offset ", *details.offset, ")");
  if (!details.hint.empty()) message.append("; ").append(details.hint);
  std::runtime_error::operator=(std::runtime_error(message));
  details_ = std::make_shared<ErrorDetails>(std::move(details));
}

}  // namespace statekit
