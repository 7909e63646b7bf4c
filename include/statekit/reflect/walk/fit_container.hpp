// fit_container.hpp: what fits a sequence, a set, a map or a tuple.
#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "statekit/reflect/types/fast_path.hpp"
#include "statekit/reflect/walk/emit.hpp"
#include "statekit/reflect/walk/fit_scalar.hpp"
#include "statekit/reflect/walk/source.hpp"

namespace statekit::detail {

template <class Source>
STATEKIT_INLINE void require_sequence(Source& source, std::string_view label, bool or_set = false) {
  const Kind kind = source.kind();
  if (kind != Kind::List && kind != Kind::Tuple && !(or_set && kind == Kind::Set)) {
    refuse(source, label);
  }
}

/// What is charged for each element of a container.
template <class T>
inline constexpr std::size_t element_cost =
    sizeof(element_t<T>) +
    (requires(T& out) { out.capacity(); } || NumberArray<T> ? 0 : cost::node);

/// `std::hash` is the same in every run, so a file can hold keys that all fall in one bucket. An
/// insertion searches past the other keys there, and is charged for that. With a hasher of the
/// user's, long buckets may be ordinary.
template <class T, class Key>
void charge_collisions(ReadContext& context, const T& out, const Key& key) {
  if constexpr (requires {
                  requires std::is_same_v<typename T::hasher, std::hash<Key>>;
                  out.bucket(key);
                }) {
    constexpr std::size_t most_unchecked = 256;
    constexpr std::size_t longest_by_chance = 32;
    if (out.size() <= most_unchecked) return;
    const std::size_t bucket = out.bucket(key);
    std::size_t passed = 0;
    for (auto at = out.begin(bucket); at != out.end(bucket); ++at, ++passed) {
      if (out.key_eq()(detail::key_in<T>(*at), key)) break;
    }
    if (passed > longest_by_chance) context.charge(passed, cost::probe);
  }
}

template <class T, class Element>
void insert_keyed(ReadContext& context, T& out, Element&& element) {
  const auto& key = detail::key_in<T>(element);
  detail::charge_collisions(context, out, key);
  const std::size_t before = out.size();
  // Without the hint, libc++ searches past all the keys that are equal.
  const auto hint = Unordered<T> && !UniquelyKeyed<T> ? out.find(key) : out.end();
  out.insert(hint, std::forward<Element>(element));
  if (out.size() == before) context.misfit("distinct keys", "one that repeats");
}

/// A set or a map in one sorted array, where each insertion may move all the other elements.
template <class T>
concept SortedArray =
    Keyed<T> && ContainerShaped<T> && requires(typename T::iterator at) { at + 1; };

template <class T>
void insert_at_once(const ReadContext& context, T& out, std::vector<element_t<T>>& elements) {
  out.insert(std::make_move_iterator(elements.begin()), std::make_move_iterator(elements.end()));
  if (out.size() != elements.size()) context.misfit("distinct keys", "one that repeats");
}

template <class T>
auto& append_default(T& out) {
  using Element = element_t<T>;
  if constexpr (In<Element, Category::Record> && std::is_aggregate_v<Element> &&
                std::is_move_constructible_v<Element> && requires { Element{}; }) {
    // Made in place from braces, which unlike parentheses do not zero it all first.
    struct Default {
      operator Element() const { return {}; }  // NOLINT(*-explicit-constructor)
    };
    return out.emplace_back(Default());
  } else {
    return out.emplace_back();
  }
}

template <class Source, class T>
STATEKIT_INLINE void fit_in_place(Source& source, typename Source::Elements& elements, T& out,
                                  PathFrame& frame) {
  std::size_t index = 0;
  for (auto& element : out) {
    frame.at(index++);
    elements.next();
    detail::fit(source, element);
  }
}

template <class Source, class T>
[[gnu::noinline]] void fit_each_element(Source& source, typename Source::Elements& elements,
                                        T& out) {
  using Element = element_t<T>;
  ReadContext& context = source.context();
  const std::size_t count = elements.size();
  PathFrame frame(context);
  if constexpr (Pinned<Element> && !Keyed<T> && !is_fixed_array<T>) {
    T(count, out.get_allocator()).swap(out);
    detail::fit_in_place(source, elements, out, frame);
  } else if constexpr (SortedArray<T>) {
    std::vector<Element> gathered;
    for (std::size_t index = 0; index < count; ++index) {
      frame.at(index);
      elements.next();
      gathered.push_back(make<Element>(source));
    }
    frame.at_no_child();
    out.clear();
    detail::insert_at_once(context, out, gathered);
  } else if constexpr (requires { out.before_begin(); }) {
    out.clear();
    auto last = out.before_begin();
    for (std::size_t index = 0; index < count; ++index) {
      frame.at(index);
      elements.next();
      last = out.insert_after(last, make<Element>(source));
    }
  } else if constexpr (is_fixed_array<T> || requires { out.resize_for_overwrite(count); }) {
    detail::fit_size(context, out, count);
    detail::fit_in_place(source, elements, out, frame);
  } else {
    out.clear();
    if constexpr (requires { out.reserve(count); }) out.reserve(count);
    for (std::size_t index = 0; index < count; ++index) {
      if constexpr (AppendsLeading<Source, T>) {
        index += elements.append_leading(out, count - index);
        if (index == count) break;
      }
      frame.at(index);
      elements.next();
      if constexpr (Keyed<T>) {
        detail::insert_keyed(context, out, make<Element>(source));
      } else if constexpr (In<Element, Category::Record, Category::Text> &&
                           is_default_constructible<Element>) {
        detail::fit(source, detail::append_default(out));
      } else {
        out.push_back(make<Element>(source));
      }
    }
    if constexpr (!InStandardLibrary<T>) {
      // A ring drops elements where others would grow.
      frame.at_no_child();
      const std::size_t kept = detail::size_of(out);
      if (kept != count) context.misfit(concat("at most ", kept, " elements"), concat(count));
    }
  }
}

template <class Source, class T>
inline void fit_elements(Source& source, T& out, std::string_view label) {
  require_sequence(source, label, Keyed<T>);
  typename Source::Elements elements(source);
  if constexpr (!is_fixed_array<T>) {
    source.context().charge(elements.size(), element_cost<T>);
    detail::require_room(source.context(), out, elements.size());
  }
  if constexpr (NumberArray<T> && CopiesNumbers<Source>) {
    constexpr std::size_t most_at_once = AppendsLeading<Source, T> ? 4096 : max_uint64;
    if (elements.is_packed() && elements.size() <= most_at_once) {
      detail::fit_size(source.context(), out, elements.size());
      if (elements.template copy_numbers<FewNumbers<T>>(std::data(out))) return;
    }
  }
  detail::fit_each_element(source, elements, out);
}

template <class Key, class Source>
[[gnu::noinline]] Key make_from_digits(Source& source) {
  Integer number;
  source.through_markers([&] { number = parse_integer_key(source.context(), source.text()); });
  return make_from_integer<Key>(source.context(), number);
}

/// A key that is stored as an int also takes its digits, since JSON's keys are all str.
template <class Key, class Source>
Key make_key(Source& source) {
  if constexpr (kinds_of<Key>() == kind_set(Kind::Int)) {
    if (source.kind() == Kind::Str && may_respell(source.context())) [[unlikely]] {
      return make_from_digits<Key>(source);
    }
  }
  return make<Key>(source);
}

/// Reads the value for `key`, which `frame` is named by, and adds both to the map.
template <class Source, class T, class Key>
STATEKIT_INLINE void fit_item(Source& source, T& out, Key& key, [[maybe_unused]] PathFrame& frame) {
  using Mapped = typename T::mapped_type;
  const auto add = [&](auto&&... mapped) {
    detail::charge_collisions(source.context(), out, key);
    // Unlike insert, try_emplace leaves a key that repeats whole for the message.
    const std::size_t before = out.size();
    const auto at =
        out.try_emplace(out.end(), std::move(key), std::forward<decltype(mapped)>(mapped)...);
    if (out.size() == before) source.context().misfit("distinct keys", "one that repeats");
    return at;
  };
  if constexpr (Pinned<Mapped>) {
    const auto at = add();
    frame.name_by(&name_key<Key>, std::addressof(at->first));
    detail::fit(source, at->second);
  } else {
    add(make<Mapped>(source));
  }
}

template <class Source, class T>
void fit_map(Source& source, T& out) {
  using Key = typename T::key_type;
  if constexpr (container_kind<T>() == Kind::List) {
    detail::fit_elements(source, out, label_of<T>);
  } else {
    if (source.kind() != Kind::Dict) refuse(source, label_of<T>);
    ReadContext& context = source.context();
    typename Source::Items items(source);
    context.charge(items.size(), sizeof(element_t<T>) + cost::node);
    detail::require_room(context, out, items.size());
    out.clear();
    [[maybe_unused]] std::conditional_t<SortedArray<T>, std::vector<element_t<T>>, bool> gathered{};
    PathFrame frame(context);
    for (std::size_t index = 0; index < items.size(); ++index) {
      frame.at_no_child();
      items.next_key();
      Key key = make_key<Key>(source);
      frame.name_by(&name_key<Key>, std::addressof(key));
      frame.at(index);
      items.next_value();
      if constexpr (SortedArray<T>) {
        auto mapped = make<typename T::mapped_type>(source);
        gathered.emplace_back(std::move(key), std::move(mapped));
      } else {
        detail::fit_item(source, out, key, frame);
      }
    }
    frame.at_no_child();
    if constexpr (SortedArray<T>) detail::insert_at_once(context, out, gathered);
  }
}

template <class Source, class T, std::size_t... Index>
void fit_tuple(Source& source, T& out, std::index_sequence<Index...> /*unused*/) {
  require_sequence(source, label_of<T>);
  typename Source::Elements elements(source);
  if (elements.size() != sizeof...(Index)) {
    source.context().misfit(concat(sizeof...(Index), " elements"), concat(elements.size()));
  }
  PathFrame frame(source.context());
  ((frame.at(Index), elements.next(), detail::fit(source, std::get<Index>(out))), ...);
}

}  // namespace statekit::detail
