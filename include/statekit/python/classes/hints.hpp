// hints.hpp: a C++ type as a Python annotation, for the signatures that stub generators read.
#pragma once

#include <bit>
#include <string>
#include <string_view>
#include <type_traits>

#include <pybind11/pybind11.h>

#include "statekit/python/classes/detached.hpp"

namespace statekit::python::detail {

/// What an attribute of type `T` gives or, with `input`, what it takes.
template <class T>
std::string hint_for(bool input) {
  using enum core::Category;
  [[maybe_unused]] const auto joined = [&]<class... Parts>(std::string_view separator,
                                                           core::TypeList<Parts...>) {
    std::string text;
    (text.append(text.empty() ? "" : separator).append(hint_for<Parts>(input)), ...);
    return text.empty() ? "()" : text;
  };
  if constexpr (Bindable<T>) {
    if (const BoundClass* bound = find_bound<T>())
      return package().qualified_name(bound->info->cls());
  }
  if constexpr (std::is_same_v<T, Tensor>) {
    return input ? "statekit.TensorLike" : "statekit.Tensor";
  } else if constexpr (std::is_same_v<T, Shape>) {
    return input ? "collections.abc.Sequence[typing.SupportsIndex]" : "statekit.Shape";
  } else if constexpr (core::In<T, Nothing, Bool, Integer, Float, Complex, Text, Blob>) {
    return std::string(kind_name(static_cast<Kind>(std::countr_zero(core::kinds_of<T>()))));
  } else if constexpr (core::In<T, Enum>) {
    const py::handle cls = find_enum<T>();
    return cls ? package().qualified_name(cls) : "statekit.EnumMember";
  } else if constexpr (core::In<T, Sequence, Set, Map>) {
    if constexpr (core::container_kind<T>() == Kind::List) {
      return core::concat("collections.abc.Sequence[", hint_for<core::element_t<T>>(input), "]");
    } else {
      return core::concat("collections.abc.", core::In<T, Set> ? "Set[" : "Mapping[",
                          joined(", ", core::parts_of<T>()), "]");
    }
  } else if constexpr (core::In<T, Tuple>) {
    return core::concat("tuple[", joined(", ", core::parts_of<T>()), "]");
  } else if constexpr (core::In<T, Variant, Adapted>) {
    return joined(" | ", core::parts_of<T>());
  } else if constexpr (core::In<T, Optional>) {
    return hint_for<typename T::value_type>(input) + " | None";
  } else if constexpr (core::In<T, Pointer>) {
    return hint_for<core::pointee_t<T>>(input) + " | None";
  } else {
    return core::In<T, Record> ? "statekit.Record" : "typing.Any";
  }
}

}  // namespace statekit::python::detail
