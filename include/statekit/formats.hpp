// formats.hpp: statekit, and the checkpoints of torch, safetensors, NumPy, Paddle and MindSpore.
#pragma once

#include <concepts>
#include <cstddef>
#include <filesystem>

#include "statekit/core/cpp20.hpp"

// IWYU pragma: begin_exports
#include "statekit/formats/catalog.hpp"
#include "statekit/statekit.hpp"
// IWYU pragma: end_exports

namespace statekit::formats {

/// The content of a file of any format, with its metadata and the format's name.
inline Document load_document(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::naming_file(path.string(), [&] {
    return detail::read_checkpoint(path, detail::open_checkpoint(path, options), options);
  });
}

/// Tells the format by the content. Dotted keys, such as `layers.3.weight`, nest as `T` does.
/// Nothing that the file names is run.
template <class T = Value>
T load(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::naming_file(path.string(), [&] {
    const detail::Checkpoint checkpoint = detail::open_checkpoint(path, options);
    const std::size_t size = checkpoint.file.bytes.size();
    if (checkpoint.format == detail::Format::State) {
      const detail::Input input{checkpoint.file.bytes, checkpoint.file.owner};
      detail::Reader reader(input, options);
      // A dict may have come from another format, with its dotted keys.
      return reader.read_body([&] {
        return reader.kind() == Kind::Dict
                   ? detail::content_as<T>(detail::make_whole<Value>(reader), options, size)
                   : detail::make_whole<T>(reader);
      });
    }
    return detail::content_as<T>(detail::read_checkpoint(path, checkpoint, options).content,
                                 options, size);
  });
}

/// Writes the format that the suffix names, or else a statekit file, at once or not at all. What
/// the format cannot hold is an `EncodeError`.
template <class T>
void save(const std::filesystem::path& path, const T& state, const WriteOptions& options = {}) {
  detail::naming_file(path.string(), [&] {
    const SaveOptions plain{options.durable, options.limits};
    const detail::Format format = detail::format_to_write(path, options);
    if (format == detail::Format::State) return statekit::save(path, state, plain);
    detail::write_checkpoint(path, format, detail::value_to_save(state, plain), options);
  });
}

/// A template, so that options in braces mean `WriteOptions`.
template <class T, std::same_as<SaveOptions> Options>
void save(const std::filesystem::path& path, const T& state, const Options& options) {
  formats::save(path, state, WriteOptions{options.durable, options.limits});
}

}  // namespace statekit::formats
