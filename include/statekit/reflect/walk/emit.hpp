// emit.hpp: walks a C++ object into a sink.
#pragma once

#include <cstddef>
#include <iterator>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <variant>
#include <vector>

#include "statekit/core/base/demangle.hpp"
#include "statekit/reflect/enum.hpp"
#include "statekit/reflect/standard.hpp"
#include "statekit/reflect/types/traits.hpp"
#include "statekit/reflect/types/wrappers.hpp"
#include "statekit/reflect/walk/sink.hpp"
#include "statekit/reflect/walk/sort_key.hpp"
#include "statekit/reflect/walk/supported.hpp"
#include "statekit/reflect/walk/walk_in_place.hpp"

namespace statekit::detail {

template <class Out, class T>
STATEKIT_INLINE void emit(Out& sink, const T& value);

/// `emit` by a call, for the places that are seldom reached, so that they compile quickly.
template <class Out, class T>
[[gnu::noinline]] void emit_by_call(Out& sink, const T& value) {
  detail::emit(sink, value);
}

/// Variables may hold another language's objects, whose code runs when they are walked.
template <class T>
using WalkOver = std::conditional_t<holds<T, Holds::variable>, WalkInPlace, WalkAtOnce>;

/// A string literal stands for its text; anything else, for itself.
template <class T>
constexpr decltype(auto) as_state(const T& value) {
  if constexpr (std::is_same_v<std::decay_t<const T>, const char*>) {
    return std::string_view(value);
  } else {
    return (value);
  }
}

/// A key as the `subject` of a `PathFrame`.
template <class Key>
[[gnu::cold]] std::string name_key(const void* subject, std::size_t index) {
  [[maybe_unused]] const Key& key = *static_cast<const Key*>(subject);
  if constexpr (In<Key, Category::Text>) {
    return name_in_path(key);
  } else if constexpr (In<Key, Category::Integer>) {
    return concat("[", to_text(Integer::of(static_cast<integer_t<Key>>(key))), "]");
  } else if constexpr (In<Key, Category::Enum>) {
    return concat("[", type_name<Key>, ".", statekit::enum_name(key), "]");
  } else if constexpr (NamesItsKeys<Key>) {
    return extension<Key>::name_as_key(key, index);
  } else {
    return concat("[entry ", index, "]");
  }
}

template <class T>
std::size_t size_of(const T& container) {
  if constexpr (requires { std::size(container); }) {
    return std::size(container);
  } else {
    return static_cast<std::size_t>(std::distance(container.begin(), container.end()));
  }
}

/// The key in an element of a set or a map.
template <class T, class Element>
const auto& key_in(const Element& element) {
  if constexpr (Mapping<T>) {
    return element.first;
  } else {
    return element;
  }
}

/// Whether a container's own order is not the one it is written in. Maps and lists keep theirs.
template <class T>
constexpr bool needs_sorting() {
  if constexpr (!Keyed<T>) {
    return false;
  } else if constexpr (Unordered<T> || holds<typename T::key_type, Holds::pointer>) {
    return true;
  } else if constexpr (In<T, Category::Set>) {
    using Key = typename T::key_type;
    return !(std::is_same_v<typename T::key_compare, std::less<Key>> &&
             In<Key, Category::Integer> && !std::is_same_v<Key, char>);
  } else {
    return false;
  }
}

/// What each element sorts by, in the container's own order.
template <class T>
std::vector<std::string> sort_keys(WalkContext& context, const T& container) {
  std::vector<std::string> keys;
  SortKey key(context);
  for (const auto& element : container) {
    if constexpr (In<T, Category::Map> && container_kind<T>() == Kind::Dict) {
      detail::emit(key, element.first);
    } else {
      detail::emit(key, element);
    }
    keys.push_back(key.take());
  }
  return keys;
}

/// The elements' addresses, in `SortKey` order.
template <class T>
std::vector<const typename T::value_type*> sorted_elements(WalkContext& context,
                                                           const T& container) {
  std::vector<const typename T::value_type*> elements;
  elements.reserve(container.size());
  for (const auto& element : container) elements.push_back(std::addressof(element));
  std::vector<const typename T::value_type*> sorted;
  for (const std::size_t at : sorted_positions(detail::sort_keys(context, container))) {
    sorted.push_back(elements[at]);
  }
  return sorted;
}

template <class Out, class T>
void emit_container(Out& sink, const T& container) {
  constexpr Kind kind = container_kind<T>();
  const std::size_t count = detail::size_of(container);
  PathFrame frame(sink.context());
  if constexpr (CountsLoadedSize<Out>) {
    sink.will_load_into(count * sizeof(element_t<T>));
  }
  const std::size_t mark = sink.open(kind, count);
  std::size_t index = 0;
  [[maybe_unused]] const auto emit_element = [&](const auto& element) {
    if constexpr (kind == Kind::Dict) {
      frame.at_no_child();
      detail::emit(sink, element.first);
      frame.name_by(&name_key<typename T::key_type>, std::addressof(element.first));
      frame.at(index++);
      detail::emit(sink, element.second);
    } else if constexpr (std::is_same_v<element_t<T>, bool>) {
      sink.boolean(element);
      ++index;
    } else {
      frame.at(index++);
      detail::emit(sink, element);
    }
  };
  if constexpr (needs_sorting<T>() && std::is_same_v<Out, SortKey> && kind != Kind::Dict) {
    sink.elements_by_keys(detail::sort_keys(sink.context(), container));
  } else if constexpr (needs_sorting<T>()) {
    for (const auto* element : detail::sorted_elements(sink.context(), container)) {
      if (sink.elides(index)) break;
      emit_element(*element);
    }
  } else if constexpr (TakesLeading<Out, T>) {
    while ((index += sink.takes_leading(std::span(container.data() + index, count - index))) <
           count) {
      frame.at(index);
      detail::emit_by_call(sink, container.data()[index++]);
    }
  } else {
    for (const auto& element : container) {
      if (sink.elides(index)) break;
      emit_element(element);
    }
  }
  frame.at_no_child();
  if constexpr (ClosesByType<Out, element_t<T>>) {
    sink.template close_of<element_t<T>>(kind, count, mark);
  } else {
    sink.close(kind, count, mark);
  }
}

template <class Out, class T, std::size_t... Index>
void emit_tuple(Out& sink, const T& tuple, std::index_sequence<Index...> /*unused*/) {
  PathFrame frame(sink.context());
  const std::size_t mark = sink.open(Kind::Tuple, sizeof...(Index));
  ((frame.at(Index), detail::emit(sink, std::get<Index>(tuple))), ...);
  sink.close(Kind::Tuple, sizeof...(Index), mark);
}

/// Writes `values` as the fields of a record laid out as `Layout`.
template <class Layout, class Out, class... Values>
STATEKIT_INLINE void emit_as_record(Out& sink, const Values&... values) {
  [[maybe_unused]] std::size_t index = 0;
  PathFrame frame(sink.context(), field_names<Layout>.data());
  const std::size_t mark = sink.open_record(record_symbol<Layout>);
  if constexpr (HasShortcutFor<Out, const Layout>) {
    ((frame.at(index++), detail::emit_by_call(sink, values)), ...);
  } else {
    ((frame.at(index++), detail::emit(sink, values)), ...);
  }
  sink.close_record(record_symbol<Layout>, sizeof...(Values), mark);
}

template <class Out, class T, std::size_t... Index>
inline void emit_fields(Out& sink, const T& record, std::index_sequence<Index...> /*unused*/) {
  const WalkOver<T> walk(sink.context().walks(), std::addressof(record), sizeof(T));
  detail::emit_as_record<T>(sink, Field<T, Index>::get(record)...);
}

[[gnu::cold, gnu::noinline]] inline std::string remedy_for_unlisted(const std::type_info& base) {
  return concat("give it fields in a describe of its own, and add it to statekit::describe<",
                cpp_name(base), ">::subtypes");
}

inline constexpr std::string_view python_class_remedy = "pickle it, which keeps its class";

/// Writes an object as its dynamic type, which is never a part of it alone.
template <class Out, class T>
void emit_object(Out& sink, const T& object) {
  const auto emit_actual = [&]<class Actual>(const Actual& actual) {
    if constexpr (In<Actual, Category::Record>) {
      detail::emit_fields(sink, actual, FieldIndices<Actual>());
    } else {
      detail::emit(sink, actual);
    }
  };
  if (detail::with_cpp_type<Out::is_lossless>(object, emit_actual)) return;
  if constexpr (std::is_polymorphic_v<T>) {
    if (detail::class_of(object).subclass != nullptr) {
      return sink.unstorable(
          concat("<subclass of ", type_name<T>, ">"),
          concat("expected a ", type_name<T>, " whose class is written in C++, found one whose ",
                 "class is written in Python"),
          python_class_remedy);
    }
    sink.unstorable(
        concat("<unlisted subtype of ", type_name<T>, ">"),
        concat("expected ", type_name<T>, " or a listed subtype, found one that is not (",
               cpp_name(detail::type_id_of(object)), ")"),
        remedy_for_unlisted(type_id<T>()));
  }
}

template <class Out, class E>
[[gnu::noinline]] void emit_unlisted_member(Out& sink, E value) {
  if constexpr (FlagSet<E>) {
    if (detail::has_name(value)) {
      return sink.member(
          make_symbol(pack_member_symbol(type_name<E>, statekit::enum_name(value)), false));
    }
  }
  const std::string number = to_text(Integer::of(detail::number_of(value)));
  sink.unstorable(
      concat(type_name<E>, "(", number, ")"),
      concat("expected a member of ", type_name<E>, ", found ", number, ", which has no name"),
      concat("list it in statekit::describe<", type_name<E>,
             ">::enumerators, or set flags = true there if members combine"));
}

/// Writes what a full optional or pointer holds.
template <class Out, class T>
void emit_present(Out& sink, const T& content) {
  if constexpr (Out::is_lossless && Nullable<T>) {
    if (detail::reads_as_empty(content)) return detail::emit_as_record<Present<int>>(sink, content);
  }
  detail::emit(sink, content);
}

template <class Out, class T>
void emit_pointer(Out& sink, const T& pointer) {
  if (!pointer) return sink.none();
  if constexpr (is_instance_of<T, std::shared_ptr>) {
    const std::size_t id = sink.open_shared(detail::identity_of(pointer));
    if (id == met_before) return;
    if constexpr (Nullable<pointee_t<T>>) {
      // The content may have an identity too, and readers count one inside another as a level.
      const PathFrame frame(sink.context());
      detail::emit_present(sink, *pointer);
    } else {
      detail::emit_present(sink, *pointer);
    }
    sink.close_shared(id);
  } else {
    detail::emit_present(sink, *pointer);
  }
}

template <class Out, class T>
void emit_variant(Out& sink, const T& variant) {
  if (variant.valueless_by_exception()) {
    return sink.unstorable("<valueless>", "expected a variant with a value, found a valueless one",
                           {});
  }
  // With a deduced result, libc++ would follow a failed static_assert with errors of its own.
  const auto emit_content = [&]<class Content>(const Content& content) -> void {
    constexpr KindSet ambiguous = Alternatives<T>::template ambiguous_kinds<Content>;
    if constexpr (Out::is_lossless && ambiguous != 0) {
      if (ambiguous != kind_set(Kind::None) || detail::reads_as_empty(content)) {
        return detail::emit_as_record<Alternative<int>>(sink, label_of<Content>, content);
      }
    }
    detail::emit(sink, content);
  };
  std::visit(emit_content, variant);
}

template <class Out, class T>
STATEKIT_INLINE void emit(Out& sink, const T& value) {
  using enum Category;
  static_assert(IsSink<Out>);
  if constexpr (In<T, Blob, Sequence, Set, Map> && ContainerWithMore<T>) loses_a_member<T>();
  if constexpr (TakesObject<Out, const T>) {
    if (sink.takes_object(value)) return;
  }
  if constexpr (In<T, Extension>) {
    extension<T>::emit(sink, value);
  } else if constexpr (In<T, Bool>) {
    sink.boolean(value);
  } else if constexpr (In<T, Integer, Float>) {
    sink.number(value);
  } else if constexpr (In<T, Text>) {
    sink.string(value);
  } else if constexpr (In<T, Enum>) {
    const std::size_t index = detail::member_index(value);
    if (index >= enum_members<T>.size()) return detail::emit_unlisted_member(sink, value);
    sink.member(enum_members<T>[index].symbol);
  } else if constexpr (In<T, Record>) {
    detail::emit_object(sink, value);
  } else if constexpr (In<T, Sequence>) {
    if constexpr (NumberArray<T>) {
      sink.numbers(Kind::List, std::span<const element_t<T>>(std::data(value), std::size(value)));
    } else {
      detail::emit_container(sink, value);
    }
  } else if constexpr (In<T, Set, Map>) {
    detail::emit_container(sink, value);
  } else if constexpr (In<T, Tuple>) {
    detail::emit_tuple(sink, value, std::make_index_sequence<std::tuple_size_v<T>>());
  } else if constexpr (In<T, Optional>) {
    value ? detail::emit_present(sink, *value) : sink.none();
  } else if constexpr (In<T, Pointer>) {
    detail::emit_pointer(sink, value);
  } else if constexpr (In<T, Variant>) {
    detail::emit_variant(sink, value);
  } else if constexpr (In<T, Adapted>) {
    const WalkOver<T> walk(sink.context().walks(), std::addressof(value), sizeof(T));
    detail::emit(sink, adapt<T>::get_state(value));
  } else if constexpr (In<T, Blob>) {
    sink.bytes(chars_of({std::data(value), std::size(value)}));
  } else if constexpr (std::is_same_v<T, std::complex<float>>) {
    sink.complex({widen(value.real()), widen(value.imag())});
  } else if constexpr (In<T, Complex>) {
    sink.complex(value);
  } else if constexpr (In<T, Nothing>) {
    sink.none();
  } else {
    explain_unsupported<T>();
  }
}

}  // namespace statekit::detail
