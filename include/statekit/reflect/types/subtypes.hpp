// subtypes.hpp: the classes that a pointer may hold, and which of them an object is.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <string_view>
#include <type_traits>
#include <typeinfo>

#include "statekit/core/base/type_id.hpp"
#include "statekit/reflect/types/record.hpp"

namespace statekit::detail {

/// Whether an object whose dynamic type is exactly `T` can be stored.
template <class T>
concept Concrete = !std::is_abstract_v<T> && (HasFields<T> || HasBases<T> || !HasSubtypes<T>);

template <class List, class... Pending>
struct Family {
  using type = List;
};

template <class List, class Subtypes, class... Pending>
struct FamilyWith;

template <class List, class... Subtypes, class... Pending>
struct FamilyWith<List, subtypes<Subtypes...>, Pending...> : Family<List, Subtypes..., Pending...> {
};

template <class T>
struct SubtypesOf {
  using type = subtypes<>;
};

template <HasSubtypes T>
struct SubtypesOf<T> {
  static_assert(std::has_virtual_destructor_v<T>,
                "statekit: a class with subtypes needs a virtual destructor");
  using type = typename describe<T>::subtypes;
};

template <class... Found, class Next, class... Pending>
struct Family<TypeList<Found...>, Next, Pending...>
    : FamilyWith<std::conditional_t<Concrete<Next> && !(std::is_same_v<Next, Found> || ...),
                                    TypeList<Found..., Next>, TypeList<Found...>>,
                 typename SubtypesOf<Next>::type, Pending...> {};

template <class T>
struct StoredAs {
  using type = T;
};

template <In<Category::Adapted> T>
struct StoredAs<T> : StoredAs<state_t<T>> {};

/// The type whose name a `T` is stored under.
template <class T>
using stored_as_t = typename StoredAs<T>::type;

template <class T, class... Members>
constexpr TypeList<Members...> checked_family(TypeList<Members...> members) {
  if constexpr (HasSubtypes<T>) {
    static_assert((std::is_convertible_v<Members*, T*> && ...),
                  "statekit: describe<T>::subtypes lists a class that does not derive from T");
    static_assert((In<stored_as_t<Members>, Category::Record> && ...),
                  "statekit: a subtype is told by its record's name; give each one "
                  "statekit::describe<T>::fields (even std::tuple{}), or adapt it to a struct");
    static_assert(all_distinct(std::array<std::string_view, sizeof...(Members)>{
                      type_name<stored_as_t<Members>>...}),
                  "statekit: two subtypes have one name; give one a statekit::describe<T>::name");
  }
  return members;
}

/// The concrete types among `T` and its subtypes at any depth.
template <class T>
inline constexpr auto family_of = detail::checked_family<T>(typename Family<TypeList<>, T>::type{});

/// Calls `action` with `object` as its dynamic type; false if that is not in the family of `T`.
template <class T, class Action>
bool with_dynamic_type(T& object, Action&& action) {
  if constexpr (std::is_polymorphic_v<T> && has_rtti) {
    const auto attempt = [&]<class Member>(Member* /*type*/) {
      using Qualified = std::conditional_t<std::is_const_v<T>, const Member, Member>;
      if (detail::type_id_of(object) != type_id<Member>()) return false;
      action(dynamic_cast<Qualified&>(object));
      return true;
    };
    return [&]<class... Members>(TypeList<Members...>) {
      // Not among the family's own checks, as a subtype's fields may point to its base.
      if constexpr (HasSubtypes<std::remove_const_t<T>>)
        (warn_if_base_is_omitted<Members, std::remove_const_t<T>>(), ...);
      return (attempt(static_cast<Members*>(nullptr)) || ...);
    }(family_of<std::remove_const_t<T>>);
  } else {
    if constexpr (std::is_polymorphic_v<T>) detail::type_id_of(object);  // It must be final.
    action(object);
    return true;
  }
}

/// An object's class, as a language that derives from C++ classes through trampolines sees it.
struct ObjectClass {
  /// For a trampoline, the class that it derives from.
  const std::type_info* type;
  /// Stands for the class that is written in that language, if there is one.
  const void* subclass = nullptr;
};

/// Takes a whole object and its type. It is set once a library has bound a class.
inline std::atomic<ObjectClass (*)(const void*, const std::type_info&)> library_classes{nullptr};

template <class T>
ObjectClass class_of(const T& object) {
  const std::type_info& type = detail::type_id_of(object);
  const auto find = library_classes.load(std::memory_order_acquire);
  return find != nullptr ? find(dynamic_cast<const void*>(std::addressof(object)), type)
                         : ObjectClass{&type};
}

/// As `with_dynamic_type`, but a trampoline counts as the class that it derives from. With
/// `IsWhole`, it does so only if that class is all there is to it.
template <bool IsWhole, class T, class Action>
bool with_cpp_type(const T& object, Action&& action) {
  if (detail::with_dynamic_type(object, action)) return true;
  if constexpr (std::is_polymorphic_v<T> && has_rtti) {
    const ObjectClass found = detail::class_of(object);
    const auto attempt = [&]<class Member>(Member* /*type*/) {
      if constexpr (!IsWhole || Concrete<Member>) {
        if (*found.type == type_id<Member>())
          return action(dynamic_cast<const Member&>(object)), true;
      }
      return false;
    };
    return (!IsWhole || found.subclass == nullptr) && [&]<class... Members>(TypeList<Members...>) {
      return (attempt(static_cast<T*>(nullptr)) || ... || attempt(static_cast<Members*>(nullptr)));
    }(family_of<T>);
  } else {
    return false;
  }
}

}  // namespace statekit::detail
