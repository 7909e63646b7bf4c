// formats.hpp: statekit, and other formats: those of torch, safetensors, NumPy, JSON and more.
//
//   auto model = statekit::formats::load<Model>("model.safetensors");
//   statekit::formats::save("model.pt", model);
#pragma once

#include <concepts>
#include <cstddef>
#include <filesystem>
#include <future>
#include <memory>
#include <utility>
#include <vector>

#include "statekit/core/base/cpp20.hpp"

// IWYU pragma: begin_exports
#include "statekit/formats/catalog/catalog.hpp"
#include "statekit/formats/checkpoint.hpp"
#include "statekit/formats/gguf.hpp"
#include "statekit/formats/npy.hpp"
#include "statekit/formats/pdparams.hpp"
#include "statekit/statekit.hpp"
#if STATEKIT_HAS_JSON
#include "statekit/formats/json.hpp"
#include "statekit/formats/sharded.hpp"
#endif
#if STATEKIT_HAS_MINIZIP
#include "statekit/formats/npz.hpp"
#include "statekit/formats/torch.hpp"
#endif
#if STATEKIT_HAS_PROTOZERO
#include "statekit/formats/mindspore.hpp"
#include "statekit/formats/onnx.hpp"
#include "statekit/formats/paddle_meta.hpp"
#endif
// IWYU pragma: end_exports

#include "statekit/binary/background/value_copy.hpp"

namespace statekit::formats {

/// Reads a `T` from a checkpoint of any format. Tells the format by the content. Dotted keys, such
/// as `layers.3.weight`, nest as `T` does. Nothing that the file names is run. It takes all that
/// `open` does, a model's folder too.
template <class T = Value>
T load(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::naming_file(path.string(), [&] {
    detail::ProgressTracker tracker(options.progress);
    const detail::OpenedFile checkpoint = detail::open_checkpoint(path, options, tracker);
    return detail::make_then([&] { return detail::checkpoint_as<T>(checkpoint, options); },
                             [&] { tracker.finish(checkpoint.file.bytes.size()); });
  });
}

/// Reads the next statekit message of a `std::istream`, or in another format all that is left.
template <class T = Value, detail::InputStream Stream>
T load(Stream&& stream, const LoadOptions& options = {}) {
  detail::ProgressTracker tracker(options.progress);
  detail::StreamSource source(stream, tracker);
  const detail::OpenedFile checkpoint = detail::take_checkpoint({}, source, options);
  return detail::make_then([&] { return detail::checkpoint_as<T>(checkpoint, options); },
                           [&] { tracker.finish(checkpoint.file.bytes.size()); });
}

/// As `statekit::load_into`, from a file of any format. Dotted keys nest as `T` does.
template <class T>
void load_into(const std::filesystem::path& path, T& object, const LoadOptions& options = {}) {
  detail::naming_file(path.string(), [&] {
    detail::ProgressTracker tracker(options.progress);
    const detail::OpenedFile checkpoint = detail::open_checkpoint(path, options, tracker);
    const Value content = detail::read_checkpoint(checkpoint, options).content;
    tracker.finish(checkpoint.file.bytes.size());
    detail::restore_value(detail::nested_as<T>(content, options, checkpoint.format->keys), object,
                          options, checkpoint.file.bytes.size());
  });
}

/// The content of a file of any format, with its metadata and the format's name.
inline Document load_document(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return formats::load<Document>(path, options);
}

template <detail::InputStream Stream>
Document load_document(Stream&& stream, const LoadOptions& options = {}) {
  return formats::load<Document>(stream, options);
}

/// Writes the format that `options.format` or the suffix names, or else a statekit file, at once or
/// not at all. What the format cannot hold is an `EncodeError`.
template <class T>
void save(const std::filesystem::path& path, const T& state, const WriteOptions& options = {}) {
  detail::naming_file(path.string(), [&] {
    const SaveOptions common = detail::save_options(options);
    detail::Losses losses(options.strict, options.on_loss);
    const detail::Format& format = detail::format_to_write(path, options, &losses);
    const auto as_value = [&] { return detail::value_to_save(state, {.limits = options.limits}); };
    if (format.is_own() || detail::gives_way(format, options, losses, as_value)) {
      return detail::save_message(state, common, losses, [&] {
        return detail::AtomicFile(path, options.progress, options.durable);
      });
    }
    const Value value = detail::value_to_save(state, common, format.audit);
    detail::write_checkpoint(path, format, value, options);
  });
}

/// Writes `options.format` to a `std::ostream`, which need not seek. A failure can leave a part.
template <class T, detail::OutputStream Stream>
void save(Stream&& stream, const T& state, const WriteOptions& options = {}) {
  const SaveOptions common = detail::save_options(options);
  const std::filesystem::path no_name;  // With a temporary, g++ warns that `format` dangles.
  const detail::Format& format = detail::format_to_write(no_name, options);
  if (format.is_own()) return statekit::save(stream, state, common);
  const Value value = detail::value_to_save(state, common, format.audit);
  detail::StreamOutput output(stream, options.progress);
  detail::write_checkpoint(output, format, value, options);
}

/// The same with `SaveOptions`. It is a template, so that options in braces mean `WriteOptions`.
template <class Target, class T, std::same_as<SaveOptions> Options>
void save(Target&& target, const T& state, const Options& options) {
  formats::save(target, state, detail::write_options(options));
}

/// `save`, in the background as `statekit::save_async` is.
template <class T>
std::future<void> save_async(const std::filesystem::path& path, const T& state,
                             const WriteOptions& options = {}) {
  return detail::naming_file(path.string(), [&] {
    const SaveOptions common = detail::save_options(options);
    detail::Losses losses(options.strict, options.on_loss);
    const detail::Format& format = detail::format_to_write(path, options, &losses);
    const auto as_value = [&] { return detail::value_to_save(state, {.limits = options.limits}); };
    if (format.is_own() || detail::gives_way(format, options, losses, as_value))
      return detail::start_saving_message(path, state, common, losses);
    auto snapshot = std::make_shared<detail::Snapshot>();
    Value copy = detail::copy_value(*snapshot, detail::value_to_save(state, common, format.audit));
    return detail::start_writing(
        path, [&format, options, snapshot = std::move(snapshot),
               copy = std::move(copy)](const std::filesystem::path& place) {
          detail::naming_file(place.string(),
                              [&] { detail::write_checkpoint(place, format, copy, options); });
        });
  });
}

template <class T, std::same_as<SaveOptions> Options>
std::future<void> save_async(const std::filesystem::path& path, const T& state,
                             const Options& options) {
  return formats::save_async(path, state, detail::write_options(options));
}

/// Writes an index through which `load` gives the entries of all `shards` as one dict. Each is a
/// statekit, safetensors or torch file in the index's folder or below it, and holds a dict with str
/// keys that no other has. The index appears at once or not at all, so write it last. Of `options`
/// it uses `durable` and `metadata`.
void save_index(const std::filesystem::path& path, const std::vector<std::filesystem::path>& shards,
                const WriteOptions& options = {});

}  // namespace statekit::formats

#ifndef STATEKIT_COMPILED
#include "statekit/formats/catalog/save_index.ipp"
#endif
