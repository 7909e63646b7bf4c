// borrowed_call.hpp: a callable that is lent to a function, so that this need not be a template.
#pragma once

namespace statekit::detail {

/// Refers to a callable of these arguments, which must outlive it. By default it does nothing.
template <class... Arguments>
class BorrowedCall {
 public:
  BorrowedCall() = default;

  template <class Callable>
  BorrowedCall(const Callable& callable)  // NOLINT(google-explicit-constructor): it takes a lambda.
      : callable_(&callable), call_(&call<Callable>) {}

  void operator()(Arguments... arguments) const { call_(callable_, arguments...); }

 private:
  template <class Callable>
  static void call(const void* callable, Arguments... arguments) {
    (*static_cast<const Callable*>(callable))(arguments...);
  }

  static void do_nothing(const void* /*callable*/, Arguments... /*arguments*/) {}

  const void* callable_ = nullptr;
  void (*call_)(const void*, Arguments...) = &do_nothing;
};

}  // namespace statekit::detail
