// def.hpp: a Python function whose arguments a Signature binds and casts.
//
//   sk::python::def(m, {"pool", {{"x", Tensor}, {.name = "size", .type = TupleInt, .length = 2}}},
//                   [](const sk::Tensor& x, std::array<int, 2> size) { ... });
#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/convert/signature.hpp"
#include "statekit/python/errors.hpp"
#include "statekit/python/operators/typed_overload.hpp"

namespace statekit::python {

/// Defines `signature.name()` in a module, or adds an overload to what `def` has put there. In a
/// `py::class_` it is a method, and `function` takes the object first.
///
/// `function` has one parameter for each of the signature's, and is a `ConversionError` here if
/// they do not suit each other. `extra` may be a docstring and a `py::call_guard`.
template <class Scope, class Function, class... Extra>
void def(const Scope& scope, const Signature& signature, Function function, const Extra&... extra) {
  using Class = typename detail::ClassOfScope<Scope>::type;
  if constexpr (requires { detail::plain_type_of<Class>(std::move(function)); }) {
    using Made = typename detail::OverloadFor<
        Function, typename detail::GuardIn<Extra...>::type, !std::is_void_v<Class>,
        decltype(detail::plain_type_of<Class>(std::move(function)))>::type;
    register_errors();
    auto overload = std::make_unique<Made>(signature, std::move(function));
    (detail::apply_extra(*overload, extra), ...);
    detail::package().define_operator(scope, std::move(overload));
  } else {
    static_assert(sizeof(Function) == 0,
                  "statekit: def takes a function, a callable that has one call operator and no "
                  "`auto` parameters or, in a py::class_, a member function");
  }
}

}  // namespace statekit::python
