// property.hpp: an ordered bag of numbers, strings and tensors, with or without names.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "statekit/runtime/tables/entry_state.hpp"
#include "statekit/runtime/tables/ids.hpp"
#include "statekit/runtime/variable.hpp"

namespace statekit {
namespace detail {

/// A Property as stored.
struct PropertyState {
  EntryTable entries;
};

/// A name, or a position among all entries.
struct EntryKey {
  // NOLINTBEGIN(*-explicit-constructor): either stands for a key.
  template <std::convertible_to<std::string_view> Text>
  EntryKey(const Text& text) : name(text) {}
  template <std::integral Index>
  EntryKey(Index index) : position(static_cast<std::int64_t>(index)) {}
  // NOLINTEND(*-explicit-constructor)

  std::optional<std::string_view> name;
  std::int64_t position = 0;
};

}  // namespace detail

template <>
struct describe<detail::PropertyState> {
  static constexpr std::string_view name = "Property";
};

/// An ordered bag of numbers, strings and tensors. Copies are independent, except that their
/// tensors alias. Threads may read one Property freely.
///
/// A setter appends an entry, or replaces in its place the one that has the name, whatever its
/// kind. Without a name, it appends an entry that has none.
///
/// A `Key` is a name, or a position among all entries. A key that has no entry is a
/// `NotFoundError`, and an entry of another kind a `ConversionError`.
class Property {
  using Table = detail::EntryTable;
  using Entry = Table::Entry;
  using Key = detail::EntryKey;

 public:
  /// An empty bag, with a new id.
  Property() = default;
  /// A copy has a new id, and the original id of `other`.
  Property(const Property& other) : state_(other.state_), original_id_(other.original_id_) {}
  /// Takes the id as well, and leaves `other` empty with a new one.
  Property(Property&& other) noexcept
      : state_(std::exchange(other.state_, {})), original_id_(other.original_id_) {
    std::swap(id_, other.id_);
  }
  /// Keeps the id, and takes the original id.
  Property& operator=(const Property& other) { return *this = Property(other); }
  Property& operator=(Property&& other) noexcept {
    state_ = std::exchange(other.state_, {});
    original_id_ = other.original_id_;
    return *this;
  }
  ~Property() = default;

  /// Sets an entry of one float.
  void set_float(std::string_view name, float value) {
    put(name, PropertyKind::Float, std::array{value});
  }
  /// Sets an entry of floats.
  void set_floats(std::string_view name, const std::vector<float>& values) {
    put(name, PropertyKind::Floats, values);
  }
  /// Sets an entry of one integer.
  void set_int64(std::string_view name, std::int64_t value) {
    put(name, PropertyKind::Int64, std::array{value});
  }
  /// Sets an entry of integers.
  void set_int64s(std::string_view name, const std::vector<std::int64_t>& values) {
    put(name, PropertyKind::Int64s, values);
  }
  /// Sets an entry of one string.
  void set_string(std::string_view name, std::string_view value) {
    put(name, PropertyKind::String, std::array{value});
  }
  /// Sets an entry of strings.
  void set_strings(std::string_view name, const std::vector<std::string>& values) {
    put(name, PropertyKind::Strings, values);
  }
  /// Sets an entry of one tensor, which aliases `value`.
  void set_tensor(std::string_view name, const Tensor& value) {
    put(name, PropertyKind::Tensor, std::array{value});
  }
  /// Sets an entry of tensors, which alias `values`.
  void set_tensors(std::string_view name, const std::vector<Tensor>& values) {
    put(name, PropertyKind::Tensors, values);
  }

  // These append an entry that has no name.
  void set_float(float value) { put({}, PropertyKind::Float, std::array{value}); }
  void set_floats(const std::vector<float>& values) { put({}, PropertyKind::Floats, values); }
  void set_int64(std::int64_t value) { put({}, PropertyKind::Int64, std::array{value}); }
  void set_int64s(const std::vector<std::int64_t>& values) {
    put({}, PropertyKind::Int64s, values);
  }
  void set_string(std::string_view value) { put({}, PropertyKind::String, std::array{value}); }
  void set_strings(const std::vector<std::string>& values) {
    put({}, PropertyKind::Strings, values);
  }
  void set_tensor(const Tensor& value) { put({}, PropertyKind::Tensor, std::array{value}); }
  void set_tensors(const std::vector<Tensor>& values) { put({}, PropertyKind::Tensors, values); }

  /// The entry's float.
  [[nodiscard]] float get_float(Key key) const {
    return table().numbers<float>(entry(key, PropertyKind::Float))[0];
  }
  /// A copy of the entry's floats.
  [[nodiscard]] std::vector<float> get_floats(Key key) const {
    return numbers<float>(entry(key, PropertyKind::Floats));
  }
  /// The entry's integer.
  [[nodiscard]] std::int64_t get_int64(Key key) const {
    return table().numbers<std::int64_t>(entry(key, PropertyKind::Int64))[0];
  }
  /// A copy of the entry's integers.
  [[nodiscard]] std::vector<std::int64_t> get_int64s(Key key) const {
    return numbers<std::int64_t>(entry(key, PropertyKind::Int64s));
  }
  /// A copy of the entry's string.
  [[nodiscard]] std::string get_string(Key key) const {
    std::string_view content = table().content(entry(key, PropertyKind::String));
    return std::string(Table::take_string(content));
  }
  /// A copy of the entry's strings.
  [[nodiscard]] std::vector<std::string> get_strings(Key key) const {
    return strings(entry(key, PropertyKind::Strings));
  }
  /// An alias of the entry's tensor.
  [[nodiscard]] Tensor get_tensor(Key key) const {
    return entry(key, PropertyKind::Tensor).tensors[0];
  }
  /// Aliases of the entry's tensors.
  [[nodiscard]] std::vector<Tensor> get_tensors(Key key) const {
    return entry(key, PropertyKind::Tensors).tensors;
  }

  /// What the entry holds.
  [[nodiscard]] PropertyKind kind(Key key) const { return entry(key).kind; }
  /// The entry's name, if it has one. The empty string is a name like any other.
  [[nodiscard]] std::optional<std::string> name(Key key) const {
    const Entry& found = entry(key);
    return found.named ? std::optional<std::string>(table().name(found)) : std::nullopt;
  }
  /// Whether the key has an entry.
  [[nodiscard]] bool contains(Key key) const { return position_of(key) < size(); }

  /// Counts all entries, with or without a name.
  [[nodiscard]] std::size_t size() const { return table().entries().size(); }
  /// Whether it has no entry at all.
  [[nodiscard]] bool empty() const { return size() == 0; }

  /// The names, in the order of their entries.
  [[nodiscard]] std::vector<std::string> names() const;

  /// Calls `action` with what the getter for the entry's kind gives.
  template <class Action>
  decltype(auto) visit(Key key, Action action) const {
    switch (kind(key)) {
      case PropertyKind::Float:
        return action(get_float(key));
      case PropertyKind::Floats:
        return action(get_floats(key));
      case PropertyKind::Int64:
        return action(get_int64(key));
      case PropertyKind::Int64s:
        return action(get_int64s(key));
      case PropertyKind::String:
        return action(get_string(key));
      case PropertyKind::Strings:
        return action(get_strings(key));
      case PropertyKind::Tensor:
        return action(get_tensor(key));
      default:
        return action(get_tensors(key));
    }
  }

  /// A copy of each named entry, as the type that its getter gives.
  [[nodiscard]] std::map<std::string, std::shared_ptr<Variable>, std::less<>> values() const;

  /// Removes an entry, and later ones move up. False if there was no such entry.
  bool erase(Key key);

  /// Removes all entries.
  void clear() { state_ = {}; }

  /// A number that no other Property has. Ids are neither saved nor compared.
  [[nodiscard]] std::uint64_t id() const { return id_; }
  /// The id of the Property that this one descends from by copying; at first its own.
  [[nodiscard]] std::uint64_t original_id() const { return original_id_; }
  /// Replaces the original id.
  void set_original_id(std::uint64_t id) { original_id_ = id; }

  /// Compares the entries in order: names, kinds, and content by its bits.
  friend bool operator==(const Property& left, const Property& right) {
    return left.table() == right.table();
  }

 private:
  friend detail::extension<Property>;

  [[nodiscard]] const Table& table() const { return state_.entries; }

  [[nodiscard]] std::size_t position_of(const Key& key) const {
    return key.name ? table().find(*key.name) : static_cast<std::size_t>(key.position);
  }

  [[nodiscard]] const Entry& entry(const Key& key) const {
    const std::size_t position = position_of(key);
    if (position >= size()) refuse_key(key);
    return table().entries()[position];
  }

  [[nodiscard]] const Entry& entry(const Key& key, PropertyKind kind) const {
    const Entry& found = entry(key);
    if (found.kind != kind) refuse_kind(key, kind, found.kind);
    return found;
  }

  template <class Number>
  [[nodiscard]] std::vector<Number> numbers(const Entry& found) const {
    const auto all = table().numbers<Number>(found);
    return {all.begin(), all.end()};
  }

  [[nodiscard]] std::vector<std::string> strings(const Entry& found) const;

  template <class Range>
  void put(std::optional<std::string_view> name, PropertyKind kind, const Range& values) {
    using Element = typename Range::value_type;
    Table& entries = state_.entries;
    Entry draft = entries.draft(name);
    draft.kind = kind;
    if constexpr (std::is_arithmetic_v<Element>) {
      std::copy(values.begin(), values.end(), entries.add_numbers<Element>(draft, values.size()));
    } else if constexpr (std::is_same_v<Element, Tensor>) {
      for (const Tensor& tensor : values) Table::add_tensor(draft, tensor);
    } else {
      for (const Element& text : values) entries.add_string(draft, text);
    }
    entries.commit(std::move(draft));
  }

  [[noreturn, gnu::cold]] void refuse_key(const Key& key) const;

  [[noreturn, gnu::cold]] static void refuse_kind(const Key& key, PropertyKind wanted,
                                                  PropertyKind found);

  detail::PropertyState state_;
  std::uint64_t id_ = detail::next_id();
  std::uint64_t original_id_ = id_;
};

namespace detail {

template <>
struct extension<Property> {
  static constexpr KindSet kinds = kind_set(Kind::Record);
  static constexpr unsigned holds = Holds::tensor;

  template <class Out>
  static void emit(Out& sink, const Property& property) {
    detail::emit(sink, property.state_);
  }

  template <class Source>
  static void fit(Source& source, Property& out) {
    fit_record(source, out.state_);
  }

  static bool equal(Comparison& /*comparison*/, const Property& left, const Property& right) {
    return left == right;
  }

  // For bindings, which take an entry's kind as a value.
  static EntryTable& table(Property& property) { return property.state_.entries; }
  static void require_kind(const Property& property, const EntryKey& key, PropertyKind kind) {
    static_cast<void>(property.entry(key, kind));
  }
};

template <>
inline constexpr bool is_streamed<Property> = true;

template <>
inline constexpr bool is_streamed<PropertyKind> = true;

}  // namespace detail
}  // namespace statekit

#ifndef STATEKIT_COMPILED
#include "statekit/runtime/tables/property.ipp"
#endif
