// values.hpp: keeps the leaves that are no tensors in a safetensors file's metadata.
//
// Each is JSON text under its own dotted key, where any reader can see it. One more entry lists
// those keys, so that statekit can give the leaves back as content.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/json/embedded.hpp"
#include "statekit/value/tree/names.hpp"
#include "statekit/value/walk/note.hpp"

namespace statekit::formats::detail {

inline constexpr std::string_view kept_values_key = "statekit.values";

/// A leaf of a flattened tree as JSON, with Python's words for the floats that JSON lacks. An enum
/// member becomes its name, which fits it again, or the value that it is. Empty if the leaf would
/// not come back.
inline std::optional<std::string> leaf_as_json(const Value& leaf) {
  switch (leaf.kind()) {
    case Kind::None:
      return "null";
    case Kind::Bool:
      return leaf.as<bool>() ? "true" : "false";
    case Kind::Int: {
      const Integer number = ValueAccess::integer(ValueAccess::target(leaf));
      if (!number.fits<std::int64_t>() && !number.fits<std::uint64_t>()) return std::nullopt;
      return to_text(number);
    }
    case Kind::Float: {
      const auto number = leaf.as<double>();
      if (std::isnan(number)) return "NaN";
      if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
      return nlohmann::json(number).dump();
    }
    case Kind::Str:
      return json_string(leaf.as<std::string_view>());
    case Kind::Enum: {
      const Value* value = value_of_member(leaf);
      return value != nullptr ? leaf_as_json(*value) : json_string(leaf.member_name());
    }
    case Kind::List:
    case Kind::Tuple:
      return "[]";
    case Kind::Dict:
    case Kind::Record:
      return "{}";
    default:
      return std::nullopt;
  }
}

inline Value leaf_from_json(std::string_view text, const Limits& limits, Budget& budget) {
  using Real = std::numeric_limits<double>;
  if (text == "NaN") return Real::quiet_NaN();
  if (text == "Infinity") return Real::infinity();
  if (text == "-Infinity") return -Real::infinity();
  return JsonReader::parse(text, 0, limits, budget);
}

/// Moves the kept leaves from the metadata to the content.
inline void restore_kept_values(Document& document, const Limits& limits, Budget& budget) {
  if (!document.metadata.contains(kept_values_key)) return;
  const auto parse = [&](std::string_view key) {
    return leaf_from_json(json_field(document.metadata, key, Kind::Str).as<std::string_view>(),
                          limits, budget);
  };
  const Value keys = parse(kept_values_key);
  Value kept = Value::dict();
  for (const Value& key : keys.elements()) {
    if (document.content.contains(key)) {
      throw DecodeError(concat("expected distinct keys, found ", repr(key), " twice"));
    }
    const Value leaf = parse(key.as<std::string_view>());
    if (is_branch(leaf)) {
      throw DecodeError(concat("expected a leaf for ", repr(key), ", found ", repr(leaf)));
    }
    document.content.set(key, leaf);
    kept.set(key, {});
  }
  std::vector<Value::Item> others;
  for (const Value::Item& item : document.metadata.items()) {
    if (!kept.contains(item.first) && item.first != kept_values_key) others.push_back(item);
  }
  document.metadata = Value::dict(std::move(others));
}

}  // namespace statekit::formats::detail
