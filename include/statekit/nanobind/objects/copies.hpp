// copies.hpp: shallow copies, also of records whose copy constructor does not compile.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <type_traits>

#include "statekit/nanobind/objects/errors.hpp"
#include "statekit/value/value.hpp"

namespace statekit::nanobind::detail {

/// The standard trait is wrong for a struct with a vector of `unique_ptr`.
template <class T>
concept CopiesWell = std::is_copy_constructible_v<T> &&
                     !core::holds<T, core::Holds::unique_pointer | core::Holds::pinned_element>;

/// Makes a Value that holds each `shared_ptr` itself, and not its content.
struct PointerKeeper : core::ValueBuilder {
  using ValueBuilder::ValueBuilder;

  template <class T>
  bool takes_object(const std::shared_ptr<T>& pointer) {
    push(pointer ? Value(Opaque::of(std::const_pointer_cast<std::remove_const_t<T>>(pointer)))
                 : Value());
    return true;
  }
};

/// It shares the original's tensors, and the objects behind its `shared_ptr`s.
template <class T>
T copy_of(const T& original) {
  if constexpr (CopiesWell<T>) {
    return original;
  } else {
    core::WalkContext context(core::Activity::Converting, Limits().max_depth);
    PointerKeeper keeper(context);
    core::emit(keeper, original);
    return from_value<T>(keeper.take());
  }
}

}  // namespace statekit::nanobind::detail

/// Else `nb::class_` would compile the copy constructor. nanobind itself looks into containers.
template <class T>
  requires std::is_copy_constructible_v<T> && (!requires { typename T::value_type; }) &&
           statekit::detail::In<T, statekit::detail::Category::Record> &&
           (!statekit::nanobind::detail::CopiesWell<T>)
struct nanobind::detail::is_copy_constructible<T, int> : std::false_type {};
