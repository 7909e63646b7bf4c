// watching_loader.hpp: makes any pybind11 function raise if it changes a frozen copy.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/python/cpython/instance_flags.hpp"
#include "statekit/python/package/interface.hpp"
#include "statekit/python/pybind11/instance_access.hpp"

#if STATEKIT_DETAIL_PYBIND11_INTERNALS

namespace statekit::python::detail::internals {

/// The class that a parameter refers to: through a reference, a pointer or a `shared_ptr`.
template <class Parameter, class Bare = std::remove_cvref_t<Parameter>>
struct Referent : std::conditional<std::is_lvalue_reference_v<Parameter>,
                                   std::remove_reference_t<Parameter>, void> {};
template <class Parameter, class T>
struct Referent<Parameter, T*> : std::type_identity<T> {};
template <class Parameter, class T>
struct Referent<Parameter, std::shared_ptr<T>> : std::type_identity<T> {};

/// Is cast as `T` is, but is no `MayChange`.
template <class T>
struct Watched;

template <class T>
inline constexpr bool is_watched = false;
template <class T>
inline constexpr bool is_watched<Watched<T>> = true;

template <class Parameter, class Bare = py::detail::intrinsic_t<Parameter>>
using watched_t = std::conditional_t<std::is_pointer_v<std::remove_reference_t<Parameter>>,
                                     Watched<Bare>*, Watched<Bare>&>;

template <class Parameter, class Caster = py::detail::make_caster<Parameter>>
concept CastsAlike = std::is_same_v<typename Caster::template cast_op_type<Parameter&&>,
                                    typename Caster::template cast_op_type<watched_t<Parameter>&&>>;

template <class Parameter, class T = typename Referent<Parameter>::type>
concept MayChange =
    std::is_class_v<T> && !std::is_const_v<T> && !is_watched<T> &&
    std::is_base_of_v<py::detail::type_caster_generic, py::detail::make_caster<Parameter>> &&
    CastsAlike<Parameter>;

/// pybind11's loader of arguments, but one whose call raises if it changes a frozen copy.
template <class... Parameters>
class WatchingLoader
    : public py::detail::argument_loader<
          std::conditional_t<MayChange<Parameters>, watched_t<Parameters>, Parameters>...> {
  using Loader = py::detail::argument_loader<
      std::conditional_t<MayChange<Parameters>, watched_t<Parameters>, Parameters>...>;

 public:
  bool load_args(py::detail::function_call& call) {
    call_ = &call;
    return Loader::load_args(call);
  }

  template <class Return, class Guard, class Function>
  auto call(Function&& function) && -> decltype(std::declval<Loader>().template call<Return, Guard>(
      function)) {
    const auto run = [&]() -> decltype(auto) {
      return static_cast<Loader&&>(*this).template call<Return, Guard>(
          std::forward<Function>(function));
    };
    std::size_t at = 0;
    const std::array lent{Lent{frozen_at<Parameters>(at++), is_holder<Parameters>}...};
    bool any_frozen = false;
    for (const Lent& argument : lent) any_frozen = any_frozen || argument.frozen != nullptr;
    if (!any_frozen) [[likely]]
      return run();
    if constexpr (std::is_move_constructible_v<decltype(run())>) {
      const auto guard =
          package().guard_frozen(lent, call_->func.is_method ? call_->func.scope : py::handle());
      decltype(auto) result = run();
      guard->require_unchanged();
      return std::forward<decltype(result)>(result);
    } else {
      return run();
    }
  }

 private:
  template <class Parameter>
  static constexpr bool is_holder =
      std::is_same_v<std::remove_cvref_t<Parameter>,
                     std::shared_ptr<typename Referent<Parameter>::type>>;

  template <class Parameter>
  PyObject* frozen_at([[maybe_unused]] std::size_t at) const {
    if constexpr (MayChange<Parameter>) {
      PyObject* argument = call_->args[at].ptr();
      if (Py_TYPE(argument)->tp_weaklistoffset > 0 && Frozen::is_on(argument)) return argument;
    }
    return nullptr;
  }

  // It has no initializer, so that the constructor does what that of pybind11's own loader does,
  // which a file without this header may give the linker under the same name.
  const py::detail::function_call* call_;
};

}  // namespace statekit::python::detail::internals

namespace pybind11::detail {

template <class T>
struct intrinsic_type<statekit::python::detail::internals::Watched<T>> : intrinsic_type<T> {};

template <class... Parameters>
  requires(statekit::python::detail::internals::MayChange<Parameters> || ...)
class argument_loader<Parameters...>
    : public statekit::python::detail::internals::WatchingLoader<Parameters...> {};

}  // namespace pybind11::detail
#endif
