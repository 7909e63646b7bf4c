// members.ipp: the compiled part of members.hpp.
#pragma once

#include "statekit/value/walk/members.hpp"

namespace statekit {

STATEKIT_FUNC Value Value::list(std::vector<Value> elements) {
  return detail::ValueAccess::adopt(Kind::List, new detail::ListNode(std::move(elements)));
}

STATEKIT_FUNC Value Value::tuple(std::vector<Value> elements) {
  return detail::ValueAccess::adopt(Kind::Tuple, new detail::ListNode(std::move(elements)));
}

STATEKIT_FUNC Value Value::set_of(std::vector<Value> elements) {
  return detail::ValueAccess::adopt(Kind::Set, new detail::ListNode(detail::sorted_distinct(
                                                   std::move(elements), Limits().max_depth)));
}

STATEKIT_FUNC Value Value::slice(Value start, Value stop, Value step) {
  return detail::ValueAccess::adopt(
      Kind::Slice, new detail::ListNode({std::move(start), std::move(stop), std::move(step)}));
}

STATEKIT_FUNC Value Value::dict(std::vector<Item> items) {
  auto* dict = new detail::DictNode;
  Value made = detail::ValueAccess::adopt(Kind::Dict, dict);
  dict->table.reserve(items.size());
  for (Item& item : items) dict->table.put(std::move(item.first), std::move(item.second));
  return made;
}

STATEKIT_FUNC Value Value::record(std::string_view type_name, std::vector<Item> fields,
                                  int version) {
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

STATEKIT_FUNC Value Value::enum_member(std::string_view type_name, std::string_view name) {
  detail::require_name(type_name);
  detail::require_name(name);
  return detail::ValueAccess::text(Kind::Enum, detail::pack_member_symbol(type_name, name));
}

STATEKIT_FUNC Value Value::int_from_bytes(std::span<const std::byte> bytes) {
  return detail::ValueAccess::integer(detail::Integer::from_bytes(detail::chars_of(bytes)));
}

STATEKIT_FUNC Value Value::ref(Value target) {
  return detail::ValueAccess::ref(std::move(target), nullptr);
}

STATEKIT_FUNC std::string_view Value::type_name() const {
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

STATEKIT_FUNC int Value::version() const {
  const Value& self = detail::require_kind(*this, detail::kind_set(Kind::Record), "a record");
  return detail::ValueAccess::node<detail::RecordNode>(self).version;
}

STATEKIT_FUNC std::string_view Value::member_name() const {
  const Value& self = detail::require_kind(*this, detail::kind_set(Kind::Enum), "an enum member");
  return detail::SymbolParts(detail::ValueAccess::text(self)).next();
}

STATEKIT_FUNC Bytes Value::int_to_bytes() const {
  const detail::Integer number =
      detail::ValueAccess::integer(detail::require_kind(*this, detail::kind_set(Kind::Int), "int"));
  if (!number.wide.empty()) return Bytes(detail::bytes_of(number.wide));
  Bytes result(std::as_bytes(std::span(&number.bits, 1)));
  if (!number.fits<std::int64_t>()) result.append(std::array{std::byte{0}});
  return result;
}

STATEKIT_FUNC void Value::set(Value key, Value value) {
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

STATEKIT_FUNC bool Value::erase(const Value& key) {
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

STATEKIT_FUNC void Value::push_back(Value element) {
  using namespace detail;  // NOLINT(*-using-namespace)
  require_kind(*this, kind_set(Kind::List, Kind::Tuple, Kind::Set), "a list, tuple or set");
  const auto [index, present] =
      kind() == Kind::Set ? search_set(elements(), element) : std::pair(size(), false);
  if (present) return;
  const auto offset = static_cast<std::ptrdiff_t>(index);
  ValueAccess::edit<ListNode>(*this).elements.resize_by(
      [&](auto& children) { children.insert(children.begin() + offset, std::move(element)); });
}

STATEKIT_FUNC bool Value::equals(const Value& other) const {
  return detail::ValueComparison().equal(*this, other);
}

}  // namespace statekit
