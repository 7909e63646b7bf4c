// all_members.hpp: with C++26 reflection, describes a class without listing its fields.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "statekit/reflect/describe.hpp"

namespace statekit {
namespace detail {

/// Stands in `bases` for all that the class has.
struct EveryBase {};

template <std::size_t Size>
struct Literal {
  char characters[Size]{};  // NOLINT(*-c-arrays)

  constexpr Literal(const char (&text)[Size]) {  // NOLINT(*-c-arrays, *-explicit-constructor)
    for (std::size_t index = 0; index < Size; ++index) characters[index] = text[index];
  }
};

}  // namespace detail

/// A `describe<T>` that derives from this stores every data member of `T` and of its bases, private
/// ones too, except those of these names. It may have any other member of a `describe`. It needs
/// C++26 reflection.
template <detail::Literal... Names>
struct all_members_but {
#ifndef __cpp_impl_reflection
  static_assert(sizeof(all_members_but*) == 0,
                "statekit: all_members needs C++26 reflection (g++ 16: -std=c++26 -freflection); "
                "without it, list the members in statekit::describe<T>::fields");
#endif
  /// All the bases of `T`.
  using bases = statekit::bases<detail::EveryBase>;
  /// The names that were given, for statekit to read.
  static constexpr std::array<std::string_view, sizeof...(Names)> statekit_left_out{
      Names.characters...};
};

/// As `all_members_but`, with no member left out.
using all_members = all_members_but<>;

}  // namespace statekit
