// traits.hpp: what a type holds at any depth, the kinds it is written as, and its portable label.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "statekit/reflect/kind.hpp"
#include "statekit/reflect/types/category.hpp"
#include "statekit/reflect/types/record.hpp"
#include "statekit/reflect/types/subtypes.hpp"

namespace statekit::detail {

template <class T>
struct Arguments;

template <template <class...> class Template, class... Types>
struct Arguments<Template<Types...>> {
  using type = TypeList<std::remove_const_t<Types>...>;
};

/// The types directly inside `T`.
template <class T>
constexpr auto parts_of() {
  using enum Category;
  if constexpr (In<T, Map>) {
    return TypeList<typename T::key_type, typename T::mapped_type>();
  } else if constexpr (In<T, Sequence, Set, Optional>) {
    return TypeList<element_t<T>>();
  } else if constexpr (In<T, Variant, Tuple>) {
    return typename Arguments<T>::type();
  } else if constexpr (In<T, Adapted>) {
    return TypeList<state_t<T>>();
  } else if constexpr (In<T, Record>) {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return TypeList<field_t<T, Index>...>();
    }(FieldIndices<T>());
  } else if constexpr (In<T, Pointer>) {
    return family_of<pointee_t<T>>;
  } else {
    return TypeList<>();
  }
}

/// What a type can hold at any depth, as bits.
struct Holds {
  static constexpr unsigned tensor = 1;
  static constexpr unsigned shared_pointer = 2;
  static constexpr unsigned unique_pointer = 4;
  static constexpr unsigned pointer = shared_pointer | unique_pointer;
  static constexpr unsigned variable = 8;
  static constexpr unsigned pinned_element = 16;  ///< A container's, which cannot be moved.
};

template <class T>
constexpr unsigned holds_directly() {
  if constexpr (In<T, Category::Extension>) {
    return extension<T>::holds;
  } else if constexpr (In<T, Category::Pointer>) {
    return is_instance_of<T, std::shared_ptr> ? Holds::shared_pointer : Holds::unique_pointer;
  } else if constexpr (In<T, Category::Sequence, Category::Map> && !is_fixed_array<T>) {
    return std::is_move_constructible_v<element_t<T>> ? 0 : Holds::pinned_element;
  } else {
    return 0;
  }
}

/// `Enclosing` are the records being looked into, so that recursive types end.
template <class T, class... Enclosing>
constexpr unsigned holds_within() {
  if constexpr ((std::is_same_v<T, Enclosing> || ...)) {
    return 0;
  } else {
    return []<class... Parts>(TypeList<Parts...>) {
      if constexpr (In<T, Category::Record, Category::Adapted>) {
        return (0U | ... | holds_within<Parts, T, Enclosing...>());
      } else {
        return (holds_directly<T>() | ... | holds_within<Parts, Enclosing...>());
      }
    }(parts_of<T>());
  }
}

template <class T, unsigned Bits>
inline constexpr bool holds = (holds_within<T>() & Bits) != 0;

/// A set or map is written as a list where its keys hold pointers: two may have equal content.
template <class T>
constexpr Kind container_kind() {
  if constexpr (In<T, Category::Sequence>) {
    return Kind::List;
  } else if constexpr (holds<typename T::key_type, Holds::pointer>) {
    return Kind::List;
  } else {
    return In<T, Category::Map> ? Kind::Dict : Kind::Set;
  }
}

/// Whether `T` is written as one of its parts, with nothing of its own around it.
template <class T>
concept Transparent =
    In<T, Category::Optional, Category::Variant, Category::Pointer, Category::Adapted>;

/// The kinds that a `T` is written as.
template <class T>
constexpr KindSet kinds_of() {
  using enum Category;
  if constexpr (In<T, Extension>) {
    return extension<T>::kinds;
  } else if constexpr (Transparent<T>) {
    return []<class... Parts>(TypeList<Parts...>) {
      return ((In<T, Optional, Pointer> ? kind_set(Kind::None) : 0U) | ... | kinds_of<Parts>());
    }(parts_of<T>());
  } else if constexpr (In<T, Sequence, Set, Map>) {
    return kind_set(container_kind<T>());
  } else {
    switch (category_of<T>) {
      case Nothing:
        return kind_set(Kind::None);
      case Bool:
        return kind_set(Kind::Bool);
      case Integer:
        return kind_set(Kind::Int);
      case Float:
        return kind_set(Kind::Float);
      case Complex:
        return kind_set(Kind::Complex);
      case Text:
        return kind_set(Kind::Str, Kind::Bytes);
      case Blob:
        return kind_set(Kind::Bytes);
      case Enum:
        return kind_set(Kind::Enum);
      case Tuple:
        return kind_set(Kind::Tuple);
      default:
        return kind_set(Kind::Record);
    }
  }
}

template <class T>
concept Validated = requires(const T& object) { describe<T>::validate(object); };

template <class T>
concept HasAfterLoad = requires(T& object) { describe<T>::after_load(object); };

/// Whether a user's code runs once a `T` has been read.
template <class T>
concept Hooked = Validated<T> || HasAfterLoad<T>;

template <class T>
concept Nullable = includes(kinds_of<T>(), Kind::None);

template <class T>
constexpr std::string_view number_label() {
  constexpr std::array<std::string_view, 8> integers{"int8",  "int16",  "int32",  "int64",
                                                     "uint8", "uint16", "uint32", "uint64"};
  if constexpr (In<T, Category::Integer>) {
    return integers[(std::is_signed_v<integer_t<T>> ? 0U : 4U) +
                    static_cast<unsigned>(std::countr_zero(sizeof(T)))];
  } else if constexpr (In<T, Category::Float>) {
    return sizeof(T) == 4 ? "float32" : "float64";
  } else {
    return sizeof(T) == 8 ? "complex64" : "complex128";
  }
}

/// Gives `write` the pieces of the type's label, which is the same on every platform.
template <class T, class Write>
constexpr void write_label(Write& write) {
  using enum Category;
  const auto write_parts = [&]<class... Parts>(std::string_view opening, TypeList<Parts...>) {
    write(opening);
    [[maybe_unused]] bool first = true;
    ((write(std::exchange(first, false) ? "" : ", "), write_label<Parts>(write)), ...);
    write("]");
  };
  if constexpr (In<T, Integer, Float, Complex>) {
    write(number_label<T>());
  } else if constexpr (In<T, Nothing, Bool, Text, Blob>) {
    write(kind_name(static_cast<Kind>(std::countr_zero(kinds_of<T>()))));
  } else if constexpr (In<T, Pointer>) {
    write_label<pointee_t<T>>(write);
  } else if constexpr (In<T, Sequence, Set, Map>) {
    write_parts(In<T, Sequence> ? "list[" : (In<T, Set> ? "set[" : "dict["), parts_of<T>());
  } else if constexpr (In<T, Optional, Variant, Tuple>) {
    write_parts(In<T, Tuple> ? "tuple[" : (In<T, Variant> ? "union[" : "optional["), parts_of<T>());
  } else {
    write(type_name<T>);
  }
}

template <class T>
inline constexpr auto label_text = [] {
  constexpr std::size_t size = [] {
    std::size_t total = 0;
    auto measure = [&](std::string_view piece) { total += piece.size(); };
    write_label<T>(measure);
    return total;
  }();
  FixedText<size> text;
  auto append = [to = text.characters.data()](std::string_view piece) mutable {
    for (const char character : piece) *to++ = character;
  };
  write_label<T>(append);
  return text;
}();

/// How messages name the type, and how a variant tells alternatives of one kind apart.
template <class T>
inline constexpr std::string_view label_of = label_text<T>.view();

}  // namespace statekit::detail
