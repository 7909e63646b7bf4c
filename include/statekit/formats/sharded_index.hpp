// sharded_index.hpp: the JSON file that lists the shards of a checkpoint.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "statekit/formats/safetensors.hpp"

namespace statekit::formats::detail {

inline Value parse_index_file(std::span<const std::byte> bytes, const Limits& limits) {
  const auto refuse = [&] {
    throw DecodeError(
        ErrorDetails{.reason = concat("expected an index of shards with a 'weight_map', found ",
                                      describe_foreign_file(bytes)),
                     .hint = foreign_file_hint(bytes)});
  };
  if (!looks_like_json_object(bytes)) refuse();
  Budget budget(limits, bytes.size());
  Value index = JsonReader::parse(chars_of(bytes), 0, limits, budget);
  const Value* map = index.find("weight_map");
  if (map == nullptr || map->kind() != Kind::Dict) refuse();
  return index;
}

/// A shard's name in its one spelling. Only the text is judged, as the folder's links are its
/// owner's doing and the text is a stranger's. Even `a/../b` can leave, if `a` is a link.
inline std::string checked_shard_name(const Value& key, const Value& name) {
  const std::string_view text = name.kind() == Kind::Str ? name.as<std::string_view>() : "";
  const std::filesystem::path path(text);
  if (text.empty() || text.find('\0') != std::string_view::npos || path.is_absolute() ||
      std::find(path.begin(), path.end(), "..") != path.end()) {
    throw DecodeError(ErrorDetails{
        .reason = concat("expected a shard inside the index's folder, found ", repr(name)),
        .path = printable(key.as<std::string_view>())});
  }
  return path.lexically_normal().string();
}

}  // namespace statekit::formats::detail
