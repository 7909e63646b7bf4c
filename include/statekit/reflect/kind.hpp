// kind.hpp: the kinds of value that all state is made of.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace statekit {

/// What a `Value`, or any piece of state, can be. The kinds follow Python's types.
enum class Kind : std::uint8_t {
  None,      ///< No value, as in an empty optional or a null pointer.
  Bool,      ///< True or false.
  Int,       ///< An integer of any width.
  Float,     ///< A floating-point number.
  Complex,   ///< A complex number.
  Str,       ///< Text in UTF-8.
  Bytes,     ///< Any bytes.
  List,      ///< A sequence, such as a `std::vector`.
  Tuple,     ///< A fixed sequence, such as a `std::pair`.
  Set,       ///< Distinct elements.
  Dict,      ///< Keys with their values, in order.
  Slice,     ///< A start, a stop and a step.
  Ellipsis,  ///< Python's `...`.
  Enum,      ///< A member of an enum, known by its name.
  Tensor,    ///< A `Tensor`.
  Record,    ///< Named fields, with a type's name and version.
  // These three live only in memory.
  Function,  ///< A `Function`, which cannot be stored.
  Deferred,  ///< A `Deferred`, which cannot be stored.
  Opaque,    ///< An `Opaque`, which cannot be stored.
};

/// The kind as messages spell it: "int", "enum member".
constexpr std::string_view kind_name(Kind kind) {
  constexpr std::array<std::string_view, 19> names{
      "None",   "bool",   "int",      "float",          "complex",      "str",      "bytes",
      "list",   "tuple",  "set",      "dict",           "slice",        "Ellipsis", "enum member",
      "tensor", "record", "function", "deferred value", "opaque object"};
  return names[static_cast<std::size_t>(kind)];
}

namespace detail {

/// One bit for each `Kind`.
using KindSet = std::uint32_t;

template <class... Kinds>
constexpr KindSet kind_set(Kinds... kinds) {
  return (KindSet{0} | ... | (KindSet{1} << static_cast<unsigned>(kinds)));
}

inline constexpr KindSet all_kinds = ~KindSet{0};

constexpr bool includes(KindSet set, Kind kind) { return (set & kind_set(kind)) != 0; }

}  // namespace detail
}  // namespace statekit
