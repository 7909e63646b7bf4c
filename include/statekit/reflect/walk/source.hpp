// source.hpp: the interface through which any data is read, and what all readings share.
//
// A source is a cursor that stands at one value. Reading the value uses it up.
//
//   context()                    the state of this reading
//   kind(), stored_type()        look at the value, through any markers
//   at_marker()                  whether the value has an identity or a note, to be dealt with
//   first: marker_token()                 a pointer that is the same wherever the value recurs
//   through_marker(Action)         runs the action at what is inside; through_markers, inside all
//   none() boolean() integer() real() complex() text() member() tensor()
//   has_layout(info)             true only at a record of that very name and version; a shortcut
//   Elements(source)             size(), and next() to stand at each element
//   Items(source)                size(), next_key() and next_value()
//   Fields(source, info, step)   like NamedFields
//   forward(sink)                walks the value into a sink
//   pass(), skip()               go past the value; the latter says whether it held tensors
//   bookmark(), rewind(mark)     to try again
//   foreign(type_info)           the object that an opaque value stands for, or null
//
// and may offer `takes_object(out)`, `remembered_member<E>()`, `build_value<Builder>()`,
// `stored_fields()`, `Elements::copy_numbers(out)` and `Fields::in_order()`.
#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include "statekit/reflect/walk/field_matching.hpp"

namespace statekit::detail {

template <class Source, class T>
STATEKIT_INLINE void fit(Source& source, T& out);

/// Defined with `Value`, which upgrade hooks work on.
template <class Source, class T>
void fit_upgraded(Source& source, T& out, int stored_version);

/// Reads a new `T` that has no default value, by making its parts first.
template <class T, class Source>
T make_from_parts(Source& source);

template <class T>
void validate(const ReadContext& context, [[maybe_unused]] const T& object) {
  if constexpr (Validated<T>) {
    if (context.mismatch_count() == 0) context.run_hook([&] { describe<T>::validate(object); });
  }
}

// NOLINTBEGIN(*-invalid-enum-default-initialization): reading replaces the default.
template <class T>
constexpr bool is_default_constructible = requires { T(); };

/// A function of its own, so that g++ builds the result in place.
template <class T, class Source>
T make_over_default(Source& source) {
  T made = T();
  detail::fit(source, made);
  return made;
}

/// Reads a new `T`.
template <class T, class Source>
T make(Source& source) {
  if constexpr (In<T, Category::Adapted>) {
    static_assert(Restorable<T>,
                  "statekit: adapt<T> needs static T from_state(State), to undo its get_state");
    auto state = make<state_t<T>>(source);
    std::optional<T> made;
    if constexpr (Restorable<T>) {
      source.context().run_hook([&] { made.emplace(adapt<T>::from_state(std::move(state))); });
    }
    detail::validate(source.context(), *made);
    return std::move(*made);
  } else if constexpr (In<T, Category::Unsupported>) {
    explain_unsupported<T>();
    __builtin_unreachable();
  } else if constexpr (!is_default_constructible<T>) {
    return make_from_parts<T>(source);
  } else {
    return make_over_default<T>(source);
  }
}

// NOLINTEND(*-invalid-enum-default-initialization)

}  // namespace statekit::detail
