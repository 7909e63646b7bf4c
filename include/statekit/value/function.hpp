// function.hpp: making a function Value from a C++ callable, and calling any function Value.
#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "statekit/value/value.hpp"
#include "statekit/value/walk/callables.hpp"

namespace statekit {

/// A function Value. `callable` takes typed parameters, such as `(const Tensor& x, double scale)`,
/// which are read by `Value::as`; or `(std::span<const Value> arguments)`, with or without a
/// `const Value& keywords` after it. It returns what `to_value` takes, or nothing. Any thread may
/// call it. `backward` is another function Value, or None.
template <class Callable>
Value make_function(std::string name, Callable callable, const Value& backward = {}) {
  return std::make_shared<detail::CallableFunction<Callable>>(
      std::move(name), std::move(callable),
      backward.is_none() ? nullptr : detail::function_of(backward));
}

/// Calls a function Value. `keywords` is a dict with str keys, or None.
inline Value call(const Value& function, std::span<const Value> arguments,
                  const Value& keywords = {}) {
  return detail::function_of(function)->call(arguments, keywords);
}
inline Value call(const Value& function, std::initializer_list<Value> arguments = {},
                  const Value& keywords = {}) {
  return call(function, std::span(arguments.begin(), arguments.size()), keywords);
}

/// A function Value's backward function, or None.
inline Value backward_of(const Value& function) {
  return detail::function_of(function)->backward();
}

}  // namespace statekit
