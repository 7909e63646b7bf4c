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

[[noreturn, gnu::cold]] void refuse_kind(std::string_view expected, Kind found);

/// What `value` is inside its refs, provided that it is of one of the `kinds`.
inline const Value& require_kind(const Value& value, KindSet kinds, std::string_view expected) {
  if (!includes(kinds, value.kind())) refuse_kind(expected, value.kind());
  return ValueAccess::target(value);
}

Value require_name(std::string_view name);

/// The position that `key` names among `size` elements, or `size`.
std::size_t element_index(const Value& key, std::size_t size);

/// Where `element` is or belongs in a set, and whether it is there.
std::pair<std::size_t, bool> search_set(std::span<const Value> set, const Value& element);

/// The dict in the record of an object whose class derives from `dict`; null for other records.
const Value* entries_of(const Value& record);

/// The table of a dict or a record that `value` now holds alone.
Table& edit_table(Value& value);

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

[[noreturn, gnu::cold]] void refuse_key(const Value& container, const Value& key);

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/value/walk/editing.ipp"
#endif

#endif
