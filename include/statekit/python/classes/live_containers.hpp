// live_containers.hpp: the operations on sequences, maps and sets that live views are built on.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <deque>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/python/classes/field_objects.hpp"
#include "statekit/python/classes/object_source.hpp"
#include "statekit/python/package/live_type.hpp"

namespace statekit::python::detail {

template <class T>
[[gnu::visibility("hidden")]] const LiveType& live_type();

template <class T>
concept Relocatable = std::is_move_constructible_v<T> && std::is_move_assignable_v<T>;

template <class T>
concept Bidirectional =
    requires(T& container) { --std::declval<decltype(std::begin(container))&>(); };

/// A ring is none, as it drops elements where others would grow.
template <class T>
concept EditableSequence =
    core::In<T, core::Category::Sequence> && !core::Keyed<T> && Bidirectional<T> &&
    Relocatable<core::element_t<T>> && !requires(T& ring) { ring.full(); };

template <class T>
concept EditableTable = core::In<T, core::Category::Map, core::Category::Set> &&
                        core::container_kind<T>() != Kind::List && Copyable<typename T::key_type> &&
                        (!core::Mapping<T> || Relocatable<typename T::mapped_type>);

template <EditableSequence T>
class SequenceOf final : public LiveSequence {
  using Element = core::element_t<T>;
  // As it grows, a vector would copy an element whose move may throw.
  using Elements =
      std::conditional_t<Copyable<Element> || std::is_nothrow_move_constructible_v<Element>,
                         std::vector<Element>, std::deque<Element>>;

 public:
  constexpr SequenceOf() : LiveSequence(Role::Sequence, sizeof(T)) {}

  py::object show(const void* container) const override { return field_object(as(container)); }
  std::size_t count(const void* container) const override { return std::size(as(container)); }
  const LiveType& element_type() const override { return live_type<Element>(); }
  Layout layout() const override {
    if (std::is_same_v<T, std::vector<bool>> || requires(T& container) { std::data(container); })
      return Layout::Contiguous;
    return requires(T& container) { std::begin(container) + 1; } ? Layout::Chunked : Layout::Linked;
  }

  void* at(void* container, std::size_t index) const override {
    return address_of(*position(as(container), index));
  }

  std::vector<Entry> entries(void* container) const override {
    std::vector<Entry> all;
    for (auto&& element : as(container)) all.push_back({nullptr, address_of(element)});
    return all;
  }

  Tensor numbers([[maybe_unused]] const void* container) const override {
    if constexpr (core::NumberArray<T>) {
      const std::span numbers(std::data(as(container)), std::size(as(container)));
      Tensor copy = Tensor::empty(
          {.shape = {static_cast<std::int64_t>(numbers.size())}, .dtype = number_dtype<Element>});
      if (!numbers.empty()) std::memcpy(copy.data_ptr(), numbers.data(), numbers.size_bytes());
      return copy;
    } else {
      return {};
    }
  }

  Batch empty_batch() const override { return {std::make_shared<Elements>()}; }

  Batch read_one(ObjectSource& source) const override {
    auto elements = std::make_shared<Elements>();
    elements->push_back(core::make<Element>(source));
    return {std::move(elements), 1};
  }

  Batch read_many(ObjectSource& source) const override {
    const auto elements = std::make_shared<Elements>();
    core::fit(source, *elements);
    return {elements, elements->size()};
  }

  void splice([[maybe_unused]] const core::ReadContext& context, void* address, std::size_t start,
              std::size_t count, Batch& batch) const override {
    T& container = as(address);
    Elements& spare = *static_cast<Elements*>(batch.elements.get());
    const std::size_t size = std::size(container) - count + spare.size();
    if constexpr (std::is_same_v<T, Elements>) {
      if (count == container.size() && spare.size() > 1) {
        batch.count = count;
        return container.swap(spare);
      }
    }
    const std::size_t common = std::min(count, spare.size());
    if constexpr (core::is_fixed_array<T>) {
      core::fit_size(context, container, size);
    } else if (spare.size() > count) {
      core::require_room(context, container, size);
      container.insert(position(container, start + count),
                       std::make_move_iterator(position(spare, common)),
                       std::make_move_iterator(spare.end()));
      spare.erase(position(spare, common), spare.end());
    } else if (spare.size() < count) {
      const auto first = position(container, start + common);
      const auto last = position(container, start + count);
      spare.insert(spare.end(), std::make_move_iterator(first), std::make_move_iterator(last));
      container.erase(first, last);
    }
    auto ours = position(container, start);
    for (std::size_t index = 0; index < common; ++index, ++ours) {
      Element held = std::move(*ours);  // `swap` would not take the proxies of a vector<bool>.
      *ours = std::move(spare[index]);
      spare[index] = std::move(held);
    }
    batch.count = count;
  }

  void permute(void* address, std::span<const std::size_t> order) const override {
    T& container = as(address);
    Elements before(std::make_move_iterator(std::begin(container)),
                    std::make_move_iterator(std::end(container)));
    auto to = std::begin(container);
    for (const std::size_t from : order) *to++ = std::move(before[from]);
  }

 private:
  static T& as(void* container) { return *static_cast<T*>(container); }
  static const T& as(const void* container) { return *static_cast<const T*>(container); }

  /// From the nearer end, which matters to a list.
  template <class Container>
  static auto position(Container& container, std::size_t index) {
    const std::size_t from_end = std::size(container) - index;
    return index <= from_end
               ? std::next(std::begin(container), static_cast<std::ptrdiff_t>(index))
               : std::prev(std::end(container), static_cast<std::ptrdiff_t>(from_end));
  }

  /// A bool may have no address of its own, and is only ever read through this one.
  template <class Reference>
  static void* address_of(Reference&& element) {
    if constexpr (std::is_same_v<Element, bool>) {
      static bool no = false;
      static bool yes = true;
      return element ? &yes : &no;
    } else {
      return std::addressof(element);
    }
  }
};

template <EditableTable T>
class TableOf final : public LiveTable {
  using Key = typename T::key_type;

  template <class Table>
  struct ElementOf : std::type_identity<std::monostate> {};
  template <core::Mapping Table>
  struct ElementOf<Table> : std::type_identity<typename Table::mapped_type> {};
  using Element = typename ElementOf<T>::type;

 public:
  constexpr TableOf() : LiveTable(core::Mapping<T> ? Role::Map : Role::Set, sizeof(T)) {}

  py::object show(const void* container) const override { return field_object(as<T>(container)); }
  std::size_t count(const void* container) const override { return as<T>(container).size(); }
  py::object show_key(const void* key) const override { return field_object(as<Key>(key)); }
  const LiveType& element_type() const override { return live_type<Element>(); }

  std::vector<Entry> entries(void* container) const override {
    std::vector<Entry> all;
    for (auto& item : *static_cast<T*>(container)) all.push_back(entry_of(item));
    return all;
  }

  Entry find(void* address, const void* key) const override {
    T& container = *static_cast<T*>(address);
    const auto at = container.find(as<Key>(key));
    return at != container.end() ? entry_of(*at) : Entry();
  }

  const void* outer_key(const void* container, [[maybe_unused]] bool is_last) const override {
    auto at = as<T>(container).begin();
    if constexpr (!core::Unordered<T>) {
      if (is_last) at = std::prev(as<T>(container).end());
    }
    return std::addressof(core::key_in<T>(*at));
  }

  std::shared_ptr<void> copy_key(const void* key) const override {
    return std::make_shared<Key>(as<Key>(key));
  }

  std::string spell_key(const void* key) const override {
    core::WalkContext context(core::Activity::Converting, core::any_depth);
    core::SortKey spelling(context);
    core::emit(spelling, as<Key>(key));
    return spelling.take();
  }

  std::string name_key(const void* key) const override {
    if constexpr (core::In<Key, core::Category::Text, core::Category::Integer,
                           core::Category::Enum>) {
      return core::name_key<Key>(key, 0);
    } else {
      return core::concat("[", core::printable(statekit::repr(as<Key>(key)), 60), "]");
    }
  }

  std::shared_ptr<void> read_key(ObjectSource& source) const override {
    auto key = std::make_shared<Key>(core::make<Key>(source));
    if constexpr (std::is_floating_point_v<Key>) {
      // An ordered table would take it for any key.
      if (std::isnan(*key)) source.context().misfit("a key that equals itself", "NaN");
    }
    return key;
  }

  std::shared_ptr<void> read_element([[maybe_unused]] ObjectSource& source) const override {
    if constexpr (core::Mapping<T>) {
      return std::make_shared<Element>(core::make<Element>(source));
    } else {
      return std::make_shared<Element>();
    }
  }

  void exchange(void* address, Item& item) const override {
    T& container = *static_cast<T*>(address);
    [[maybe_unused]] auto* element = static_cast<Element*>(item.element.get());
    const auto at = container.find(as<Key>(item.key.get()));
    if (at == container.end()) {
      if (!item.element) return;
      if constexpr (core::Mapping<T>) {
        container.try_emplace(as<Key>(item.key.get()), std::move(*element));
      } else {
        container.insert(as<Key>(item.key.get()));
      }
      item.element.reset();
    } else if (item.element) {
      if constexpr (core::Mapping<T>) *element = std::exchange(at->second, std::move(*element));
    } else {
      // The stored key need only be equivalent to the given one.
      item.key = copy_key(std::addressof(core::key_in<T>(*at)));
      if constexpr (core::Mapping<T>) {
        item.element = std::make_shared<Element>(std::move(at->second));
      } else {
        item.element = std::make_shared<Element>();
      }
      container.erase(at);
    }
  }

 private:
  template <class Pointee>
  static const Pointee& as(const void* address) {
    return *static_cast<const Pointee*>(address);
  }

  template <class Stored>
  static Entry entry_of(Stored& item) {
    if constexpr (core::Mapping<T>) {
      return {std::addressof(item.first), std::addressof(item.second)};
    } else {
      return {std::addressof(item)};
    }
  }
};

}  // namespace statekit::python::detail
