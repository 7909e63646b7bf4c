// descriptions.hpp: what `field`, `skip` and `enumerator` make.
#pragma once

#include <array>
#include <cstddef>
#include <stdexcept>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "statekit/reflect/types/noted_classes.hpp"

namespace statekit::detail {

/// A current name and the former ones.
struct Names {
  static constexpr std::size_t max_former = 6;

  std::string_view current;
  std::array<std::string_view, max_former> former{};
  std::size_t former_count = 0;

  constexpr void add_former(std::string_view name) {
    if (former_count == max_former) throw std::length_error("statekit: at most 6 former names");
    former[former_count++] = name;
  }

  [[nodiscard]] constexpr bool has(std::string_view name) const {
    return name == current || was(name);
  }

  [[nodiscard]] constexpr bool was(std::string_view name) const {
    for (std::size_t index = 0; index < former_count; ++index) {
      if (former[index] == name) return true;
    }
    return false;
  }
};

/// Stands for the setter of a field that is a data member.
struct Direct {};

template <class Get, class Set>
struct FieldDescription {
  Names names;
  Get get;
  Set set;
  bool optional = false;
  bool mandatory = false;
  std::string_view documentation{};

  /// Also reads the field from data that calls it `name`.
  [[nodiscard]] constexpr FieldDescription was(std::string_view name) const {
    FieldDescription amended = *this;
    amended.names.add_former(name);
    return amended;
  }

  /// Lets the field keep its default when the data lacks it, although it holds tensors.
  [[nodiscard]] constexpr FieldDescription may_be_missing() const {
    FieldDescription amended = *this;
    amended.optional = true;
    return amended;
  }

  /// Makes it an error for the data to lack the field, whatever the options allow.
  [[nodiscard]] constexpr FieldDescription required() const {
    FieldDescription amended = *this;
    amended.mandatory = true;
    return amended;
  }

  /// Says what the field means. It is the docstring of the attribute in Python, and is not stored.
  [[nodiscard]] constexpr FieldDescription doc(std::string_view text) const {
    FieldDescription amended = *this;
    amended.documentation = text;
    return amended;
  }
};

template <class Member>
struct SkipDescription {
  Member get;
};

template <class E>
struct EnumeratorDescription {
  Names names;
  E value;

  /// Also reads the enumerator from data that calls it `name`.
  [[nodiscard]] constexpr EnumeratorDescription was(std::string_view name) const {
    EnumeratorDescription amended = *this;
    amended.names.add_former(name);
    return amended;
  }
};

/// Calls `action` with each element of a tuple or an array, or with a lone element.
template <class List, class Action>
constexpr void for_each_listed(const List& list, Action action) {
  if constexpr (requires { std::tuple_size<List>::value; }) {
    std::apply([&](const auto&... element) { (action(element), ...); }, list);
  } else if constexpr (std::is_array_v<List> && !std::is_convertible_v<List, std::string_view>) {
    for (const auto& element : list) action(element);
  } else {
    action(list);
  }
}

}  // namespace statekit::detail
