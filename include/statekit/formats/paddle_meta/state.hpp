// state.hpp: state as the Property that a .meta file holds, and what that changes.
#pragma once

#include <cstddef>
#include <limits>
#include <string>

#include "statekit/formats/common/flat_audit.hpp"
#include "statekit/runtime/property.hpp"
#include "statekit/value/tree/names.hpp"

namespace statekit::formats::detail {

/// The dict of a Property's entries. The fields of any other record are its entries.
inline Value meta_entries(const Value& state) {
  if (state.kind() != Kind::Record) return state;
  const Value* entries = state.size() == 1 ? state.find("entries") : nullptr;
  if (entries != nullptr && entries->kind() == Kind::Dict) return *entries;
  const Value fields = entries_or_self(state);
  return Value::dict({fields.items().begin(), fields.items().end()});
}

/// What does not fit is an `EncodeError`.
inline Property meta_property(const Value& state) {
  const Value entries = meta_entries(state);
  if (entries.kind() != Kind::Dict) {
    throw EncodeError(concat("expected a Property or a dict, found ", kind_name(entries.kind())));
  }
  for (std::size_t at = 0; at < entries.size(); ++at) {
    const Value& key = entries.items()[at].first;
    // Only a Property uses ints: the positions of its entries that have no name.
    if (key.kind() != Kind::Int || (state.type_name() == "Property" && key == at)) continue;
    throw EncodeError(
        ErrorDetails{.reason = concat("expected a name as a key, found ", repr(key)),
                     .hint = "a property file stores no other keys, so make it a str"});
  }
  try {
    return from_value<Property>(Value::dict({{"entries", entries}}));
  } catch (const Error& error) {
    throw EncodeError(error.details());
  }
}

/// Reports how `given`, an entry or an element of one, differs from what it loads as.
inline void audit_meta_entry(const Value& given, const Value& kept, WalkContext& context) {
  const Kind kind = given.kind();
  if (kind == Kind::List || kind == Kind::Tuple) {
    if (kind == Kind::Tuple) context.lose("a tuple becomes a list");
    PathFrame frame(context);
    for (std::size_t at = 0; at < given.size(); ++at) {
      frame.at(at);
      audit_meta_entry(given.elements()[at], kept.elements()[at], context);
    }
  } else if (kind == Kind::Tensor || kind == Kind::Enum || given == kept) {
    return;  // The first two are `FlatAudit`'s.
  } else if (kind == Kind::Float) {
    context.lose("a float is rounded to float32");
  } else if (kind == Kind::Int) {
    context.lose("an int becomes a float, as it is among floats");
  } else if (kind == Kind::Bytes) {
    context.lose("bytes that are UTF-8 become a str");
  } else {
    context.lose(concat("a ", kind_name(kind), " becomes a ", kind_name(kept.kind())));
  }
}

}  // namespace statekit::formats::detail
