// held_type.hpp: what a Variable knows of a C++ type, which need not be one that can be stored.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "statekit/reflect/any_sink.hpp"
#include "statekit/value/value.hpp"

namespace statekit::detail {

template <class T>
concept Complete = std::is_object_v<T> && requires { sizeof(T); };

/// Whether reading can make a `T` from nothing.
template <class T>
concept Makeable = In<T, Category::Adapted> || is_default_constructible<T>;

template <class T, std::size_t... Index>
constexpr bool has_writable_fields(std::index_sequence<Index...> /*unused*/) {
  return ((Field<T, Index>::direct
               ? !std::is_const_v<
                     std::remove_reference_t<decltype(Field<T, Index>::get(std::declval<T&>()))>>
               : Makeable<field_t<T, Index>>) &&
          ...);
}

/// Whether `fit` takes a `T`, given that it takes the `Parts` inside.
template <class T, class... Parts>
constexpr bool reads_around(TypeList<Parts...> /*parts*/) {
  if constexpr (In<T, Category::Record>) {
    return Concrete<T> && has_writable_fields<T>(FieldIndices<T>());
  } else if constexpr (In<T, Category::Adapted>) {
    return std::is_move_assignable_v<T> && (Makeable<Parts> && ...) && Restorable<T>;
  } else {
    return !std::is_same_v<T, std::string_view> && (Makeable<Parts> && ...);
  }
}

template <class T>
constexpr bool has_category() {
  if constexpr (!Complete<T>) {
    return false;
  } else if constexpr (In<T, Category::Pointer>) {
    return has_category<pointee_t<T>>();
  } else {
    return !In<T, Category::Unsupported>;
  }
}

/// Whether `emit`, and with `Reading` also `fit`, would compile for `T` and all that is inside.
template <bool Reading, class T, class... Enclosing>
constexpr bool is_supported() {
  if constexpr ((std::is_same_v<T, Enclosing> || ...)) {
    return true;
  } else if constexpr (!has_category<T>()) {
    return false;
  } else {
    return []<class... Parts>(TypeList<Parts...> parts) {
      if constexpr (!(is_supported<Reading, Parts, T, Enclosing...>() && ...) ||
                    (Reading && !reads_around<T>(TypeList<Parts...>()))) {
        return false;
      } else if constexpr (In<T, Category::Variant>) {
        return all_distinct(std::array<std::string_view, sizeof...(Parts)>{label_of<Parts>...});
      } else {
        return !In<T, Category::Pointer> || !std::is_same_v<decltype(parts), TypeList<>>;
      }
    }(parts_of<T>());
  }
}

template <class T>
concept Encodable = is_supported<false, T>();

template <class T>
concept Decodable = Encodable<T> && is_supported<true, T>() && Makeable<T>;

/// How messages name any type.
template <class T>
inline constexpr std::string_view held_name = [] {
  if constexpr (Encodable<T>) {
    return label_of<T>;
  } else {
    return type_name<T>;
  }
}();

struct HeldType {
  const std::type_info& type;
  std::string_view name;
  KindSet kinds = kind_set(Kind::Opaque);
  /// Both are null if the type cannot be encoded.
  ErasedEmit emit = nullptr;
  bool (*reads_as_empty)(const void* object) = nullptr;
  /// For a `shared_ptr` to a mutable class: its declared type, and the pointer itself.
  const std::type_info* pointee_type = nullptr;
  std::shared_ptr<void> (*pointee)(const void* object) = nullptr;
};

template <class T>
concept SharesMutable =
    is_instance_of<T, std::shared_ptr> && std::is_class_v<typename T::element_type> &&
    Complete<typename T::element_type> && !std::is_const_v<typename T::element_type>;

template <class T>
inline constexpr HeldType held_type = [] {
  if constexpr (!WellDescribed<T>) explain_description<T>();
  HeldType held{typeid(T), held_name<T>};
  if constexpr (Encodable<T>) {
    held.kinds = kinds_of<T>();
    held.emit = [](AnySink& sink, const std::shared_ptr<void>& object) {
      emit(sink, *static_cast<const T*>(object.get()));
    };
    held.reads_as_empty = [](const void* object) {
      return reads_as_empty(*static_cast<const T*>(object));
    };
  }
  if constexpr (SharesMutable<T>) {
    held.pointee_type = &typeid(typename T::element_type);
    held.pointee = [](const void* object) -> std::shared_ptr<void> {
      return *static_cast<const T*>(object);
    };
  }
  return held;
}();

/// Whether `value` has the kinds that a `T` is written as, rather than ones that only convert to
/// it, as an int does to a float. One element speaks for its container, and a tuple for a list.
template <class T>
bool is_written_alike(const Value& value) {
  constexpr KindSet sequences = kind_set(Kind::List, Kind::Tuple);
  constexpr KindSet kinds = kinds_of<T>();
  if (!includes((kinds & sequences) != 0 ? kinds | sequences : kinds, value.kind())) return false;
  if constexpr (In<T, Category::Sequence, Category::Set>) {
    const auto all = value.elements();
    return all.empty() || std::any_of(all.begin(), all.end(), &is_written_alike<element_t<T>>);
  } else if constexpr (In<T, Category::Map> && kinds == kind_set(Kind::Dict)) {
    const auto alike = [](const Value::Item& item) {
      return is_written_alike<typename T::mapped_type>(item.second);
    };
    const auto all = value.items();
    return all.empty() || std::any_of(all.begin(), all.end(), alike);
  } else {
    return true;
  }
}

}  // namespace statekit::detail
