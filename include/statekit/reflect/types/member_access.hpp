// member_access.hpp: reads and writes a data member, also one that a packed struct misaligns.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include "statekit/reflect/types/aggregate_parts.hpp"
#include "statekit/reflect/types/type_name.hpp"

namespace statekit::detail {

/// Whether a member of `shell<T>` lies at a multiple of its alignment.
template <class T, class Member>
constexpr bool lies_aligned([[maybe_unused]] const Member* member) {
#ifdef __clang__
  return __builtin_is_aligned(member, alignof(Member));
#else
  std::size_t offset = 0;
  for (std::size_t span = sizeof(T); span > 1; span -= span / 2) {
    const void* middle = &shell<T>.bytes[offset + span / 2];
    if (middle <= static_cast<const void*>(member)) offset += span / 2;
  }
  return offset % alignof(Member) == 0;
#endif
}

template <class Member>
struct CopyOf : std::remove_const<Member> {};

template <class Element, std::size_t Size>
struct CopyOf<Element[Size]> {  // NOLINT(*-c-arrays)
  using type = std::array<typename CopyOf<Element>::type, Size>;
};

/// `Place` has the `Class` that declares a member, and gives its `address(object)`.
template <class Place>
using member_t =
    std::remove_pointer_t<decltype(Place::address(std::declval<typename Place::Class&>()))>;

/// No reference to such a member may be made, so its bytes are copied out and in.
template <class Place, class Class = typename Place::Class, class Member = member_t<Place>>
concept Misaligned =
    requires { requires alignof(Member) > 1; } && !std::is_volatile_v<Member> &&
    std::is_trivially_copyable_v<Member> &&
    (alignof(Member) > alignof(Class) ||
     ((std::is_aggregate_v<Class> || std::is_trivially_copyable_v<Class>) && requires {
       typename std::enable_if_t<!detail::lies_aligned<Class>(Place::address(shell<Class>.object))>;
     }));

template <class Place>
struct MemberAccess {
  static constexpr bool copied = Misaligned<Place>;
  static constexpr bool is_const = std::is_const_v<member_t<Place>>;

  template <class Object>
  [[gnu::always_inline]] static constexpr decltype(auto) get(Object& object) {
    if constexpr (copied) {
      using Bytes = const unsigned char[sizeof(member_t<Place>)];  // NOLINT(*-c-arrays)
      const void* address = Place::address(object);
      return __builtin_bit_cast(typename CopyOf<member_t<Place>>::type,
                                *static_cast<Bytes*>(address));
    } else {
      return *Place::address(object);
    }
  }

  /// For a member that is `copied`.
  template <class Object, class Copy>
  static void set(Object& object, const Copy& content) {
    static_assert(std::is_same_v<Copy, typename CopyOf<member_t<Place>>::type>);
    void* address = Place::address(object);
    __builtin_memcpy(address, __builtin_addressof(content), sizeof(Copy));
  }
};

/// Older clang takes a member's address as a template argument only inside a class.
template <class Member>
struct Pointing {
  const Member* address;
};

template <class T, auto Address>
constexpr auto spelled_member() {
  return last_identifier(__PRETTY_FUNCTION__);
}

template <class Place, class T = typename Place::Class>
constexpr std::string_view spelled_member_at() {
  using Address = Pointing<std::remove_cv_t<member_t<Place>>>;
  return spelled_member<T, Address{Place::address(shell<T>.object)}>();
}

template <class Place>
inline constexpr FixedText<spelled_member_at<Place>().size()> member_name{
    spelled_member_at<Place>()};

/// A member of an `OpenAggregate`, by its position.
template <class T, std::size_t Index>
struct BoundMember {
  using Class = T;
  using Access = MemberAccess<BoundMember>;

  template <class Object>
  [[gnu::always_inline]] static constexpr auto* address(Object& object) {
    return detail::address_at<Index>(detail::bind_members(object, Count<own_member_count<T>>()));
  }

  static constexpr std::string_view name() { return member_name<BoundMember>.view(); }

  template <class Member, class Declarer>
  static constexpr bool is_at([[maybe_unused]] Member Declarer::* pointer) {
    if constexpr (std::is_same_v<std::remove_cv_t<Member>,
                                 std::remove_cv_t<member_t<BoundMember>>>) {
      return __builtin_addressof(shell<T>.object.*pointer) == address(shell<T>.object);
    } else {
      return false;
    }
  }
};

}  // namespace statekit::detail
