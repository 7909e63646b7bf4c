// callables.hpp: a C++ callable as a `Function`.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include "statekit/value/value.hpp"

namespace statekit::detail {

/// Runs `action`, which converts one argument; an error in that is given the argument's place.
template <class Place, class Action>
decltype(auto) converting_argument(const Place& place, const Action& action) {
  try {
    return action();
  } catch (ConversionError& error) {
    ErrorDetails details = error.details();
    const bool joined = details.path.empty() || details.path.starts_with('[');
    details.path = concat(place(), joined ? "" : ".", details.path);
    error.amend(std::move(details));
    throw;
  }
}

/// Runs `action`, and gives what it returns as a Value; None if that is nothing.
template <class Action>
Value value_of_result(const Action& action) {
  using Result = decltype(action());
  if constexpr (std::is_void_v<Result>) {
    action();
    return {};
  } else if constexpr (std::is_convertible_v<Result, Value>) {
    return action();
  } else {
    return to_value(action());
  }
}

template <class Result, class... Types>
TypeList<Types...> parameters_of(Result (*)(Types...));
template <class Result, class Class, class... Types>
TypeList<Types...> parameters_of(Result (Class::*)(Types...) const);
template <class Callable>
auto parameters_of(const Callable&) -> decltype(parameters_of(&Callable::operator()));

template <class Callable>
class CallableFunction final : public Function {
 public:
  CallableFunction(std::string name, Callable callable, std::shared_ptr<const Function> backward)
      : name_(std::move(name)), callable_(std::move(callable)), backward_(std::move(backward)) {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] std::shared_ptr<const Function> backward() const override { return backward_; }

  [[nodiscard]] Value call(std::span<const Value> arguments, const Value& keywords) const override {
    if constexpr (std::is_invocable_v<const Callable&, std::span<const Value>, const Value&>) {
      return invoke(arguments, keywords);
    } else {
      if (!keywords.is_none() && keywords.size() != 0) {
        fail(concat("expected no keyword arguments, found ", keywords.size()));
      }
      if constexpr (std::is_invocable_v<const Callable&, std::span<const Value>>) {
        return invoke(arguments);
      } else {
        static_assert(
            requires { parameters_of(callable_); },
            "statekit: a function's callable has one const call operator, with no `auto` "
            "parameters; or it takes a std::span<const Value>");
        return invoke_typed(arguments, decltype(parameters_of(callable_)){});
      }
    }
  }

 private:
  [[noreturn]] void fail(std::string reason) const {
    throw ConversionError(ErrorDetails{.reason = std::move(reason), .path = concat(name_, "()")});
  }

  template <class... Types>
  [[nodiscard]] Value invoke(Types&&... arguments) const {
    return value_of_result(
        [&]() -> decltype(auto) { return callable_(std::forward<Types>(arguments)...); });
  }

  template <class... Types>
  [[nodiscard]] Value invoke_typed(std::span<const Value> arguments,
                                   TypeList<Types...> /*types*/) const {
    if (arguments.size() != sizeof...(Types)) {
      fail(concat("expected ", sizeof...(Types), sizeof...(Types) == 1 ? " argument" : " arguments",
                  ", found ", arguments.size()));
    }
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      return invoke(converting_argument(
          [&] { return concat(name_, "(): arguments[", Index, "]"); },
          [&] { return arguments[Index].template as<std::remove_cvref_t<Types>>(); })...);
    }(std::index_sequence_for<Types...>());
  }

  std::string name_;
  Callable callable_;
  std::shared_ptr<const Function> backward_;
};

inline const std::shared_ptr<const Function>& function_of(const Value& value) {
  return ValueAccess::boxed<std::shared_ptr<const Function>>(
      require_kind(value, kind_set(Kind::Function), "a function"));
}

}  // namespace statekit::detail
