// source.hpp: the interface through which any data is read, and what all readings share.
#pragma once

#include <concepts>
#include <exception>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "statekit/core/base/type_id.hpp"
#include "statekit/reflect/walk/field_matching.hpp"
#include "statekit/reflect/walk/sink.hpp"

namespace statekit::detail {

/// A source is a cursor that stands at one value. Reading the value uses it up. `forward(sink)`
/// walks the value into a sink. A marker is an identity or a note, which is dealt with first.
template <class Source>
concept IsSource = requires(Source& source, Action action, const RecordInfo& info, PathFrame& frame,
                            typename Source::Elements& elements, typename Source::Items& items) {
  { source.context() } -> std::same_as<ReadContext&>;
  // These look at the value, through any markers.
  { source.kind() } -> std::same_as<Kind>;
  { source.stored_type() } -> std::same_as<StoredType>;
  source.has_layout(info);  // True only at a record of that very name and version; a shortcut.
  source.at_marker();
  source.marker_token();          // A pointer that is the same wherever the value recurs.
  source.through_marker(action);  // Runs it at what is inside.
  source.through_markers(action);
  source.none();
  source.boolean();
  source.integer();
  source.real();
  source.complex();
  source.text();
  source.member();
  source.tensor();
  source.foreign(type_id<int>());  // The object that an opaque value stands for, or null.
  void(typename Source::Elements(source).size());
  elements.next();
  void(typename Source::Items(source).size());
  items.next_key();
  items.next_value();
  void(typename Source::Fields(source, info, frame).next());
  source.pass();
  source.skip();  // As `pass`, and says whether the value held tensors.
  source.rewind(source.bookmark());
};

// What a source may offer besides `TakesObject`. A test names the sources that do.

template <class Source, class E>
concept RemembersMembers = requires(Source& source) { source.template remembered_member<E>(); };

/// All Values of one input are made by one `Builder`, so that they share what it shares.
template <class Source, class Builder>
concept BuildsValues = requires(Source& source) { source.template build_value<Builder>(); };

template <class Source>
concept CopiesNumbers = requires(typename Source::Elements& elements, double* numbers) {
  elements.is_packed() && elements.copy_numbers(numbers);
};

/// It appends the next elements to a sequence itself, and says how many.
template <class Source, class Sequence>
concept AppendsLeading =
    requires(typename Source::Elements& elements, Sequence& out, std::size_t count) {
      count = elements.append_leading(out, count);
    };

/// It can tell that the stored fields are the type's own, so that `next` need not be called.
template <class Source>
concept KnowsFieldOrder = requires(typename Source::Fields& fields) { fields.in_order(); };

template <class Source, class T>
STATEKIT_INLINE void fit(Source& source, T& out);

/// `fit` by a call, for the places that are seldom reached, so that they compile quickly.
template <class Source, class T>
[[gnu::noinline]] void fit_by_call(Source& source, T& out) {
  detail::fit(source, out);
}

/// Defined with `Value`, which upgrade hooks work on.
template <class Source, class T>
void fit_upgraded(Source& source, T& out, int stored_version);

/// Defined with `Value`: reads a new `T` from an int.
template <class T>
T make_from_integer(ReadContext& context, const Integer& number);

template <class T>
concept Movable = std::is_move_constructible_v<T>;

/// A new object that takes the place of one which need not be movable. See relocation.hpp.
template <class T>
T relocate(T& object);

/// Reads a new `T` that has no default value, by making its parts first.
template <class T, class Source>
T make_from_parts(Source& source);

template <class T>
void validate(const ReadContext& context, [[maybe_unused]] const T& object) {
  if constexpr (Validated<T>) {
    if (context.mismatch_count() == 0) context.run_hook([&] { describe<T>::validate(object); });
  }
}

template <class T>
void after_load(const ReadContext& context, [[maybe_unused]] T& object) {
  if constexpr (HasAfterLoad<T>) {
    if (context.mismatch_count() == 0) context.run_hook([&] { describe<T>::after_load(object); });
  }
}

/// Runs the hooks of an object that has just been read.
template <class T>
void run_load_hooks(const ReadContext& context, T& object) {
  detail::after_load(context, object);
  detail::validate(context, object);
}

// NOLINTBEGIN(*-invalid-enum-default-initialization): reading replaces the default.
template <class T>
constexpr bool is_default_constructible = requires { T(); };

/// It is made where it will stay, and then read into.
template <class T>
concept Pinned = !Movable<T> && is_default_constructible<T>;

/// A function of its own, so that g++ builds the result in place.
template <class T, class Source>
T make_over_default(Source& source) {
  T made = T();
  detail::fit(source, made);
  if constexpr (Movable<T>) {
    return made;
  } else {
    return detail::relocate(made);
  }
}

/// Restores an adapted type that cannot be moved.
template <class T>
T make_from_state(const ReadContext& context, state_t<T>&& state) {
  const auto restore = [&]() -> T {
    try {
      return T(adapt<T>::from_state(std::move(state)));
    } catch (const std::exception&) {
      context.run_hook([] { throw; });
      throw;
    }
  };
  if constexpr (Hooked<T>) {
    T made = restore();
    detail::run_load_hooks(context, made);
    return detail::relocate(made);
  } else {
    return restore();
  }
}

/// Reads a new `T`.
template <class T, class Source>
T make(Source& source) {
  if constexpr (In<T, Category::Adapted> && !Movable<T> && Restorable<T>) {
    return make_from_state<T>(source.context(), make<state_t<T>>(source));
  } else if constexpr (In<T, Category::Adapted>) {
    static_assert(Restorable<T>,
                  "statekit: adapt<T> needs static T from_state(State), to undo its get_state");
    auto state = make<state_t<T>>(source);
    if constexpr (requires { adapt<T>::charge_for_state(source.context(), state); })
      adapt<T>::charge_for_state(source.context(), state);
    std::optional<T> made;
    if constexpr (Restorable<T>) {
      source.context().run_hook([&] { made.emplace(adapt<T>::from_state(std::move(state))); });
    }
    detail::run_load_hooks(source.context(), *made);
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
