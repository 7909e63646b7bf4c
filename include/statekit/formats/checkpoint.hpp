// checkpoint.hpp: a checkpoint that is open, and of which only what is asked for is read.
//
//   const auto checkpoint = statekit::formats::open("hub/folder");
//   checkpoint.properties("lm_head.weight").shape;
//   const auto layer = checkpoint.load<Layer>("model.layers.0");
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/catalog/contents.hpp"

namespace statekit::formats {

/// The leaves of a file or a folder, by their dotted names. A tensor is read and verified each time
/// that it is asked for, into memory of its own, which outlives the checkpoint. Copies share the
/// open files, and threads may read at once. An unknown name is a `NotFoundError`.
class Checkpoint {
 public:
  /// Only `open` has such contents: call that instead.
  explicit Checkpoint(std::shared_ptr<const detail::Contents> contents)
      : contents_(std::move(contents)) {}

  /// The leaves' dotted names, in the file's order. A file that is one leaf, as an `.npy` file is,
  /// has the empty name.
  [[nodiscard]] const std::vector<std::string>& names() const { return contents_->names(); }

  /// A tensor's shape and dtype, without reading it. For any other leaf, this is a
  /// `ConversionError`.
  [[nodiscard]] TensorProperties properties(std::string_view name) const {
    return detail::properties_of(*contents_, name);
  }

  /// The leaf of this name.
  [[nodiscard]] Value at(std::string_view name) const {
    return detail::read_leaf(*contents_, name);
  }

  /// The part that `select` would give for this name, or else the whole, as `formats::load` makes a
  /// `T`. Its tensors are read on several threads, and those that are tied stay so.
  template <class T = Value>
  [[nodiscard]] T load(std::string_view prefix = {}) const {
    return detail::naming_file(contents_->file, [&] {
      detail::ProgressTracker unwatched;
      const Value part = detail::read_part(*contents_, prefix, unwatched);
      const std::uint64_t size = detail::saturating_add(contents_->size, totals(part).bytes);
      return detail::content_as<T>(part, contents_->options, size, contents_->format->keys);
    });
  }

  /// As `Document::metadata`.
  [[nodiscard]] const Value& metadata() const { return contents_->metadata(); }

  /// As `Document::format`.
  [[nodiscard]] std::string_view format() const { return contents_->format->name; }

 private:
  std::shared_ptr<const detail::Contents> contents_;
};

/// Opens a file of any format, or a model's folder, and reads only its structure. The options hold
/// for every later read, but for `progress`, which follows this call alone.
inline Checkpoint open(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::naming_file(path.string(), [&] {
    detail::ProgressTracker tracker(options.progress);
    const detail::OpenedFile opened =
        detail::open_checkpoint(path, options, tracker, detail::Reading::Later);
    Checkpoint checkpoint(detail::contents_of(opened, path.string(), options));
    tracker.finish(opened.file.bytes.size());
    return checkpoint;
  });
}

}  // namespace statekit::formats
