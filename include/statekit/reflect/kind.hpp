// kind.hpp: the kinds of value that all state is made of.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace statekit {

enum class Kind : std::uint8_t {
  None,
  Bool,
  Int,
  Float,
  Complex,
  Str,
  Bytes,
  List,
  Tuple,
  Set,
  Dict,
  Slice,
  Ellipsis,
  Enum,
  Tensor,
  Record,
  // These three live only in memory.
  Function,
  Deferred,
  Opaque,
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
