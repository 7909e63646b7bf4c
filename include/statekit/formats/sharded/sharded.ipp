// sharded.ipp: reads and writes an index and its shards.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <system_error>

#include "statekit/formats/sharded.hpp"
#include "statekit/formats/sharded/index.hpp"
#include "statekit/formats/sharded/writer.hpp"

namespace statekit::formats::detail {

inline Document read_listed_shard(const std::filesystem::path& path, const LoadOptions& options,
                                  ReadShard read_shard) {
  return naming_file(path.string(), [&] {
    std::error_code error;
    const std::filesystem::file_status status = std::filesystem::status(path, error);
    if (error) throw_io_error(path.string(), "open", error.value(), "the index lists this shard");
    // Reading a pipe or a device might never end.
    if (!std::filesystem::is_regular_file(status)) {
      throw DecodeError("expected a shard, found something that is no regular file");
    }
    Document shard = read_shard(path, options);
    if (shard.content.kind() != Kind::Dict) {
      throw DecodeError(
          concat("expected a dict in a shard, found ", kind_name(shard.content.kind())));
    }
    return shard;
  });
}

/// The shards by name. Progress counts them as one file that follows the index.
inline std::map<std::string, Document> read_shards(const std::filesystem::path& folder,
                                                   const Value& weight_map, std::uint64_t done,
                                                   ProgressTracker& tracker, LoadOptions options,
                                                   ReadShard read_shard) {
  std::map<std::string, std::uint64_t> sizes;
  std::uint64_t total = done;
  for (const auto& [key, name] : weight_map.items()) {
    const auto [shard, is_new] = sizes.try_emplace(checked_shard_name(key, name));
    if (!is_new) continue;
    std::error_code error;
    const std::uint64_t size = std::filesystem::file_size(folder / shard->first, error);
    total += shard->second = error ? 0 : size;
  }
  tracker.expect(total);
  std::map<std::string, Document> shards;
  for (const auto& [name, size] : sizes) {
    options.progress = tracker.part(done);
    shards.emplace(name, read_listed_shard(folder / name, options, read_shard));
    tracker.reach(done += size);
  }
  return shards;
}

/// A save gives new shards the old names, but only after it has replaced the index.
inline void refuse_if_replaced(const InputFile& index) {
  if (!index.is_replaced()) return;
  throw IoError(
      {.reason = "the checkpoint was replaced while its shards were read", .hint = "load it again"},
      std::make_error_code(std::errc::resource_unavailable_try_again));
}

STATEKIT_FUNC Document read_sharded(const std::filesystem::path& path, const InputFile& opened,
                                    const FileContent& file, const LoadOptions& options,
                                    ReadShard read_shard) {
  const Value index = parse_index_file(file.bytes, options.limits);
  std::map<std::string, Document> shards;
  try {
    shards = read_shards(path.parent_path(), index.at("weight_map"), file.bytes.size(),
                         opened.tracker(), options, read_shard);
  } catch (const IoError&) {
    refuse_if_replaced(opened);
    throw;
  }
  refuse_if_replaced(opened);

  Document whole{Value::dict()};
  for (const auto& [key, name] : index.at("weight_map").items()) {
    const auto shard = shards.find(checked_shard_name(key, name));
    const Value* tensor = shard->second.content.find(key);
    if (tensor == nullptr) {
      throw DecodeError(
          ErrorDetails{.reason = concat("the shard ", quote(shard->first), " lacks this tensor"),
                       .path = printable(key.as<std::string_view>()),
                       .hint = "are the index and the shard from different saves?"});
    }
    whole.content.set(key, *tensor);
  }
  for (const auto& [name, shard] : shards) {
    for (const auto& [key, value] : shard.content.items()) {
      const Value* known = whole.content.find(key);
      if (known == nullptr) {
        whole.content.set(key, value);
      } else if (!index.at("weight_map").contains(key) && *known != value) {
        throw DecodeError(concat("expected one value for ", repr(key),
                                 ", which the index does not list, found another in ",
                                 quote(name)));
      }
    }
    for (const auto& [key, value] : shard.metadata.items()) whole.metadata.set(key, value);
  }
  if (const Value* own = index.find("metadata"); own != nullptr && own->kind() == Kind::Dict) {
    for (const auto& [key, value] : own->items()) whole.metadata.set(key, value);
  }
  return whole;
}

STATEKIT_FUNC void write_sharded(const std::filesystem::path& path, const Value& state,
                                 const WriteOptions& options) {
  ShardedWriter(path, state, options).write();
}

}  // namespace statekit::formats::detail
