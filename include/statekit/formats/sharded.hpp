// sharded.hpp: a checkpoint in several files, which a JSON index lists. Needs nlohmann_json.
#pragma once

#include <filesystem>
#include <memory>

#include "statekit/formats/common/loading.hpp"
#include "statekit/formats/safetensors.hpp"

namespace statekit::formats {
namespace detail {

using ReadShard = Document (*)(const std::filesystem::path&, const LoadOptions&);

/// What the shards hold beyond the index's list comes last, so that nothing is left out.
Document read_sharded(const std::filesystem::path& path,
                      const std::shared_ptr<const InputFile>& opened, const FileContent& file,
                      const LoadOptions& options, ReadShard read_shard);
void write_sharded(const std::filesystem::path& path, const Value& state,
                   const WriteOptions& options);

}  // namespace detail

/// Reads an index of safetensors files. `formats::load` also reads one of torch files.
template <class T = Value>
T load_sharded(const std::filesystem::path& path, const LoadOptions& options = {}) {
  const auto read_shard = [](const std::filesystem::path& shard, const LoadOptions& wanted) {
    detail::ProgressTracker tracker(wanted.progress);
    const detail::FileContent file =
        detail::InputFile(shard, tracker).whole(wanted.mmap.value_or(true), wanted.limits);
    Document part = detail::read_safetensors(file, wanted);
    part.content = detail::with_wanted_dtype(part.content, wanted, file.bytes.size());
    return part;
  };
  return detail::naming_file(path.string(), [&] {
    detail::ProgressTracker tracker(options.progress);
    const auto file = std::make_shared<detail::InputFile>(path, tracker);
    const detail::FileContent index = file->whole(false, options.limits);
    const Document whole = detail::read_sharded(path, file, index, options, read_shard);
    return detail::make_then(
        [&] { return detail::content_as<T>(whole.content, options, index.bytes.size()); },
        [&] { tracker.finish(index.bytes.size()); });
  });
}

/// Writes `model.safetensors.index.json`, and `model-00001-of-00002.safetensors` and so on beside
/// it, as `save_safetensors` would. A failure leaves the old checkpoint whole; a success removes
/// its shards.
template <class T>
void save_sharded(const std::filesystem::path& path, const T& state,
                  const WriteOptions& options = {}) {
  detail::naming_file(path.string(), [&] {
    const Value value =
        detail::value_to_save(state, detail::save_options(options), &detail::audit_flat);
    detail::write_sharded(path, value, options);
  });
}

}  // namespace statekit::formats

#ifndef STATEKIT_COMPILED
#include "statekit/formats/sharded/sharded.ipp"
#endif
