// type_name.hpp: the names that types are stored under, read from the compiler's own spelling.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "statekit/core/walk/context.hpp"
#include "statekit/reflect/describe.hpp"

namespace statekit::detail {

/// The last identifier in `text`, whatever punctuation follows it.
constexpr std::string_view last_identifier(std::string_view text) {
  std::size_t end = text.size();
  while (end > 0 && !is_identifier_character(text[end - 1])) --end;
  std::size_t begin = end;
  while (begin > 0 && is_identifier_character(text[begin - 1])) --begin;
  return text.substr(begin, end - begin);
}

/// Text with storage of its own, so that the signature it was cut from stays out of the binary.
template <std::size_t Size>
struct FixedText {
  std::array<char, Size + 1> characters{};

  constexpr FixedText() = default;
  constexpr explicit FixedText(std::string_view text) {
    for (std::size_t index = 0; index < Size; ++index) characters[index] = text[index];
  }

  [[nodiscard]] constexpr std::string_view view() const { return {characters.data(), Size}; }
};

/// The type in full, as this compiler spells it.
template <class T>
constexpr auto spelling_of() {
  std::string_view text = __PRETTY_FUNCTION__;
  text.remove_suffix(1);
  return text.substr(text.find("T = ") + 4);
}

template <class T>
constexpr auto unqualified_name() {
  std::string_view text = spelling_of<T>();
  for (int open = 0; !text.empty() && (open > 0 || text.back() == '>'); text.remove_suffix(1)) {
    open += static_cast<int>(text.back() == '>') - static_cast<int>(text.back() == '<');
  }
  return last_identifier(text);
}

template <class T>
inline constexpr FixedText<unqualified_name<T>().size()> own_name{unqualified_name<T>()};

template <class T>
inline constexpr Names type_names = [] {
  Names names;
  if constexpr (requires { describe<T>::name; }) {
    names.current = describe<T>::name;
  } else {
    names.current = own_name<T>.view();
  }
  if constexpr (requires { describe<T>::was; }) {
    detail::for_each_listed(describe<T>::was,
                            [&](std::string_view name) { names.add_former(name); });
  }
  return names;
}();

template <class T>
inline constexpr std::string_view type_name = type_names<T>.current;

template <class T>
constexpr bool answers_to(std::string_view name) {
  return name == type_name<T> || type_names<T>.was(name);
}

/// An address that stands for `T` within one call. Another library may have another for it.
template <class T>
inline char type_tag = 0;

}  // namespace statekit::detail
