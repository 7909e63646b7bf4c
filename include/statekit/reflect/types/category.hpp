// category.hpp: sorts each C++ type into the one category that every consumer switches on.
#pragma once

#include <array>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "statekit/core/bytes.hpp"
#include "statekit/reflect/describe.hpp"
#include "statekit/reflect/kind.hpp"
#include "statekit/reflect/types/aggregate_parts.hpp"
#include "statekit/reflect/types/describe_checks.hpp"
#include "statekit/reflect/types/shapes.hpp"

namespace statekit::detail {

enum class Category : std::uint8_t {
  Unsupported,
  Nothing,  ///< `std::monostate`, `std::nullptr_t`
  Bool,
  Integer,
  Float,
  Complex,
  Text,
  Blob,  ///< A contiguous container of `std::byte`.
  Enum,
  Sequence,  ///< Also the containers whose elements may repeat: `multiset`, `multimap`.
  Set,
  Map,
  Optional,
  Variant,
  Tuple,
  Pointer,
  Record,
  Adapted,
  Extension,
};

/// How a type talks to sinks and sources itself. A specialisation has `kinds`, the `KindSet` that
/// it is written as, and `emit(sink, value)`. One that is read has `fit(source, out)`, one that is
/// compared `equal(comparison, left, right)`, and one that is a field `holds`, its `Holds` bits.
/// One that may be written as None has `reads_as_empty(value)`.
template <class T>
struct extension {};

template <class T>
concept HasExtension = requires { KindSet{extension<T>::kinds}; };

/// Its `fit` is called at the markers, and not inside them.
template <class T>
concept KeepsMarkers = requires { requires extension<T>::keeps_markers; };

/// It is an array of numbers, which the fast paths may take.
template <class T>
concept DeclaresDepth = requires { std::size_t{extension<T>::fixed_depth}; };

/// It gives its part of an error's path when it is a dict's key.
template <class T>
concept NamesItsKeys =
    requires(const T& key, std::size_t index) { extension<T>::name_as_key(key, index); };

template <class T, template <class...> class Template>
inline constexpr bool is_instance_of = false;

template <template <class...> class Template, class... Arguments>
inline constexpr bool is_instance_of<Template<Arguments...>, Template> = true;

template <class T>
inline constexpr bool is_fixed_array = std::is_bounded_array_v<T>;

template <class Element, std::size_t Size>
inline constexpr bool is_fixed_array<std::array<Element, Size>> = true;

template <class T>
inline constexpr bool is_owning_pointer = false;

template <class T>
inline constexpr bool is_owning_pointer<std::unique_ptr<T>> = !std::is_array_v<T>;

template <class T>
inline constexpr bool is_owning_pointer<std::shared_ptr<T>> = !std::is_array_v<T>;

template <class T>
concept Keyed = requires { typename T::key_type; };

template <class T>
concept Mapping = requires { typename T::mapped_type; };

template <class T>
concept Unordered = requires { typename T::hasher; };

template <class T>
concept UniquelyKeyed =
    Keyed<T> && (requires { typename T::insert_return_type; } ||
                 (ContainerShaped<T> && requires(T& keyed, typename T::value_type&& element) {
                   keyed.insert(std::move(element)).second;
                 }));

template <class T>
concept HasFields = requires { describe<T>::fields; };

template <class T>
concept HasSubtypes = requires { typename describe<T>::subtypes; };

template <class T>
concept HasBases = is_instance_of<typename describe<T>::bases, bases>;

template <class T>
struct Element {
  using type = typename T::value_type;
};

template <class T, std::size_t Size>
struct Element<T[Size]> {  // NOLINT(*-c-arrays)
  using type = T;
};

template <Mapping T>
struct Element<T> {
  using type = std::pair<typename T::key_type, typename T::mapped_type>;
};

template <class T>
using element_t = typename Element<T>::type;

template <class T>
using pointee_t = std::remove_const_t<typename T::element_type>;

template <class T>
using state_t = std::remove_cvref_t<decltype(adapt<T>::get_state(std::declval<const T&>()))>;

template <class T>
concept Restorable = requires { T(adapt<T>::from_state(std::declval<state_t<T>>())); };

/// Its adapter's state is a tensor that views all of it, so writing to the one changes the other.
template <class T>
concept StateIsView = requires { requires adapt<T>::state_is_view; };

template <class T>
constexpr Category classify_container() {
  if constexpr (UniquelyKeyed<T>) {
    return Mapping<T> ? Category::Map : Category::Set;
  } else if constexpr (std::is_same_v<element_t<T>, std::byte> &&
                       requires(T& bytes) { std::data(bytes); }) {
    return Category::Blob;
  } else {
    return Category::Sequence;
  }
}

template <class T>
constexpr Category classify() {
  if constexpr (HasExtension<T>) {
    return Category::Extension;
  } else if constexpr (!WellDescribed<T>) {
    return Category::Unsupported;
  } else if constexpr (Specialised<adapt<T>>) {
    return Category::Adapted;
  } else if constexpr (std::is_same_v<T, bool>) {
    return Category::Bool;
  } else if constexpr (std::is_integral_v<T> || std::is_same_v<T, std::byte>) {
    return std::is_same_v<T, wchar_t> || sizeof(T) > 8 ? Category::Unsupported : Category::Integer;
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return Category::Float;
  } else if constexpr (std::is_enum_v<T>) {
    return Category::Enum;
  } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view>) {
    return Category::Text;
  } else if constexpr (HasFields<T> || HasSubtypes<T> || HasBases<T>) {
    return Category::Record;
  } else if constexpr (std::is_same_v<T, std::complex<float>> ||
                       std::is_same_v<T, std::complex<double>>) {
    return Category::Complex;
  } else if constexpr (std::is_same_v<T, std::monostate> || std::is_null_pointer_v<T>) {
    return Category::Nothing;
  } else if constexpr (is_container<T> || is_fixed_array<T> || std::is_same_v<T, Bytes>) {
    return classify_container<T>();
  } else if constexpr (is_instance_of<T, std::optional>) {
    return Category::Optional;
  } else if constexpr (is_instance_of<T, std::variant>) {
    return Category::Variant;
  } else if constexpr (is_instance_of<T, std::tuple> || is_instance_of<T, std::pair>) {
    return Category::Tuple;
  } else if constexpr (is_owning_pointer<T>) {
    return Category::Pointer;
  } else {
    return OpenAggregate<T> ? Category::Record : Category::Unsupported;
  }
}

template <class T>
inline constexpr Category category_of = classify<std::remove_cv_t<T>>();

template <class T, Category... Categories>
concept In = ((category_of<T> == Categories) || ...);

/// The compile error for a type that has no category.
template <class T>
constexpr void explain_unsupported() {
  constexpr bool supported = !In<T, Category::Unsupported>;
  if constexpr (!WellDescribed<std::remove_cv_t<T>>) {
    explain_description<std::remove_cv_t<T>>();
  } else if constexpr (std::is_pointer_v<T>) {
    static_assert(supported,
                  "statekit: a raw pointer cannot be stored; use std::unique_ptr, std::shared_ptr "
                  "or std::string, or skip() the field in statekit::describe<T>::fields");
  } else if constexpr (std::is_arithmetic_v<T>) {
    static_assert(supported,
                  "statekit: long double and wchar_t differ between platforms; "
                  "use double or char32_t, or specialise statekit::adapt<T>");
  } else if constexpr (std::is_aggregate_v<T> && !std::is_array_v<T>) {
    explain_aggregate<std::remove_cv_t<T>>();
  } else {
    static_assert(
        supported,
        "statekit: this type's state is unknown; list it in statekit::describe<T>::fields, "
        "or specialise statekit::adapt<T> with get_state and from_state, or skip() the field");
  }
}

/// The plain integer type that stands for `T`. `char` is signed on every platform.
template <class T>
using integer_t = std::conditional_t<
    std::is_signed_v<T> || std::is_same_v<T, char>,
    std::tuple_element_t<std::countr_zero(sizeof(T)),
                         std::tuple<std::int8_t, std::int16_t, std::int32_t, std::int64_t>>,
    std::tuple_element_t<std::countr_zero(sizeof(T)),
                         std::tuple<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>>>;

/// A contiguous container of numbers, which sinks and sources may handle in bulk.
template <class T>
concept NumberArray = In<element_t<T>, Category::Integer, Category::Float> &&
                      requires(T& numbers) { std::data(numbers); };

}  // namespace statekit::detail
