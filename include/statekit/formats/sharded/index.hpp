// index.hpp: the JSON file that lists the shards of a checkpoint.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "statekit/formats/common/siblings.hpp"
#include "statekit/formats/common/signatures.hpp"
#include "statekit/formats/json/tokens.hpp"
#include "statekit/formats/safetensors/writer.hpp"

namespace statekit::formats::detail {

inline Value parse_index_file(std::span<const std::byte> bytes, const Limits& limits) {
  const auto refuse = [&] {
    throw DecodeError(
        ErrorDetails{.reason = concat("expected an index of shards with a 'weight_map', found ",
                                      describe_foreign_file(bytes)),
                     .hint = foreign_file_hint(bytes)});
  };
  if (!looks_like_json_file(bytes)) refuse();
  Budget budget(limits, bytes.size());
  if (has_utf16_mark(bytes) && bytes.size() % 2 != 0) {
    throw DecodeError(ErrorDetails{.reason = "expected UTF-16, found an odd number of bytes",
                                   .hint = std::string(cut_short_hint)});
  }
  Value index = has_utf16_mark(bytes)
                    ? JsonReader::parse(json::from_utf16(chars_of(bytes)), 0, limits, budget)
                    : JsonReader::parse(chars_of(bytes), 0, limits, budget);
  const Value* map = index.kind() == Kind::Dict ? index.find("weight_map") : nullptr;
  if (map == nullptr || map->kind() != Kind::Dict) refuse();
  return index;
}

/// A shard's name in its one spelling. Only the text is judged, as the folder's links are its
/// owner's doing and the text is a stranger's.
inline std::string checked_shard_name(const Value& key, const Value& name) {
  const std::string_view text = name.kind() == Kind::Str ? name.as<std::string_view>() : "";
  if (!is_name_in_folder(text)) {
    throw DecodeError(ErrorDetails{
        .reason = concat("expected a shard inside the index's folder, found ", repr(name)),
        .path = printable(key.as<std::string_view>())});
  }
  return std::filesystem::path(text).lexically_normal().string();
}

/// None if there is no index at `path`. One that cannot be read is an `IoError`.
inline std::set<std::string> shards_listed_by(const std::filesystem::path& path) {
  std::set<std::string> names;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return names;
  try {
    const Value index = parse_index_file(read_file(path, false).bytes, {});
    for (const auto& [key, shard] : index.at("weight_map").items()) {
      names.insert(checked_shard_name(key, shard));
    }
  } catch (const DecodeError&) {
    return {};
  }
  return names;
}

/// The text of an index, for any names of its shards. The metadata is checked when it is made.
class IndexText {
 public:
  /// A key, and the name of its shard.
  using Entry = std::pair<std::string, std::string>;

  /// `total_size` is that of the tensors, and replaces any in `metadata`.
  IndexText(const Metadata& metadata, std::uint64_t total_size) {
    auto all = metadata.all();
    all["total_size"] = total_size;
    WalkContext context(Activity::Encoding, Limits().max_depth);
    append_json(start_, Value::dict({{"metadata", Value::dict({all.begin(), all.end()})}}),
                context);
    start_ = concat("{\n  ", std::string_view(start_).substr(1, start_.size() - 2));
  }

  void write(AtomicFile& file, const std::vector<Entry>& weight_map, bool durable) const {
    std::string lines;
    for (const auto& [key, shard] : weight_map) {
      if (!is_utf8(key) || !is_utf8(shard)) {
        refuse_to_write(key, concat("expected names that UTF-8 can hold, found ", quote(shard)),
                        "");
      }
      lines +=
          concat(lines.empty() ? "" : ",", "\n    ", json_string(key), ": ", json_string(shard));
    }
    file.write(bytes_of(concat(start_, ",\n  \"weight_map\": {", lines, "\n  }\n}\n")));
    file.commit(durable);
  }

 private:
  std::string start_;
};

/// Shards are looked for beside an index's name, but a save would replace what the name links to.
inline void check_index_place(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_symlink(path, error)) return;
  const std::filesystem::path target = std::filesystem::canonical(path, error);
  if (!error &&
      std::filesystem::equivalent(target.parent_path(), path.parent_path() / ".", error)) {
    return;
  }
  throw EncodeError(ErrorDetails{
      .reason = "expected an index in the folder of its shards, found a link to elsewhere",
      .hint = "remove the link, or save to another folder"});
}

}  // namespace statekit::formats::detail
