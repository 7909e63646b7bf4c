// members.hpp: the members of `Value` that its class only declares.

// That header includes this one after its class, so it must come before the guard.
#include "statekit/value/value.hpp"

#ifndef STATEKIT_DETAIL_VALUE_WALK_MEMBERS_HPP
#define STATEKIT_DETAIL_VALUE_WALK_MEMBERS_HPP

#include <algorithm>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "statekit/value/walk/editing.hpp"

namespace statekit {

template <class Number>
  requires std::is_arithmetic_v<Number> || detail::WideInteger<Number>
Value::Value(Number number) {
  using detail::ValueAccess;
  if constexpr (detail::In<Number, detail::Category::Unsupported>) {
    detail::explain_unsupported<Number>();
  } else if constexpr (detail::WideInteger<Number>) {
    *this = to_value(number);
  } else if constexpr (std::is_same_v<Number, bool>) {
    *this = ValueAccess::scalar(Kind::Bool, number);
  } else if constexpr (std::is_same_v<Number, float>) {
    *this = ValueAccess::scalar(Kind::Float, detail::widen(number));
  } else if constexpr (std::is_same_v<Number, double>) {
    *this = ValueAccess::scalar(Kind::Float, number);
  } else {
    *this =
        ValueAccess::integer(detail::Integer::of(static_cast<detail::integer_t<Number>>(number)));
  }
}

template <detail::StringLike Text>
Value::Value(const Text& text)
    : Value(detail::ValueAccess::text(detail::is_utf8(text) ? Kind::Str : Kind::Bytes, text)) {}

template <class E>
  requires std::is_enum_v<E>
Value::Value(E member) : Value(statekit::to_value(member)) {}

template <class Real>
Value::Value(std::complex<Real> number) : Value(statekit::to_value(number)) {}

inline Value::Value(const Bytes& content) : Value(bytes(content)) {}

inline Value::Value(Tensor tensor)
    : Value(detail::ValueAccess::box(Kind::Tensor, std::move(tensor))) {}

template <class T>
  requires std::derived_from<T, Function> || std::derived_from<T, Deferred> ||
           std::derived_from<T, Opaque>
Value::Value(std::shared_ptr<T> object) {
  using detail::ValueAccess;
  if (!object) return;
  if constexpr (std::derived_from<T, Function>) {
    *this = ValueAccess::box<std::shared_ptr<const Function>>(Kind::Function, std::move(object));
  } else if constexpr (std::derived_from<T, Deferred>) {
    *this = ValueAccess::box<std::shared_ptr<const Deferred>>(Kind::Deferred, std::move(object));
  } else {
    *this = ValueAccess::box<std::shared_ptr<const Opaque>>(Kind::Opaque, std::move(object));
  }
}

inline Value Value::list(std::vector<Value> elements) {
  return detail::ValueAccess::adopt(Kind::List, new detail::ListNode(std::move(elements)));
}

inline Value Value::tuple(std::vector<Value> elements) {
  return detail::ValueAccess::adopt(Kind::Tuple, new detail::ListNode(std::move(elements)));
}

inline Value Value::set_of(std::vector<Value> elements) {
  return detail::ValueAccess::adopt(
      Kind::Set, new detail::ListNode(detail::sorted_distinct(std::move(elements))));
}

inline Value Value::slice(Value start, Value stop, Value step) {
  return detail::ValueAccess::adopt(
      Kind::Slice, new detail::ListNode({std::move(start), std::move(stop), std::move(step)}));
}

inline Value Value::dict(std::vector<Item> items) {
  auto* dict = new detail::DictNode;
  Value made = detail::ValueAccess::adopt(Kind::Dict, dict);
  dict->table.reserve(items.size());
  for (Item& item : items) dict->table.put(std::move(item.first), std::move(item.second));
  return made;
}

inline Value Value::record(std::string_view type_name, std::vector<Item> fields, int version) {
  if (version < 0)
    throw ConversionError(detail::concat("expected a version from 0, found ", version));
  auto* record = new detail::RecordNode;
  Value made = detail::ValueAccess::adopt(Kind::Record, record);
  record->type_name = detail::require_name(type_name);
  record->version = version;
  record->table.reserve(fields.size());
  for (Item& field : fields) {
    record->table.put(
        detail::require_kind(field.first, detail::kind_set(Kind::Str), "a str as a field name"),
        std::move(field.second));
  }
  return made;
}

inline Value Value::enum_member(std::string_view type_name, std::string_view name) {
  detail::require_name(type_name);
  detail::require_name(name);
  return detail::ValueAccess::text(Kind::Enum, detail::pack_member_symbol(type_name, name));
}

inline Value Value::bytes(std::span<const std::byte> content) {
  return bytes(detail::chars_of(content));
}

inline Value Value::bytes(std::string_view content) {
  return detail::ValueAccess::text(Kind::Bytes, content);
}

inline Value Value::ellipsis() { return detail::ValueAccess::scalar(Kind::Ellipsis, 0); }

inline Value Value::int_from_bytes(std::span<const std::byte> bytes) {
  return detail::ValueAccess::integer(detail::Integer::from_bytes(detail::chars_of(bytes)));
}

inline Value Value::ref(Value target) {
  return detail::ValueAccess::ref(std::move(target), nullptr);
}

inline bool Value::same_ref(const Value& other) const noexcept {
  using detail::ValueAccess;
  return is_ref() && other.is_ref() &&
         ValueAccess::node<detail::RefNode>(*this).token ==
             ValueAccess::node<detail::RefNode>(other).token;
}

inline std::span<const Value::Item> Value::items() const {
  const Value& self = detail::require_kind(*this, detail::keyed_kinds, "a dict or a record");
  return detail::ValueAccess::node<detail::DictNode>(self).table.items();
}

inline std::span<const Value> Value::elements() const {
  const Value& self = detail::require_kind(*this, detail::element_kinds, "a list, tuple or set");
  return detail::ValueAccess::node<detail::ListNode>(self).elements;
}

inline std::size_t Value::size() const {
  if (detail::includes(detail::keyed_kinds, kind())) return items().size();
  if (detail::includes(detail::element_kinds, kind())) return elements().size();
  return detail::ValueAccess::text(detail::require_kind(*this,
                                                        detail::kind_set(Kind::Str, Kind::Bytes),
                                                        "a container or text"))
      .size();
}

template <class Key>
const Value* Value::find(const Key& key) const {
  using namespace detail;  // NOLINT(*-using-namespace)
  const Value& self =
      require_kind(*this, keyed_kinds | indexed_kinds, "a dict, record, list or tuple");
  if (!includes(keyed_kinds, kind())) {
    const std::size_t index = element_index(key, self.size());
    return index < self.size() ? &self.elements()[index] : nullptr;
  }
  const Table& table = ValueAccess::node<DictNode>(self).table;
  std::size_t position = 0;
  if constexpr (StringLike<Key>) {
    position = table.find(KeyView(key, Kind::Str));
    if (position == Table::absent && !is_utf8(key))
      position = table.find(KeyView(key, Kind::Bytes));
  } else {
    position = table.find(KeyView(static_cast<const Value&>(key)));
  }
  if (position != Table::absent) return &table.items()[position].second;
  const Value* entries = kind() == Kind::Record ? entries_of(self) : nullptr;
  return entries != nullptr ? entries->find(key) : nullptr;
}

template <class Key>
const Value& Value::at(const Key& key) const {
  const Value* found = find(key);
  if (found == nullptr) detail::refuse_key(*this, key);
  return *found;
}

template <class Key>
bool Value::contains(const Key& key) const {
  if (!detail::includes(detail::element_kinds, kind())) return find(key) != nullptr;
  const Value& wanted = key;
  if (kind() == Kind::Set) return detail::search_set(elements(), wanted).second;
  return std::find(elements().begin(), elements().end(), wanted) != elements().end();
}

inline std::string_view Value::type_name() const {
  using detail::ValueAccess;
  const Value& self = ValueAccess::target(*this);
  switch (kind()) {
    case Kind::Record:
      return ValueAccess::text(ValueAccess::node<detail::RecordNode>(self).type_name);
    case Kind::Enum:
      return detail::SymbolParts(ValueAccess::text(self)).type();
    case Kind::Opaque:
      return ValueAccess::boxed<std::shared_ptr<const Opaque>>(self)->type_name();
    default:
      return kind_name(kind());
  }
}

inline int Value::version() const {
  const Value& self = detail::require_kind(*this, detail::kind_set(Kind::Record), "a record");
  return detail::ValueAccess::node<detail::RecordNode>(self).version;
}

inline std::string_view Value::member_name() const {
  const Value& self = detail::require_kind(*this, detail::kind_set(Kind::Enum), "an enum member");
  return detail::SymbolParts(detail::ValueAccess::text(self)).next();
}

inline Bytes Value::int_to_bytes() const {
  const detail::Integer number =
      detail::ValueAccess::integer(detail::require_kind(*this, detail::kind_set(Kind::Int), "int"));
  if (!number.wide.empty()) return Bytes(detail::bytes_of(number.wide));
  Bytes result(std::as_bytes(std::span(&number.bits, 1)));
  if (!number.fits<std::int64_t>()) result.append(std::array{std::byte{0}});
  return result;
}

template <class T>
T Value::as() const {
  using namespace detail;  // NOLINT(*-using-namespace)
  const auto unbox = [&](Kind wanted) -> const Value& {
    return require_kind(*this, kind_set(wanted), kind_name(wanted));
  };
  if constexpr (std::is_same_v<T, std::string_view>) {
    return ValueAccess::text(require_kind(*this, kinds_of<std::string>(), "str"));
  } else if constexpr (std::is_same_v<T, std::shared_ptr<const Function>>) {
    return ValueAccess::boxed<T>(unbox(Kind::Function));
  } else if constexpr (std::is_same_v<T, std::shared_ptr<const Deferred>>) {
    return ValueAccess::boxed<T>(unbox(Kind::Deferred));
  } else if constexpr (std::is_same_v<T, std::shared_ptr<const Opaque>>) {
    return ValueAccess::boxed<T>(unbox(Kind::Opaque));
  } else {
    static_cast<void>(unbox);
    return from_value<T>(*this);
  }
}

inline void Value::set(Value key, Value value) {
  using namespace detail;  // NOLINT(*-using-namespace)
  require_kind(*this, keyed_kinds | indexed_kinds, "a dict, record, list or tuple");
  if (edit_entries(*this, key, [&](Value& entries) { entries.set(key, value); })) return;
  if (kind() == Kind::Record) key = require_kind(key, kind_set(Kind::Str), "a str as a field name");
  if (includes(keyed_kinds, kind())) {
    edit_table(*this).put(std::move(key), std::move(value));
    return;
  }
  const std::size_t index = element_index(key, size());
  if (index == size()) refuse_key(*this, key);
  ValueAccess::edit<ListNode>(*this).elements[index] = std::move(value);
}

inline bool Value::erase(const Value& key) {
  using namespace detail;  // NOLINT(*-using-namespace)
  if (edit_entries(*this, key, [&](Value& entries) { entries.erase(key); })) return true;
  const Value& self = require_kind(
      *this, keyed_kinds | kind_set(Kind::List, Kind::Tuple, Kind::Set), "a container or a record");
  if (includes(keyed_kinds, kind())) {
    const std::size_t position = ValueAccess::node<DictNode>(self).table.find(KeyView(key));
    if (position != Table::absent) edit_table(*this).erase(position);
    return position != Table::absent;
  }
  const auto [index, found] = kind() == Kind::Set ? search_set(elements(), key)
                                                  : std::pair(element_index(key, size()), true);
  if (!found || index == size()) return false;
  const auto offset = static_cast<std::ptrdiff_t>(index);
  ValueAccess::edit<ListNode>(*this).elements.resize_by(
      [&](auto& children) { children.erase(children.begin() + offset); });
  return true;
}

inline void Value::push_back(Value element) {
  using namespace detail;  // NOLINT(*-using-namespace)
  require_kind(*this, kind_set(Kind::List, Kind::Tuple, Kind::Set), "a list, tuple or set");
  const auto [index, present] =
      kind() == Kind::Set ? search_set(elements(), element) : std::pair(size(), false);
  if (present) return;
  const auto offset = static_cast<std::ptrdiff_t>(index);
  ValueAccess::edit<ListNode>(*this).elements.resize_by(
      [&](auto& children) { children.insert(children.begin() + offset, std::move(element)); });
}

inline bool Value::equals(const Value& other) const {
  return detail::ValueComparison().equal(*this, other);
}

}  // namespace statekit

#endif
