// catalog.ipp: finds a row of the table of formats, and uses it.
#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "statekit/core/base/foreign_file.hpp"
#include "statekit/formats/catalog/catalog.hpp"
#include "statekit/formats/catalog/folders.ipp"
#include "statekit/formats/catalog/format_table.ipp"
#include "statekit/formats/common/siblings.hpp"
#include "statekit/formats/torch/tar.hpp"
#include "statekit/value/tree/pending_tensors.hpp"

namespace statekit::formats::detail {

/// The suffixes of formats that statekit does not write.
inline constexpr auto foreign_suffixes = std::to_array<std::string_view>(
    {".7z",     ".arrow",     ".bson",    ".bz2",         ".cbor", ".csv",  ".dill",
     ".distcp", ".feather",   ".ggml",    ".gguf",        ".gz",   ".h5",   ".hdf",
     ".hdf5",   ".joblib",    ".jsonl",   ".keras",       ".lz4",  ".lzma", ".mat",
     ".mindir", ".mlmodel",   ".msgpack", ".nc",          ".nemo", ".onnx", ".parquet",
     ".pb",     ".pdiparams", ".pdmodel", ".pt2",         ".pte",  ".ptl",  ".tar",
     ".tflite", ".tgz",       ".toml",    ".torchscript", ".tsv",  ".txt",  ".xml",
     ".xz",     ".yaml",      ".yml",     ".zarr",        ".zip",  ".zst",  ".zstd"});

/// The one of `suffixes` that the name ends in, in either case; empty if there is none.
inline std::string_view find_suffix(const std::filesystem::path& path,
                                    std::span<const std::string_view> suffixes) {
  std::string name = path.filename().string();
  for (char& letter : name) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  for (const std::string_view suffix : suffixes) {
    if (!suffix.empty() && name.ends_with(suffix)) return suffix;
  }
  return {};
}

STATEKIT_FUNC std::span<const Format> all_formats() { return format_table; }

STATEKIT_FUNC const Format* format_by_suffix(const std::filesystem::path& path) {
  for (const Format& format : format_table) {
    if (!find_suffix(path, format.suffixes).empty()) return &format;
  }
  return nullptr;
}

STATEKIT_FUNC std::string_view foreign_suffix_of(const std::filesystem::path& path) {
  return format_by_suffix(path) == nullptr ? find_suffix(path, foreign_suffixes) : "";
}

[[noreturn, gnu::cold]] inline void refuse_unknown_file(std::span<const std::byte> bytes) {
  if (tar::has_header(chars_of(bytes))) {
    refuse("expected a checkpoint, found a tar archive of other files", "unpack it first");
  }
  // This says so if an archive has something before it.
  if (zip::last_ending(chars_of(bytes))) zip::list_members(bytes);
  ForeignFile found = identify_foreign_file(bytes);
  if (found.hint.empty() && looks_cut_short(bytes)) found.hint = cut_short_hint;
  throw DecodeError(
      ErrorDetails{.reason = concat("expected a checkpoint, found ", found.description),
                   .hint = std::string(found.hint)});
}

STATEKIT_FUNC const Format& format_by_content(const std::filesystem::path& path, FileBytes bytes) {
  const Format* named = format_by_suffix(path);
  const bool has_known_suffix = named != nullptr || !foreign_suffix_of(path).empty();
  for (const Format& format : format_table) {
    if (format.is_text && has_known_suffix && &format != named) continue;
    if (format.recognises != nullptr && format.recognises(bytes, &format == named)) return format;
  }
  refuse_unknown_file(bytes);
}

inline const Format& format_by_name(std::string_view name) {
  std::string names;
  for (const Format& format : format_table) {
    if (format.name == name) return format;
    names.append(names.empty() ? "" : ", ").append(format.name);
  }
  throw EncodeError(concat("expected one of the formats ", names, ", found ", quote(name, 40)));
}

inline bool is_index(const Format& format) { return format.name == "sharded"; }

/// Tells the format of `opened.file`, and takes a wrapper off it.
inline void identify(OpenedFile& opened, const std::filesystem::path& name,
                     const LoadOptions& options) {
  opened.format = &format_by_content(name, opened.file.bytes);
  if (opened.format->unwrap == nullptr) return;
  const Format& wrapper = *opened.format;
  const FileContent inner = wrapper.unwrap(opened.file, opened.limits.emplace(options.limits));
  ++checksums_matched();  // gzip and zlib always have one.
  opened.file = is_pending(opened.file) ? as_pending(inner) : inner;
  const bool ends_as_wrapper = format_by_suffix(name) == nullptr;  // In .gz, say, or .z.
  opened.format = &format_by_content(ends_as_wrapper ? name.stem() : name, opened.file.bytes);
  if (opened.format->unwrap != nullptr) {
    throw DecodeError(
        ErrorDetails{.reason = concat("expected a checkpoint in ", wrapper.description, ", found ",
                                      opened.format->description),
                     .hint = "decompress it first"});
  }
}

inline OpenedFile open_file(const std::filesystem::path& path, const Format* known,
                            const LoadOptions& options, ProgressTracker& tracker, Reading reading) {
  auto file = std::make_shared<InputFile>(path, tracker);
  const auto suits_mapping = [&] {
    file->fill(wire::header_size);
    for (const Format& format : format_table) {
      if (format.is_mapped && format.recognises != nullptr &&
          format.recognises(file->bytes(), false))
        return true;
    }
    return false;
  };
  const bool map = options.mmap ? *options.mmap : suits_mapping();
  // Converting tensor by tensor spares holding both the file and the result.
  const bool is_lazy = reading == Reading::Later || (options.dtype && options.mmap == false);
  OpenedFile opened{
      .format = known,
      .path = path,
      .file = is_lazy ? file->pending(map, options.limits) : file->whole(map, options.limits),
      .tracker = &tracker,
      .reading = reading};
  if (known == nullptr) identify(opened, path, options);
  if (is_lazy && opened.format->is_scattered) expect_scattered_use(opened.file);
  if (is_index(*opened.format)) opened.index = file;
  return opened;
}

STATEKIT_FUNC OpenedFile open_checkpoint(const std::filesystem::path& path,
                                         const LoadOptions& options, ProgressTracker& tracker,
                                         Reading reading) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) {
    return open_file(path, nullptr, options, tracker, reading);
  }
  for (const Format& format : format_table) {
    const std::filesystem::path entry = path / format.folder_entry;
    if (format.folder_entry.empty() || !std::filesystem::is_regular_file(entry, error)) continue;
    return open_file(entry, &format, options, tracker, reading);
  }
  const std::filesystem::path weights = weights_in(path);
  return naming_file(weights.string(), [&] {
    require_regular_file(weights, "a model's weights", "was its download cut short?");
    OpenedFile opened = open_file(weights, nullptr, options, tracker, reading);
    opened.folder = path;
    return opened;
  });
}

inline void refuse_lone_index(const OpenedFile& opened) {
  if (!is_index(*opened.format)) return;
  throw DecodeError(ErrorDetails{.reason = "expected a checkpoint, found an index of shards",
                                 .hint = "load it by its path, beside which the shards are"});
}

STATEKIT_FUNC OpenedFile take_checkpoint(const std::filesystem::path& name, ByteSource& source,
                                         const LoadOptions& options, Reading reading) {
  source.fill(wire::header_size);
  OpenedFile opened{
      .file = has_state_magic(source.bytes()) && !looks_like_safetensors(source.bytes())
                  ? take_message(source, options.limits)
                  : source.take(options.limits),
      .tracker = &source.tracker(),
      .ends_stream = true,
      .reading = reading};
  if (reading == Reading::Later) opened.file = as_pending(opened.file);
  identify(opened, name, options);
  refuse_lone_index(opened);
  return opened;
}

STATEKIT_FUNC Document read_member(std::string_view name, const FileContent& content,
                                   const LoadOptions& options) {
  OpenedFile member{.file = content, .is_member = true};
  // A statekit file's tensors view it as it lies.
  const auto address = reinterpret_cast<std::uintptr_t>(content.bytes.data());
  if (!is_pending(content) && has_state_magic(content.bytes) && address % memory_alignment != 0) {
    member.file = copy_content(content.bytes);
  }
  identify(member, name, options);
  refuse_lone_index(member);
  return read_checkpoint(member, options);
}

STATEKIT_FUNC Document read_checkpoint(const OpenedFile& checkpoint, const LoadOptions& options) {
  const Format& format = *checkpoint.format;
  if (format.read == nullptr)
    throw DecodeError(missing_library(format.description, *format.library));
  const std::string file = checkpoint.path.string();
  Document document =
      naming_file(file, [&] { return format.read(checkpoint, checkpoint.narrowed(options)); });
  const Value* unread = document.metadata.find("unread_bytes");
  if (checkpoint.ends_stream && unread != nullptr && unread->kind() == Kind::Int) {
    throw DecodeError(
        ErrorDetails{.reason = concat("expected the stream to end after its ", format.name,
                                      " data, found ", unread->as<std::uint64_t>(), " more bytes"),
                     .hint = "only statekit's own messages can follow one another"});
  }
  document.format = format.name;
  document.content = with_wanted_dtype(document.content, options, checkpoint.file.bytes.size());
  document.metadata =
      merged(std::move(document.metadata), folder_metadata(checkpoint.folder, options));
  // An archive does this for its members, and each shard for itself.
  if (is_pending(checkpoint.file) && !checkpoint.is_member && !is_index(format)) {
    const bool is_later = checkpoint.reading == Reading::Later;
    prepare_pending(document.content, document.metadata, file, is_later);
    if (!is_later) document.content = read_tensors(document.content, *checkpoint.tracker);
  }
  return document;
}

inline std::string own_format_instead_of(std::string_view suffix) {
  return concat("it is written in statekit's own format, not in the one that ", suffix,
                " stands for");
}

STATEKIT_FUNC bool lose_if_refused(const Format& format, const Value& state, Losses& losses) {
  const LossHandler nobody;
  Losses ignored(false, nobody);
  try {
    format.audit(state, ignored);
    return false;
  } catch (const EncodeError& error) {
    losses.add("", concat(own_format_instead_of(format.suffixes[0]), " (", error.path(),
                          error.path().empty() ? "" : ": ", error.details().reason, ")"));
    return true;
  }
}

inline const Format& format_to_write_by_suffix(const std::filesystem::path& path, Losses* losses,
                                               bool is_name_inferred) {
  const Format* format = format_by_suffix(path);
  if (format != nullptr && !(format->is_read_only && is_name_inferred) &&
      !(format->shares_suffix && format->write == nullptr)) {
    return *format;
  }
  const std::string_view suffix =
      format != nullptr ? find_suffix(path, format->suffixes) : foreign_suffix_of(path);
  if (!suffix.empty() && losses != nullptr) losses->add("", own_format_instead_of(suffix));
  return format_by_name("statekit");
}

STATEKIT_FUNC const Format& format_to_write(const std::filesystem::path& path,
                                            const WriteOptions& options, Losses* losses,
                                            bool is_name_inferred) {
  const Format& format = options.format.empty()
                             ? format_to_write_by_suffix(path, losses, is_name_inferred)
                             : format_by_name(options.format);
  const std::string_view what = format.description;
  const auto refuse = [](std::string reason, const char* hint) {
    throw EncodeError(ErrorDetails{.reason = std::move(reason), .hint = hint});
  };
  if (format.name == "mindspore" && options.format.empty()) {
    refuse("cannot write a MindSpore checkpoint, and .ckpt may mean that or one of Lightning's",
           "use a suffix such as .sk, .safetensors or .pt; or for Lightning, which reads torch's "
           "format, pass {.format = \"torch\"}");
  }
  if (format.is_read_only)
    refuse(concat("cannot write ", what), "use a suffix such as .sk, .safetensors or .pt");
  if (!format.takes_metadata && !options.metadata.empty())
    refuse(concat(what, " has no place for metadata"), "use .safetensors, or put it in the state");
  if (!format.takes_metadata && options.max_shard_size)
    refuse(concat(what, " has no shards"), "use a name that ends in .safetensors.index.json");
  return format;
}

STATEKIT_FUNC void write_checkpoint(Output& output, const Format& format, const Value& state,
                                    const WriteOptions& options) {
  if (format.write_files != nullptr)
    throw EncodeError(
        ErrorDetails{.reason = "shards cannot go to a stream", .hint = "save to a path"});
  if (format.write == nullptr)
    throw EncodeError(missing_library(format.description, *format.library));
  write_and_commit([&](Output& to, const Value& all) { format.write(to, all, options); }, output,
                   state, options.durable);
}

STATEKIT_FUNC void write_checkpoint(const std::filesystem::path& path, const Format& format,
                                    const Value& state, const WriteOptions& options) {
  if (format.write_files != nullptr) return format.write_files(path, state, options);
  AtomicFile file(path, options.progress, options.durable);
  write_checkpoint(file, format, state, options);
}

}  // namespace statekit::formats::detail
