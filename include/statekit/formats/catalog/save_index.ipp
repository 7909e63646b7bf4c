// save_index.ipp: an index over shards that several workers have saved.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <system_error>
#include <vector>

#include "statekit/formats.hpp"
#include "statekit/formats/catalog/catalog.ipp"
#if STATEKIT_HAS_JSON
#include "statekit/formats/sharded/index.hpp"
#endif

namespace statekit::formats {
namespace detail {

/// The shard itself may be a link, as in a model hub's cache, so only its folder is resolved.
inline std::string name_in_index(const std::filesystem::path& shard,
                                 const std::filesystem::path& index) {
  const auto resolved = [](const std::filesystem::path& path) {
    std::error_code error;
    std::filesystem::path real =
        std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
    if (error) throw_io_error(path.string(), "open", error.value());
    return real;
  };
  const std::filesystem::path location = resolved(shard.parent_path() / ".") / shard.filename();
  const std::filesystem::path name =
      location.lexically_relative(resolved(index.parent_path() / "."));
  if (name.empty() || *name.begin() == "..")
    throw EncodeError(concat("expected a shard inside the index's folder, found ",
                             printable(shard.string(), 4096)));
  if (resolved(location) == resolved(index))
    throw EncodeError("expected an index beside its shards, found it among them");
  return name.string();
}

/// The tensors' bytes stay unread.
inline Value shard_to_list(const std::filesystem::path& path) {
  const LoadOptions options{.verify_tensors = false};
  ProgressTracker unwatched;
  const OpenedFile shard = open_file(path, nullptr, options, unwatched, Reading::Later);
  if (!shard.format->may_be_shard) {
    throw EncodeError(
        concat("expected a statekit, safetensors or torch file as a shard, found the format ",
               quote(shard.format->name)));
  }
  Value content = read_checkpoint(shard, options).content;
  const auto refuse = [](std::string_view found) {
    throw EncodeError(concat("expected a dict with str keys in a shard, found ", found));
  };
  if (content.kind() != Kind::Dict) refuse(kind_name(content.kind()));
  for (const auto& [key, value] : content.items()) {
    if (key.kind() != Kind::Str) refuse("other keys");
  }
  return content;
}

}  // namespace detail

STATEKIT_FUNC void save_index(const std::filesystem::path& path,
                              const std::vector<std::filesystem::path>& shards,
                              [[maybe_unused]] const WriteOptions& options) {
  using namespace detail;  // NOLINT(*-using-namespace)
  if (!path.native().ends_with(".index.json"))
    throw EncodeError(concat("expected an index's name to end in .index.json, found ",
                             printable(path.string(), 4096)));
  naming_file(path.string(), [&] {
    std::vector<std::pair<std::string, std::string>> weight_map;
    std::map<std::string, std::string> owners;
    std::uint64_t total_size = 0;
    for (const std::filesystem::path& shard : shards) {
      const std::string name = name_in_index(shard, path);
      const Value content = naming_file(shard.string(), [&] { return shard_to_list(shard); });
      for (const auto& [key, value] : content.items()) {
        const auto [owner, is_new] = owners.emplace(key.as<std::string_view>(), name);
        if (!is_new) {
          throw EncodeError(
              ErrorDetails{.reason = concat("expected ", repr(key), " in one shard, found it in ",
                                            printable(owner->second), " and ", printable(name)),
                           .hint = "have one worker save what all have, and give the parts of a "
                                   "tensor distinct names"});
        }
        weight_map.emplace_back(*owner);
      }
      total_size = saturating_add(total_size, totals(content).bytes);
    }
    if (owners.empty()) throw EncodeError("expected shards that hold something, found none");
#if STATEKIT_HAS_JSON
    const IndexText text(options.metadata, total_size);
    check_index_place(path);
    AtomicFile file(path);
    text.write(file, weight_map, options.durable);
#else
    throw EncodeError(missing_library("an index of shards", json_library));
#endif
  });
}

}  // namespace statekit::formats
