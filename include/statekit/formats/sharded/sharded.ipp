// sharded.ipp: reads and writes an index and its shards.
#pragma once

#include <filesystem>
#include <memory>

#include "statekit/formats/sharded.hpp"
#include "statekit/formats/sharded/shard_set.hpp"
#include "statekit/formats/sharded/writer.hpp"

namespace statekit::formats::detail {

STATEKIT_FUNC Document read_sharded(const std::filesystem::path& path,
                                    const std::shared_ptr<const InputFile>& opened,
                                    const FileContent& file, const LoadOptions& options,
                                    ReadShard read_shard) {
  return ShardSet(path, opened, file, options, read_shard).whole(opened->tracker());
}

STATEKIT_FUNC void write_sharded(const std::filesystem::path& path, const Value& state,
                                 const WriteOptions& options) {
  ShardedWriter(path, state, options).write();
}

}  // namespace statekit::formats::detail
