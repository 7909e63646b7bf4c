// fit.hpp: reads data into a C++ object, by one set of rules for messages, Values and Python.
#pragma once

#include <string>
#include <type_traits>
#include <utility>

#include "statekit/reflect/walk/fit_container.hpp"
#include "statekit/reflect/walk/fit_parts.hpp"
#include "statekit/reflect/walk/fit_pointer.hpp"
#include "statekit/reflect/walk/fit_record.hpp"
#include "statekit/reflect/walk/fit_scalar.hpp"
#include "statekit/reflect/walk/fit_variant.hpp"
#include "statekit/reflect/walk/relocation.hpp"
#include "statekit/reflect/walk/source.hpp"
#include "statekit/reflect/wide_integer.hpp"

namespace statekit::detail {

/// Reads a value that has no markers left into a type that is written as itself.
template <class Source, class T>
STATEKIT_INLINE void fit_bare(Source& source, T& out) {
  using enum Category;
  if constexpr (In<T, Extension>) {
    extension<T>::fit(source, out);
  } else if constexpr (In<T, Bool>) {
    if (source.kind() != Kind::Bool) refuse(source, "bool");
    out = source.boolean();
  } else if constexpr (In<T, Integer>) {
    out = static_cast<T>(fit_integer<integer_t<T>>(source));
  } else if constexpr (In<T, Float>) {
    out = fit_real<T>(source, label_of<T>);
  } else if constexpr (In<T, Text>) {
    static_assert(std::is_same_v<T, std::string>,
                  "statekit: a string_view cannot own what is read; use std::string");
    out = std::string(fit_text(source));  // Far fewer instructions than assign.
  } else if constexpr (In<T, Enum>) {
    if constexpr (RemembersMembers<Source, T>) {
      out = source.template remembered_member<T>();
    } else {
      out = fit_member<T>(source);
    }
    detail::run_load_hooks(source.context(), out);
  } else if constexpr (In<T, Record>) {
    static_assert(Concrete<T>, "statekit: read a class that has subtypes through a smart pointer");
    detail::fit_record(source, out);
  } else if constexpr (In<T, Sequence, Set>) {
    detail::fit_elements(source, out, label_of<T>);
  } else if constexpr (In<T, Map>) {
    detail::fit_map(source, out);
  } else if constexpr (In<T, Tuple>) {
    detail::fit_tuple(source, out, std::make_index_sequence<std::tuple_size_v<T>>());
  } else if constexpr (In<T, Complex>) {
    detail::fit_complex(source, out);
  } else if constexpr (In<T, Blob>) {
    source.kind() == Kind::Bytes ? detail::fit_blob(source, out)
                                 : detail::fit_elements(source, out, label_of<T>);
  } else if constexpr (In<T, Nothing>) {
    if (source.kind() != Kind::None) refuse(source, "None");
    source.none();
  } else {
    explain_unsupported<T>();
  }
}

template <class Source, class T>
STATEKIT_INLINE void fit_adapted(Source& source, T& out) {
  if constexpr (StandardAtomic<T>) {
    out.store(make<T>(source).load());
  } else if constexpr (std::is_move_assignable_v<T>) {
    out = make<T>(source);
  } else {
    static_assert(std::is_move_assignable_v<T>,
                  "statekit: what adapt<T>::from_state gives cannot be assigned; hold this type by "
                  "a std::unique_ptr, or list its fields in statekit::describe<T>");
  }
}

template <class Source, class T>
[[gnu::cold, gnu::noinline]] void fit_marked(Source& source, T& out) {
  source.through_marker([&] { detail::fit_by_call(source, out); });
}

/// On failure `out` is valid, but may be partly overwritten.
template <class Source, class T>
STATEKIT_INLINE void fit(Source& source, T& out) {
  using enum Category;
  static_assert(IsSource<Source>);
  if constexpr (TakesObject<Source, T>) {
    if (source.takes_object(out)) return;
  }
  // The transparent types leave markers in place, for a shared_ptr inside them to find.
  if constexpr (In<T, Optional>) {
    detail::fit_optional(source, out);
  } else if constexpr (In<T, Pointer>) {
    detail::fit_pointer(source, out, family_of<pointee_t<T>>);
  } else if constexpr (In<T, Variant>) {
    detail::fit_alternative(source, out, parts_of<T>());
  } else if constexpr (In<T, Adapted>) {
    detail::fit_adapted(source, out);
  } else if constexpr (KeepsMarkers<T>) {
    extension<T>::fit(source, out);
  } else if (source.at_marker()) {
    detail::fit_marked(source, out);
  } else {
    detail::fit_bare(source, out);
  }
}

/// Reads a whole message, Value or Python object.
template <class T, class Source>
T make_whole(Source& source) {
  return detail::make_then([&] { return make<T>(source); }, [&] { source.context().finish(); });
}

}  // namespace statekit::detail
