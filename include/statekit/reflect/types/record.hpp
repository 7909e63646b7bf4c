// record.hpp: a record's schema: its name, its version and its fields' names.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "statekit/reflect/types/all_fields.hpp"
#include "statekit/reflect/types/category.hpp"
#include "statekit/reflect/types/omissions.hpp"
#include "statekit/reflect/types/symbol.hpp"

namespace statekit::detail {

template <class T>
inline constexpr auto field_names = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array<std::string_view, sizeof...(Index)>{Field<T, Index>::names.current...};
}(FieldIndices<T>());

/// Whether the field `F` is marked `required()`.
template <class F>
constexpr bool is_required() {
  if constexpr (F::described) {
    return described_entry<typename F::Owner, F::origin.entry>().mandatory;
  }
  return false;
}

/// What `doc()` says of the field `F`.
template <class F>
constexpr std::string_view doc_of() {
  if constexpr (F::described) {
    return described_entry<typename F::Owner, F::origin.entry>().documentation;
  }
  return {};
}

template <std::size_t Size>
constexpr bool all_distinct(const std::array<std::string_view, Size>& names) {
  for (std::size_t first = 0; first != Size; ++first) {
    for (std::size_t second = 0; second < first; ++second) {
      if (names[first] == names[second]) return false;
    }
  }
  return true;
}

template <class T>
inline constexpr int version_of = []() -> int {
  if constexpr (requires { describe<T>::version; }) {
    static_assert(describe<T>::version >= 0, "statekit: a version cannot be negative");
    return describe<T>::version;
  }
  return 0;
}();

template <class T>
inline constexpr auto record_text = [] {
  static_assert(all_distinct(field_names<T>),
                "statekit: two fields have one name; rename one in statekit::describe<T>::fields");
  warn_of_omissions<T>();
  constexpr auto version = static_cast<std::uint64_t>(version_of<T>);
  FixedText<symbol_size(type_name<T>, version, field_names<T>)> text;
  write_symbol(text.characters.data(), type_name<T>, version, field_names<T>);
  return text;
}();

/// The record's schema, built at compile time.
template <class T>
inline constexpr Symbol record_symbol = make_symbol(record_text<T>.view(), true);

}  // namespace statekit::detail
