// typed_overload.hpp: a C++ callable as an overload of an operator.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/python/operators/parameter_types.hpp"
#include "statekit/python/operators/results.hpp"

namespace statekit::python::detail {

/// Has the type of a callable as a plain function's. A member function's first parameter is `Self`.
template <class Self, class Result, class Class, class... Parameters>
auto plain_type_of(Result (Class::*)(Parameters...)) -> Result (*)(Self&, Parameters...);
template <class Self, class Result, class Class, class... Parameters>
auto plain_type_of(Result (Class::*)(Parameters...) const)
    -> Result (*)(const Self&, Parameters...);
template <class Self, class Result, class Class, class... Parameters>
auto plain_type_of(Result (Class::*)(Parameters...) &) -> Result (*)(Self&, Parameters...);
template <class Self, class Result, class Class, class... Parameters>
auto plain_type_of(Result (Class::*)(Parameters...) const&)
    -> Result (*)(const Self&, Parameters...);
template <class Result, class... Parameters>
auto plain_type_in(std::function<Result(Parameters...)>) -> Result (*)(Parameters...);
template <class Self, class Function>
auto plain_type_of(Function function)
    -> decltype(plain_type_in(std::function{std::move(function)}));

struct NoGuard {};

/// The guard among the extras of `def`. Ours lets a daemon thread outlast the interpreter's exit.
template <class... Extra>
struct GuardIn : std::type_identity<NoGuard> {};
template <class First, class... Rest>
struct GuardIn<First, Rest...> : GuardIn<Rest...> {};
template <class... Guards, class... Rest>
struct GuardIn<py::call_guard<Guards...>, Rest...>
    : py::call_guard<std::conditional_t<std::is_same_v<Guards, py::gil_scoped_release>, WithoutGil,
                                        Guards>...> {};

template <class Parameter>
[[gnu::always_inline]] inline bool fill_slot(slot_t<Parameter>& slot, OperatorCall& call,
                                             std::size_t index) {
  if (slot.read(call.arguments[index], call.shortcuts[index])) [[likely]]
    return true;
  const auto take = [](void* target, const Value& converted) {
    static_cast<slot_t<Parameter>*>(target)->take(converted);
  };
  return call.convert(index, !keeps_deferred<std::remove_cvref_t<Parameter>>(), take, &slot);
}

/// `Self` is the first parameter of a method, and otherwise void.
template <class Function, class Guard, class Result, class Self, class... Parameters>
class TypedOverload final : public Overload {
  static_assert(sizeof...(Parameters) <= max_operator_parameters,
                "statekit: an operator has at most 64 parameters");
  static_assert(!std::is_same_v<Guard, WithoutGil> ||
                    !(std::is_same_v<Parameters, py::object> || ... ||
                      std::derived_from<Result, py::object>),
                "statekit: without the GIL, a py::object can be neither copied nor returned");

 public:
  TypedOverload(const Signature& given, Function function)
      : Overload(given), function_(std::move(function)) {
    static constexpr std::array<ParameterType, sizeof...(Parameters)> all{
        parameter_type<Parameters>()...};
    types = all;
    is_method = !std::is_void_v<Self>;
  }

  PyObject* invoke(OperatorCall& call) override {
    try {
      return fill_and_run(call, std::index_sequence_for<Parameters...>());
    } catch (...) {
      raise_in_python();
      return nullptr;
    }
  }

  [[nodiscard]] std::string result_hint() const override {
    return operator_hint<std::remove_cvref_t<Result>>(false);
  }

 private:
  template <std::size_t... Index>
  [[gnu::always_inline]] PyObject* fill_and_run([[maybe_unused]] OperatorCall& call,
                                                std::index_sequence<Index...> /*indices*/) {
    [[maybe_unused]] std::tuple<slot_t<Parameters>...> slots;
    if (!(fill_slot<Parameters>(std::get<Index>(slots), call, Index) && ...)) return nullptr;
    if constexpr (std::is_void_v<Self>) {
      return run(std::get<Index>(slots).template get<Parameters>()...);
    } else {
      slot_t<Self> self;
      if (!self.read(call.self, {.is_any = true})) {
        core::converting_argument([&] { return signature.name() + "(): self"; },
                                  [&] { self.take(package().opaque_of(call.self)); });
      }
      return run(self.template get<Self>(), std::get<Index>(slots).template get<Parameters>()...);
    }
  }

  /// The result may refer to an argument, so it is converted while they all live.
  template <class... Given>
  [[gnu::always_inline]] PyObject* run(Given&&... given) {
    const auto guarded_call = [&]() -> Result {
      [[maybe_unused]] const Guard guard{};
      return std::invoke(function_, std::forward<Given>(given)...);
    };
    if constexpr (std::is_void_v<Result>) {
      guarded_call();
      return py::none().release().ptr();
    } else if constexpr (std::is_arithmetic_v<Result>) {
      return field_object(guarded_call()).release().ptr();  // The same, inlined.
    } else {
      return object_of_result(guarded_call()).release().ptr();
    }
  }

  Function function_;
};

template <class Function, class Guard, bool IsMethod, class Plain>
struct OverloadFor;

template <class Function, class Guard, bool IsMethod, class Result, class... Parameters>
struct OverloadFor<Function, Guard, IsMethod, Result (*)(Parameters...)>
    : std::type_identity<TypedOverload<Function, Guard, Result, void, Parameters...>> {
  static_assert(!IsMethod, "statekit: a method's function takes the object as its first parameter");
};

template <class Function, class Guard, class Result, class Self, class... Parameters>
struct OverloadFor<Function, Guard, true, Result (*)(Self, Parameters...)>
    : std::type_identity<TypedOverload<Function, Guard, Result, Self, Parameters...>> {};

/// The class that a `py::class_` binds; void for any other scope.
template <class Scope>
struct ClassOfScope : std::type_identity<void> {};
template <class Scope>
  requires requires { typename Scope::holder_type; }
struct ClassOfScope<Scope> : std::type_identity<typename Scope::type> {};

template <class Extra>
void apply_extra([[maybe_unused]] Overload& overload, [[maybe_unused]] const Extra& extra) {
  if constexpr (std::is_convertible_v<const Extra&, std::string_view>) {
    overload.doc = std::string_view(extra);
  } else {
    static_assert(core::is_instance_of<Extra, py::call_guard>,
                  "statekit: after the function, def takes a docstring and a py::call_guard; names "
                  "and defaults belong in the Signature");
  }
}

}  // namespace statekit::python::detail
