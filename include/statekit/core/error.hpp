// error.hpp: the exceptions, which all read "file: path: reason (offset N); hint".
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

#include "statekit/core/base/text.hpp"
#include "statekit/core/inlining.hpp"

namespace statekit {

/// The parts of an error's message. Only `reason` is required.
struct ErrorDetails {
  std::string reason{};                   ///< What was wanted, and what was found.
  std::string path{};                     ///< Where in the state, such as `layers[2].weight`.
  std::optional<std::uint64_t> offset{};  ///< Where in the input.
  std::string hint{};                     ///< The likely cause, or the remedy.
  std::string file{};                     ///< The file, if one was being read or written.
  bool reason_names_path = false;  ///< The message does not repeat the path before the reason.
};

/// The base of statekit's errors. `what()` is one message made from the `ErrorDetails`.
class Error : public std::runtime_error {
 public:
  /// From a reason alone, or from all the parts. Derived classes take the same.
  explicit Error(const std::string& reason) : Error(ErrorDetails{.reason = reason}) {}
  [[gnu::cold]] explicit Error(ErrorDetails details);
  // There are no moves, so that no error is ever left without its details.
  Error(const Error&) = default;
  Error& operator=(const Error&) = default;

  /// Where in the state, such as `layers[2].weight`; empty at the top.
  [[nodiscard]] const std::string& path() const noexcept { return details().path; }
  /// Where in the input, in bytes, if that is known.
  [[nodiscard]] std::optional<std::uint64_t> offset() const noexcept { return details().offset; }
  /// The parts of the message.
  [[nodiscard]] const ErrorDetails& details() const noexcept { return *details_; }

  /// Replaces the parts, for a handler that knows more than the thrower did and then rethrows.
  [[gnu::cold]] void amend(ErrorDetails details);

 protected:
  Error() : std::runtime_error("") {}

 private:
  std::shared_ptr<const ErrorDetails> details_;  // Shared, so that copying cannot throw.
};

namespace detail {

/// The base of errors that can be joined into one. A virtual base is constructed by the most
/// derived class, which may be a user's or `std::throw_with_nested`'s, so it is filled afterwards.
template <int Distinction>
class JoinableError : public virtual Error {
 public:
  [[gnu::cold, gnu::noinline]] explicit JoinableError(const std::string& reason) {
    amend({.reason = reason});
  }
  [[gnu::cold, gnu::noinline]] explicit JoinableError(ErrorDetails details) {
    amend(std::move(details));
  }
  JoinableError(const JoinableError& other) noexcept : Error(other) { Error::operator=(other); }
  JoinableError& operator=(const JoinableError&) = default;

 protected:
  JoinableError() = default;
};

}  // namespace detail

/// The input is malformed, damaged or over a limit.
class DecodeError : public detail::JoinableError<0> {
 public:
  using JoinableError::JoinableError;

 protected:
  DecodeError() = default;
};

/// The state cannot be stored.
class EncodeError : public Error {
 public:
  using Error::Error;
};

/// A value does not fit a type.
class ConversionError : public detail::JoinableError<1> {
 public:
  using JoinableError::JoinableError;

 protected:
  ConversionError() = default;
};

/// There is no such key, index or name.
class NotFoundError : public Error {
 public:
  using Error::Error;
};

/// The operating system refused a file operation.
class IoError : public Error {
 public:
  /// From the parts of the message, and the system's error.
  explicit IoError(ErrorDetails details, std::error_code code = {})
      : Error(std::move(details)), code_(code) {}

  /// The system's error, or an empty code if it gave none.
  [[nodiscard]] std::error_code code() const noexcept { return code_; }

 private:
  std::error_code code_;
};

namespace detail {

/// Well-formed input that does not fit the type asked for. It is both errors, so that one handler
/// catches every way in which a file can be wrong, and another can still tell this way apart.
class MisfitError : public DecodeError, public ConversionError {
 public:
  explicit MisfitError(ErrorDetails details) : DecodeError(std::move(details)) {}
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

#ifndef STATEKIT_COMPILED
#include "statekit/core/base/error.ipp"
#endif
