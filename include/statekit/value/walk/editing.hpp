// editing.hpp: finds and edits the children of a Value.

// That header includes this one after its class, so it must come before the guard.
#include "statekit/value/value.hpp"

#ifndef STATEKIT_DETAIL_VALUE_WALK_EDITING_HPP
#define STATEKIT_DETAIL_VALUE_WALK_EDITING_HPP

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/value/conversion.hpp"

namespace statekit::detail {

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_kind(std::string_view expected,
                                                               Kind found) {
  throw ConversionError(concat("expected ", expected, ", found ", kind_name(found)));
}

/// What `value` is inside its refs, provided that it is of one of the `kinds`.
inline const Value& require_kind(const Value& value, KindSet kinds, std::string_view expected) {
  if (!includes(kinds, value.kind())) refuse_kind(expected, value.kind());
  return ValueAccess::target(value);
}

inline Value require_name(std::string_view name) {
  if (!is_utf8(name))
    throw ConversionError(concat("expected a name in UTF-8, found ", quote(name)));
  return ValueAccess::text(Kind::Str, name);
}

/// The position that `key` names among `size` elements, or `size`.
inline std::size_t element_index(const Value& key, std::size_t size) {
  const Integer index =
      ValueAccess::integer(require_kind(key, kind_set(Kind::Int), "an int index"));
  return index.fits<std::uint64_t>() && index.bits < size ? index.bits : size;
}

/// Where `element` is or belongs in a set, and whether it is there.
inline std::pair<std::size_t, bool> search_set(std::span<const Value> set, const Value& element) {
  const std::string key = sort_key_of(element);
  const auto at = std::partition_point(
      set.begin(), set.end(), [&](const Value& other) { return sort_key_of(other) < key; });
  return {static_cast<std::size_t>(at - set.begin()), at != set.end() && sort_key_of(*at) == key};
}

/// The dict in the record of an object whose class derives from `dict`; null for other records.
[[gnu::noinline]] inline const Value* entries_of(const Value& record) {
  const Table& table = ValueAccess::node<DictNode>(ValueAccess::target(record)).table;
  const std::size_t position = table.find(KeyView(std::string_view("__entries__")));
  if (position == Table::absent) return nullptr;
  const Value& entries = table.items()[position].second;
  return entries.kind() == Kind::Dict ? &entries : nullptr;
}

/// The table of a dict or a record that `value` now holds alone.
inline Table& edit_table(Value& value) {
  if (value.kind() == Kind::Dict) return ValueAccess::edit<DictNode>(value).table;
  auto& record = ValueAccess::edit<RecordNode>(value);
  record.symbol = {};
  return record.table;
}

/// Edits the entries of such a record if they have `key`. True unless a field has that name too,
/// which then needs the same edit.
template <class Edit>
bool edit_entries(Value& record, const Value& key, Edit edit) {
  const Value* entries = record.kind() == Kind::Record ? entries_of(record) : nullptr;
  const auto has_key = [&](const Value& keyed) {
    return ValueAccess::node<DictNode>(ValueAccess::target(keyed)).table.find(KeyView(key)) !=
           Table::absent;
  };
  if (entries == nullptr || !has_key(*entries)) return false;
  Value edited = *entries;
  edit(edited);
  const bool is_field = has_key(record);
  edit_table(record).put(ValueAccess::text(Kind::Str, "__entries__"), std::move(edited));
  return !is_field;
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_key(const Value& container,
                                                              const Value& key) {
  if (!includes(keyed_kinds, container.kind())) {
    throw NotFoundError(
        concat("expected an index below ", container.size(), ", found ", repr(key)));
  }
  std::vector<Value> keys;
  for (const Value::Item& item : container.items()) keys.push_back(item.first);
  throw NotFoundError(concat(printable(container.type_name()), " has no key ", repr(key),
                             "; it has ", repr(Value::list(std::move(keys)))));
}

}  // namespace statekit::detail

#endif
