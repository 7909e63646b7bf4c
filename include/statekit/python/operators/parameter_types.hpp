// parameter_types.hpp: what an operator's C++ parameter can be made from, and its annotation.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include <pybind11/pybind11.h>

#include "statekit/python/classes/hints.hpp"
#include "statekit/python/operators/slots.hpp"

namespace statekit::python::detail {

/// A pointer or an object takes only what an `Any` passes on. This kind stands for that.
inline constexpr core::KindSet kinds_of_objects = core::kind_set(Kind::Opaque);

/// The kinds that a `T` can be made from or, with `Elements`, those that its elements can.
template <class T, bool Elements = false>
constexpr core::KindSet kinds_fitting() {
  using enum core::Category;
  using core::kind_set;
  if constexpr (AnyObject<T> || InstancePointer<T>) {
    return kinds_of_objects | kind_set(Kind::None);
  } else if constexpr (std::is_same_v<T, const char*>) {
    return kinds_fitting<std::string, Elements>();
  } else if constexpr (is_span<T>) {
    return kinds_fitting<SpanOwner<typename T::value_type, T::extent>, Elements>();
  } else if constexpr (core::In<T, Unsupported>) {
    return kinds_of_objects;
  } else if constexpr (core::Transparent<T>) {
    return []<class... Parts>(core::TypeList<Parts...>) {
      return ((!Elements && core::In<T, Optional, Pointer> ? kind_set(Kind::None) : 0) | ... |
              kinds_fitting<Parts, Elements>());
    }(core::parts_of<T>());
  } else if constexpr (core::In<T, Sequence, Set, Tuple> && Elements) {
    return []<class... Parts>(core::TypeList<Parts...>) {
      return (0U | ... | kinds_fitting<Parts>());
    }(core::parts_of<T>());
  } else if constexpr (std::is_same_v<T, Shape> && Elements) {
    return kind_set(Kind::Int);
  } else if constexpr (Elements) {
    return std::is_same_v<T, Value> ? core::all_kinds : 0;
  } else if constexpr (core::In<T, Sequence, Set, Tuple> || std::is_same_v<T, Shape>) {
    return kind_set(Kind::Tuple, Kind::List);
  } else if constexpr (core::In<T, Float, Complex>) {
    return kind_set(Kind::Int, Kind::Float);
  } else if constexpr (core::In<T, Enum>) {
    // The only members that a type other than `Any` takes are those of `DType`.
    return kind_set(Kind::Str) | (std::is_same_v<T, DType> ? kind_set(Kind::Enum) : 0);
  } else {
    return core::kinds_of<T>();
  }
}

template <class T>
constexpr std::size_t fixed_length() {
  if constexpr (core::is_instance_of<T, std::optional>) {
    return fixed_length<typename T::value_type>();
  } else if constexpr (is_span<T>) {
    return T::extent == std::dynamic_extent ? 0 : T::extent;
  } else if constexpr (core::In<T, core::Category::Tuple> || core::is_fixed_array<T>) {
    return std::tuple_size_v<T>;
  } else {
    return 0;
  }
}

/// Whether what is deferred in the argument stays so: a Value can hold it.
template <class T>
constexpr bool keeps_deferred() {
  if constexpr (is_span<T> || core::is_fixed_array<T> || core::is_instance_of<T, std::vector> ||
                core::is_instance_of<T, std::optional>) {
    return keeps_deferred<typename T::value_type>();
  } else {
    return std::is_same_v<T, Value>;
  }
}

/// The annotation of what `T` is made from or, unless it is an `input`, of what it gives.
template <class T>
std::string operator_hint(bool input) {
  using enum core::Category;
  [[maybe_unused]] const auto joined =
      [&]<class... Parts>([[maybe_unused]] std::string_view separator, core::TypeList<Parts...>) {
        std::string text;
        (text.append(text.empty() ? "" : separator).append(operator_hint<Parts>(input)), ...);
        return text.empty() ? "()" : text;
      };
  if constexpr (std::is_void_v<T>) {
    return "None";
  } else if constexpr (std::is_same_v<T, const char*>) {
    return "str";
  } else if constexpr (std::derived_from<T, py::handle>) {
    return "typing.Any";
  } else if constexpr (InstancePointer<T>) {
    return operator_hint<std::remove_const_t<typename PointedAt<T>::type>>(input) +
           (input ? "" : " | None");
  } else if constexpr (OwnedInstance<T>) {
    return operator_hint<std::shared_ptr<typename T::element_type>>(input);
  } else if constexpr (InstanceType<T>) {
    if (const py::handle cls = find_class<T>()) return package().qualified_name(cls);
    if constexpr (core::Encodable<T>) return hint_for<T>(input);
    return "typing.Any";
  } else if constexpr (is_span<T> || core::In<T, Sequence>) {
    return core::concat(input ? "collections.abc.Sequence[" : "list[",
                        operator_hint<typename T::value_type>(input), "]");
  } else if constexpr (core::In<T, Tuple>) {
    return core::concat("tuple[", joined(", ", core::parts_of<T>()), "]");
  } else if constexpr (core::In<T, Variant>) {
    return joined(" | ", core::parts_of<T>());
  } else if constexpr (core::In<T, Optional>) {
    return operator_hint<typename T::value_type>(input) + " | None";
  } else {
    return hint_for<T>(input);
  }
}

/// How messages name the type.
template <class T>
constexpr std::string_view parameter_type_name() {
  if constexpr (InstancePointer<T>) {
    return core::type_name<std::remove_const_t<typename PointedAt<T>::type>>;
  } else if constexpr (std::is_same_v<T, const char*>) {
    return core::held_name<std::string>;
  } else if constexpr (is_span<T>) {
    return core::held_name<std::vector<typename T::value_type>>;
  } else if constexpr (core::is_instance_of<T, std::optional>) {
    return parameter_type_name<typename T::value_type>();
  } else {
    return core::held_name<T>;
  }
}

template <class Parameter, class T = std::remove_cvref_t<Parameter>>
constexpr ParameterType parameter_type() {
  constexpr bool is_reference = core::is_instance_of<slot_t<Parameter>, ReferenceSlot>;
  return {.name = parameter_type_name<T>(),
          .kinds = is_reference ? kinds_of_objects : kinds_fitting<T>(),
          .element_kinds = kinds_fitting<T, true>(),
          .length = fixed_length<T>(),
          .hint = [] { return operator_hint<T>(true); },
          .check =
              []([[maybe_unused]] const Value& converted) {
                if constexpr ((kinds_fitting<T>() & kinds_of_objects) == 0 && !is_reference)
                  ArgumentSlot<T>().take(converted);
              }};
}

}  // namespace statekit::python::detail
