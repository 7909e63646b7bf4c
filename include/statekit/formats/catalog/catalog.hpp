// catalog.hpp: tells a file's format, and has that format's reader or writer do the work.
//
// A row of the table is one of three things:
// - A format of files, with `read`. Files that one names are opened through `Siblings`.
// - A format of folders, which also has `folder_entry`. A folder that has a file of that name is of
//   that format, and `read` is given the file, whose siblings are the rest.
// - A wrapper, with `unwrap` in the place of `read`. What that gives is told by its own
//   content.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "statekit/binary/files.hpp"
#include "statekit/formats/common/loading.hpp"
#include "statekit/formats/libraries.hpp"

namespace statekit::formats::detail {

struct OpenedFile;

/// All that C++, Python and the command line know of a format.
struct Format {
  std::string_view name;
  std::string_view description;
  std::array<std::string_view, 5> suffixes;
  /// Whether a file is of this format, if it is of none before it in the table. `has_suffix` may
  /// count only where the content cannot tell.
  bool (*recognises)(std::span<const std::byte> bytes, bool has_suffix);
  /// The file that stands for a folder of this format. `recognises` is null if only folders are.
  std::string_view folder_entry{};
  /// What a build needs for the functions below, which are null in one that lacks it.
  const Library* library = nullptr;
  Document (*read)(const OpenedFile&, const LoadOptions&) = nullptr;
  /// The file inside a compressed one. It keeps to the limits, and leaves those for that file.
  FileContent (*unwrap)(const FileContent&, Limits&) = nullptr;
  void (*write)(Output&, const Value&, const WriteOptions&) = nullptr;
  /// For a format of several files, in the place of `write`.
  void (*write_files)(const std::filesystem::path&, const Value&, const WriteOptions&) = nullptr;
  AuditFormat audit = nullptr;
  /// What a load has checked beyond the structure.
  std::string_view checks = "the format has no checksums";
  bool is_read_only = false;
  /// Other programs rewrite most formats in place, which a mapping would not survive.
  bool is_mapped = false;
  /// Its structure lies in small pieces between the tensors, so reading ahead would read those.
  bool is_scattered = false;
  bool may_be_shard = false;
  bool takes_metadata = false;
  bool needs_named_tensors = false;
  bool is_pickled = false;
  /// A server's reply to a failed download is text too, so another format's suffix rules it out.
  bool is_text = false;
  /// Programs have used its suffix for statekit's own format, which still takes what it refuses.
  bool shares_suffix = false;
  Keys keys = Keys::Dotted;

  /// statekit's own is read and written without a Value in between.
  [[nodiscard]] bool is_own() const { return name == "statekit"; }
};

/// When a file's tensors are read.
enum class Reading : std::uint8_t { Now, Later };

struct OpenedFile {
  const Format* format = nullptr;
  std::filesystem::path path{};  ///< Where the shards of an index are looked for. It may be empty.
  FileContent file{};
  ProgressTracker* tracker = nullptr;
  std::shared_ptr<const InputFile> index{};  ///< Kept open while its shards are read.
  bool ends_stream = false;                  ///< What follows its content can then never be read.
  bool is_member = false;                    ///< Of an archive of checkpoints.
  Reading reading = Reading::Now;
  std::filesystem::path folder{};  ///< The model's, if it was that which was opened.
  std::optional<Limits> limits{};  ///< What a wrapper has left of them.

  [[nodiscard]] LoadOptions narrowed(LoadOptions options) const {
    options.limits = limits.value_or(options.limits);
    return options;
  }

  /// Whether it is a statekit message that can be read with no Value in between.
  [[nodiscard]] bool is_direct() const {
    return format->is_own() && folder.empty() && !limits && !is_pending(file);
  }

  [[nodiscard]] Input message() const { return {file.bytes, file.owner, {}, tracker}; }
};

std::span<const Format> all_formats();

/// The format that the name's suffix stands for, or null.
const Format* format_by_suffix(const std::filesystem::path& path);

/// Throws a `DecodeError` that names what the file is, if it is of no format.
const Format& format_by_content(const std::filesystem::path& path,
                                std::span<const std::byte> bytes);

/// The name's suffix if that stands for a format that statekit lacks; otherwise empty.
std::string_view foreign_suffix_of(const std::filesystem::path& path);

/// Opens the file once, so that its format and its content cannot be those of two saves. For a
/// folder, it is the file that stands for it.
OpenedFile open_checkpoint(const std::filesystem::path& path, const LoadOptions& options,
                           ProgressTracker& tracker, Reading reading = Reading::Now);

/// Reads a member of an archive, of any format that needs no other file. It may not have members.
Document read_member(std::string_view name, const FileContent& content, const LoadOptions& options);

/// One statekit message, or else all that is left. `name` may be empty.
OpenedFile take_checkpoint(const std::filesystem::path& name, ByteSource& source,
                           const LoadOptions& options, Reading reading = Reading::Now);

/// For `Reading::Later`, its tensors are pending.
Document read_checkpoint(const OpenedFile& checkpoint, const LoadOptions& options);

/// The format that the options or else the suffix name, if it can be written with these options.
/// If the suffix names one that statekit lacks, its own takes that one's place as a loss. One that
/// can only be read is refused instead, unless the name is a guess from a file object.
const Format& format_to_write(const std::filesystem::path& path, const WriteOptions& options,
                              Losses* losses = nullptr, bool is_name_inferred = false);

bool lose_if_refused(const Format& format, const Value& state, Losses& losses);

/// Whether statekit's own format must take the place of `format`, which only the suffix named, as
/// that refuses the Value that `make_state` gives. If so, that is added to `losses`.
template <class MakeState>
bool gives_way(const Format& format, const WriteOptions& options, Losses& losses,
               const MakeState& make_state) {
  return format.shares_suffix && options.format.empty() &&
         lose_if_refused(format, make_state(), losses);
}

// These take any format but statekit's own.
void write_checkpoint(Output& output, const Format& format, const Value& state,
                      const WriteOptions& options);
void write_checkpoint(const std::filesystem::path& path, const Format& format, const Value& state,
                      const WriteOptions& options);

template <class T>
T checkpoint_as(const OpenedFile& checkpoint, const LoadOptions& options) {
  const std::size_t size = checkpoint.file.bytes.size();
  if constexpr (std::same_as<T, Document>) {
    return read_checkpoint(checkpoint, options);
  } else if (!checkpoint.is_direct() || needs_dequantizing(checkpoint.message(), options)) {
    return content_as<T>(read_checkpoint(checkpoint, options).content, options, size,
                         checkpoint.format->keys);
  } else {
    const Input input = checkpoint.message();
    Reader reader(input, options);
    // A dict may have come from another format, with its dotted keys.
    return reader.read_body([&] {
      return reader.kind() == Kind::Dict ? content_as<T>(make_whole<Value>(reader), options, size)
                                         : make_whole<T>(reader);
    });
  }
}

}  // namespace statekit::formats::detail

#ifndef STATEKIT_COMPILED
#include "statekit/formats/catalog/catalog.ipp"
#endif
