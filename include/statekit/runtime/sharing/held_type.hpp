// held_type.hpp: what a Variable knows of a C++ type, which need not be one that can be stored.
#pragma once

#include <algorithm>
#include <memory>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "statekit/core/base/type_id.hpp"
#include "statekit/reflect/walk/any_sink.hpp"
#include "statekit/reflect/walk/supported.hpp"
#include "statekit/value/value.hpp"

namespace statekit::detail {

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
  const std::type_info& (*type)();
  std::string_view name;
  KindSet kinds = kind_set(Kind::Opaque);
  /// Both are null if the type cannot be encoded.
  ErasedEmit emit = nullptr;
  bool (*reads_as_empty)(const void* object) = nullptr;
  /// For a `shared_ptr` to a mutable class: its declared type, and the pointer itself.
  const std::type_info& (*pointee_type)() = nullptr;
  std::shared_ptr<void> (*pointee)(const void* object) = nullptr;
};

template <class T>
concept SharesMutable =
    is_instance_of<T, std::shared_ptr> && std::is_class_v<typename T::element_type> &&
    Complete<typename T::element_type> && !std::is_const_v<typename T::element_type>;

template <class T>
inline constexpr HeldType held_type = [] {
  if constexpr (!WellDescribed<T>) explain_description<T>();
  HeldType held{&type_id<T>, held_name<T>};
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
    held.pointee_type = &type_id<typename T::element_type>;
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
