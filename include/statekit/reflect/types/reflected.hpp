// reflected.hpp: what C++26 reflection tells of a class: its bases, and all its members.
#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>

#include "statekit/reflect/all_members.hpp"
#include "statekit/reflect/types/member_access.hpp"

#ifdef __cpp_impl_reflection
#include <memory>
#include <meta>
#include <stdexcept>
#include <vector>
#endif

namespace statekit::detail {

/// Whether `describe<T>` derives from `all_members`.
template <class T>
concept Reflected = requires { describe<T>::statekit_left_out; };

template <class T>
constexpr bool leaves_out([[maybe_unused]] std::string_view name) {
  if constexpr (Reflected<T>) {
    for (const std::string_view listed : describe<T>::statekit_left_out) {
      if (listed == name) return true;
    }
  }
  return false;
}

/// Has the `member_count` of `T`, and its direct `Bases`.
template <class T>
struct Reflection;

/// As `BoundMember`, for any class.
template <class T, std::size_t Index>
struct ReflectedMember;

#ifdef __cpp_impl_reflection
// clang-format off

consteval std::vector<std::meta::info> data_members(std::meta::info type) {
  return std::meta::nonstatic_data_members_of(type, std::meta::access_context::unchecked());
}

/// An anonymous union goes by the name of its first member.
consteval std::string_view name_of_member(std::meta::info member) {
  if (std::meta::has_identifier(member)) return std::meta::identifier_of(member);
  const std::vector<std::meta::info> inner = data_members(std::meta::type_of(member));
  return inner.empty() ? "" : name_of_member(inner[0]);
}

/// What `enable_shared_from_this` holds is no state.
consteval std::meta::info list_bases(std::meta::info type) {
  std::vector<std::meta::info> types;
  for (const auto base : std::meta::bases_of(type, std::meta::access_context::unchecked())) {
    const std::meta::info found = std::meta::dealias(std::meta::type_of(base));
    if (!std::meta::has_template_arguments(found) ||
        std::meta::template_of(found) != ^^std::enable_shared_from_this) {
      types.push_back(found);
    }
  }
  return std::meta::substitute(^^TypeList, types);
}

template <class T>
struct Reflection {
  static constexpr std::size_t member_count = data_members(^^T).size();
  using Bases = [:list_bases(^^T):];
};

template <class T, std::size_t Index>
struct ReflectedMember {
  using Class = T;
  static constexpr std::meta::info member = data_members(^^T)[Index];
  using Declared = [:std::meta::type_of(member):];

  /// A reference is no state of the object's own, and a union does not tell what it holds.
  static constexpr bool is_storable =
      !std::is_reference_v<Declared> && std::meta::has_identifier(member);
  static constexpr bool is_bit_field = std::meta::is_bit_field(member);

  struct BitFieldAccess {
    static constexpr bool copied = true;
    static constexpr bool is_const = std::is_const_v<Declared>;

    static constexpr std::remove_cv_t<Declared> get(const T& object) { return object.[:member:]; }

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
    static void set(T& object, std::remove_cv_t<Declared> content) {
      const Declared before = get(object);
      object.[:member:] = content;
      if (get(object) == content) return;
      object.[:member:] = before;
      constexpr std::size_t bits = std::meta::bit_size_of(member);
      throw std::out_of_range(concat("expected a value that fits in ", bits, " bits"));
    }
#pragma GCC diagnostic pop
  };

  /// Gives a type that cannot be stored.
  struct NoAccess {
    static constexpr bool copied = true;
    static constexpr bool is_const = true;

    static constexpr void* get(const T& /*object*/) { return nullptr; }
  };

  using Access = std::conditional_t<
      !is_storable, NoAccess,
      std::conditional_t<is_bit_field, BitFieldAccess, MemberAccess<ReflectedMember>>>;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Waddress-of-packed-member"
  template <class Object>
  [[gnu::always_inline]] static constexpr auto* address(Object& object) {
    return __builtin_addressof(object.[:member:]);
  }
#pragma GCC diagnostic pop

  static constexpr std::string_view name() {
    constexpr const char* text = std::define_static_string(name_of_member(member));
    return text;
  }

  template <class Pointer>
  static constexpr bool is_at([[maybe_unused]] Pointer pointer) {
    if constexpr (is_storable && !is_bit_field && std::is_same_v<Pointer, Declared T::*>) {
      return pointer == &[:member:];
    } else {
      return false;
    }
  }
};

// clang-format on
#endif

}  // namespace statekit::detail
