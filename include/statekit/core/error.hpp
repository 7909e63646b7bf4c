// error.hpp: the exceptions, which all read "file: path: reason (offset N); hint".
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

#include "statekit/core/text.hpp"

namespace statekit {

/// The parts of an error's message. Only `reason` is required.
struct ErrorDetails {
  std::string reason{};                   ///< What was wanted, and what was found.
  std::string path{};                     ///< Where in the state, such as `layers[2].weight`.
  std::optional<std::uint64_t> offset{};  ///< Where in the input.
  std::string hint{};                     ///< The likely cause, or the remedy.
  std::string file{};
};

class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& reason) : Error(ErrorDetails{.reason = reason}) {}
  explicit Error(ErrorDetails details) : std::runtime_error("") { amend(std::move(details)); }

  [[nodiscard]] const char* what() const noexcept override { return state_->message.c_str(); }
  [[nodiscard]] const std::string& path() const noexcept { return details().path; }
  [[nodiscard]] std::optional<std::uint64_t> offset() const noexcept { return details().offset; }
  [[nodiscard]] const ErrorDetails& details() const noexcept { return state_->details; }

  /// Replaces the parts, for a handler that knows more than the thrower did and then rethrows.
  [[gnu::cold, gnu::noinline]] void amend(ErrorDetails details) {
    std::string message;
    if (!details.file.empty()) message.append(detail::printable(details.file, 4096)).append(": ");
    if (!details.path.empty()) message.append(details.path).append(": ");
    message += details.reason;
    if (details.offset) message += detail::concat(" (offset ", *details.offset, ")");
    if (!details.hint.empty()) message.append("; ").append(details.hint);
    state_ = std::make_shared<State>(State{std::move(details), std::move(message)});
  }

 protected:
  Error() : std::runtime_error("") {}

 private:
  struct State {
    ErrorDetails details;
    std::string message;
  };
  std::shared_ptr<const State> state_;  // Shared, so that copying an exception cannot throw.
};

/// The input is malformed, damaged or over a limit.
class DecodeError : public virtual Error {
 public:
  using Error::Error;
};

/// The state cannot be stored.
class EncodeError : public Error {
 public:
  using Error::Error;
};

/// A value does not fit a type.
class ConversionError : public virtual Error {
 public:
  using Error::Error;
};

/// There is no such key, index or name.
class NotFoundError : public Error {
 public:
  using Error::Error;
};

/// The operating system refused a file operation.
class IoError : public Error {
 public:
  explicit IoError(ErrorDetails details, std::error_code code = {})
      : Error(std::move(details)), code_(code) {}

  [[nodiscard]] std::error_code code() const noexcept { return code_; }

 private:
  std::error_code code_;
};

namespace detail {

/// Well-formed input that does not fit the type asked for. It is both errors, so that one handler
/// catches every way in which a file can be wrong, and another can still tell this way apart.
class MisfitError final : public DecodeError, public ConversionError {
 public:
  explicit MisfitError(ErrorDetails details) : Error(std::move(details)) {}
};

/// Runs `action`; an `Error` that leaves it and names no file is given this one.
template <class Action>
decltype(auto) naming_file(const std::string& file, Action&& action) {
  try {
    return std::forward<Action>(action)();
  } catch (Error& error) {
    ErrorDetails details = error.details();
    if (details.file.empty()) details.file = file;
    error.amend(std::move(details));
    throw;
  }
}

}  // namespace detail
}  // namespace statekit
