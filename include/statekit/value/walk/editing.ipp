// editing.ipp: the compiled part of editing.hpp.
#pragma once

#include "statekit/value/walk/editing.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_FUNC void refuse_kind(std::string_view expected, Kind found) {
  throw ConversionError(concat("expected ", expected, ", found ", kind_name(found)));
}

STATEKIT_FUNC Value require_name(std::string_view name) {
  if (!is_utf8(name))
    throw ConversionError(concat("expected a name in UTF-8, found ", quote(name)));
  return ValueAccess::text(Kind::Str, name);
}

STATEKIT_FUNC std::size_t element_index(const Value& key, std::size_t size) {
  const Integer index =
      ValueAccess::integer(require_kind(key, kind_set(Kind::Int), "an int index"));
  return index.fits<std::uint64_t>() && index.bits < size ? index.bits : size;
}

STATEKIT_FUNC std::pair<std::size_t, bool> search_set(std::span<const Value> set,
                                                      const Value& element) {
  const std::string key = sort_key_of(element);
  const auto at = std::partition_point(
      set.begin(), set.end(), [&](const Value& other) { return sort_key_of(other) < key; });
  return {static_cast<std::size_t>(at - set.begin()), at != set.end() && sort_key_of(*at) == key};
}

[[gnu::noinline]] STATEKIT_FUNC const Value* entries_of(const Value& record) {
  const Table& table = ValueAccess::node<DictNode>(ValueAccess::target(record)).table;
  const std::size_t position = table.find(KeyView(std::string_view("__entries__")));
  if (position == Table::absent) return nullptr;
  const Value& entries = table.items()[position].second;
  return entries.kind() == Kind::Dict ? &entries : nullptr;
}

STATEKIT_FUNC Table& edit_table(Value& value) {
  if (value.kind() == Kind::Dict) return ValueAccess::edit<DictNode>(value).table;
  auto& record = ValueAccess::edit<RecordNode>(value);
  record.symbol = {};
  return record.table;
}

[[gnu::noinline]] STATEKIT_FUNC void refuse_key(const Value& container, const Value& key) {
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
