// wide_integer.hpp: the compiler's 128-bit integers, stored as ints like any other.
#pragma once

#include <array>
#include <cstring>
#include <string_view>
#include <type_traits>

#include "statekit/core/base/hash_index.hpp"
#include "statekit/core/base/numbers.hpp"
#include "statekit/reflect/walk/field_matching.hpp"

namespace statekit {
namespace detail {

__extension__ using Int128 = __int128;

template <class T>
concept WideInteger = std::is_same_v<T, Int128> || std::is_same_v<T, Uint128>;

class Comparison;

template <WideInteger T>
struct extension<T> {
  static constexpr KindSet kinds = kind_set(Kind::Int);
  static constexpr unsigned holds = 0;
  static constexpr bool is_signed = std::is_same_v<T, Int128>;

  template <class Out>
  static void emit(Out& sink, T number) {
    std::array<char, sizeof(T) + 1> bytes{};  // The last is the sign of an unsigned number.
    store_raw(bytes.data(), number);
    sink.integer(Integer::from_bytes({bytes.data(), is_signed ? sizeof(T) : bytes.size()}));
  }

  template <class Source>
  static void fit(Source& source, T& out) {
    if (source.kind() != Kind::Int) refuse(source, type_name<T>);
    const Integer found = source.integer();
    std::string_view bytes = found.wide;
    if (bytes.empty()) bytes = {reinterpret_cast<const char*>(&found.bits), sizeof found.bits};
    if (!is_signed && bytes.size() == sizeof(T) + 1 && bytes.back() == '\0') bytes.remove_suffix(1);
    if (bytes.size() > sizeof(T) || (found.negative && !is_signed)) {
      source.context().misfit(type_name<T>, to_text(found));
    }
    out = found.negative ? ~T{0} : T{0};
    std::memcpy(&out, bytes.data(), bytes.size());
  }

  static bool equal(Comparison& /*comparison*/, T left, T right) { return left == right; }
};

}  // namespace detail

template <detail::WideInteger T>
struct describe<T> {
  static constexpr std::string_view name = std::is_same_v<T, detail::Int128> ? "int128" : "uint128";
};

}  // namespace statekit
