// replacer.hpp: makes the parts that cannot be restored where they are, and keeps the former ones
// for an undo.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

#include "statekit/value/restore/traits.hpp"

namespace statekit::detail {

/// Each pass finds its way through the object anew, since a setter or a hook may move any part.
enum class RestorePass : std::uint8_t {
  Check,  ///< Changes nothing, and makes the parts that will be replaced.
  Write,  ///< Reads the same data again, with the same context.
  Undo,   ///< Reads the object's former state, puts back what was replaced and runs no hook.
};

class Replacer {
 public:
  template <class T>
  static constexpr bool is_set_aside =
      exceeds_its_state<T>() && Movable<T> && std::is_move_assignable_v<T> && !is_fixed_array<T> &&
      (std::is_same_v<T, Tensor> || !In<T, Category::Record, Category::Tuple, Category::Extension>);

  /// It follows both as they change.
  Replacer(const RestorePass& pass, const bool& may_be_undone)
      : pass_(pass), may_be_undone_(may_be_undone) {}

  template <class Source, class T>
  void replace(Source& source, T& object) {
    if constexpr (!can_make<T>()) {
      refuse_replacement(source, object);
    } else if constexpr (exceeds_its_state<T>() && Movable<T> && std::is_move_assignable_v<T>) {
      const auto made = make_once<T>(source, [&] { return make_like(source, object); });
      if (pass_ == RestorePass::Check) return;
      if (pass_ == RestorePass::Undo && statekit::equal(*made, object)) return;
      set_aside(object);
      object = std::move(*made);
    } else if (pass_ != RestorePass::Check) {
      detail::fit(source, object);
    } else if constexpr (is_fixed_array<T>) {
      detail::fit(source, std::get<0>(*std::make_unique<std::tuple<T>>()));
    } else {
      static_cast<void>(make_like(source, object));
    }
  }

  template <class T, class Source>
  bool is_made(Source& source) {
    if (pass_ != RestorePass::Write) return false;
    bool is_found = false;
    made_.for_each_at(place_of(source), [&](std::size_t id) {
      is_found = is_found || (made_[id] && made_.identity(id).type == &type_id<T>());
    });
    return is_found;
  }

  /// What checking makes, writing takes, so that a user's code runs once for it.
  template <class T, class Source, class Make>
  std::shared_ptr<T> make_once(Source& source, const Make& make_new) {
    const Identity place{place_of(source), &type_id<T>()};
    if (is_made<T>(source)) {
      source.pass();
      return std::static_pointer_cast<T>(std::exchange(made_[made_.meet(place).first], nullptr));
    }
    auto made = std::make_shared<T>(make_new());
    if (pass_ == RestorePass::Check && place.address != nullptr)
      made_[made_.meet(place).first] = made;
    return made;
  }

  /// Moves `object` to where `take_back` finds it.
  template <class T>
  void set_aside([[maybe_unused]] T& object) {
    if constexpr (is_set_aside<T>) {
      if (pass_ != RestorePass::Write || !may_be_undone_) return;
      const auto [id, is_new] = replaced_.meet({std::addressof(object), &type_id<T>()});
      if (is_new) replaced_[id] = std::make_shared<T>(std::move(object));
    }
  }

  template <class T>
  void take_back(T& object) {
    const auto former = std::static_pointer_cast<T>(std::exchange(
        replaced_[replaced_.meet({std::addressof(object), &type_id<T>()}).first], nullptr));
    if (former) object = std::move(*former);
  }

 private:
  template <class Source, class T>
  static T make_like(Source& source, [[maybe_unused]] const T& object) {
    if constexpr (!In<T, Category::Adapted> && requires { T(object.key_comp()); }) {
      T made(object.key_comp());
      detail::fit(source, made);
      return made;
    } else {
      return make<T>(source);
    }
  }

  template <class Source, class T>
  [[noreturn]] static void refuse_replacement(Source& source, [[maybe_unused]] const T& object) {
    if constexpr (FilledThroughState<T>) {
      const auto stored = make<Tensor>(source);
      source.context().misfit(concat("a tensor to fill ", to_text(adapt<T>::get_state(object))),
                              to_text(stored),
                              "a view is only filled, so it must be writable and have the stored "
                              "shape and dtype");
    } else {
      source.context().misfit(concat("the ", label_of<T>, " that the object has"),
                              concat("another ", found_at(source)),
                              "what has no default value is only restored where it is, so make "
                              "the object as it was saved");
    }
  }

  /// Where the source stands, or null at a number, which may have no place of its own.
  template <class Source>
  static const void* place_of(Source& source) {
    if (includes(kind_set(Kind::Bool, Kind::Int, Kind::Float), source.kind())) return nullptr;
    if constexpr (std::is_same_v<Source, ValueSource>) {
      return source.bookmark();
    } else {
      return source.bookmark().at;
    }
  }

  const RestorePass& pass_;
  const bool& may_be_undone_;
  IdentityMap<std::shared_ptr<void>> made_;      ///< By their place in the data.
  IdentityMap<std::shared_ptr<void>> replaced_;  ///< By their place in the object.
};

}  // namespace statekit::detail
