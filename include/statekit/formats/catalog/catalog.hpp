// catalog.hpp: every format: how it is told, by content or by suffix, and who reads and writes it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/binary/files.hpp"
#include "statekit/core/base/foreign_file.hpp"
#include "statekit/formats/common/flat_audit.hpp"
#include "statekit/formats/common/signatures.hpp"
#include "statekit/formats/libraries.hpp"
#include "statekit/formats/npy.hpp"
#include "statekit/formats/pdparams.hpp"
#include "statekit/formats/pickle.hpp"
#include "statekit/formats/torch_legacy.hpp"
#include "statekit/formats/zip/directory.hpp"

#if STATEKIT_HAS_JSON
#include "statekit/formats/sharded.hpp"
#endif
#if STATEKIT_HAS_MINIZIP
#include "statekit/formats/npz.hpp"
#include "statekit/formats/torch.hpp"
#endif
#if STATEKIT_HAS_PROTOZERO
#include "statekit/formats/mindspore.hpp"
#include "statekit/formats/paddle_meta.hpp"
#endif

namespace statekit::formats::detail {

enum class Format : std::uint8_t {
  State,
  Safetensors,
  Sharded,
  Torch,
  Pickle,
  Npy,
  Npz,
  Pdparams,
  PaddleMeta,
  Mindspore,
};

struct FormatInfo {
  std::string_view name;
  std::string_view description;
  std::array<std::string_view, 5> suffixes;
  const Library* library = nullptr;
};

inline constexpr std::array<FormatInfo, 10> format_table{{
    {"statekit", "a statekit file", {".sk"}},
    {"safetensors", "a safetensors file", {".safetensors"}, &json_library},
    {"sharded", "an index of shards", {".index.json"}, &json_library},
    {"torch", "a torch archive", {".pt", ".pth", ".bin", ".pth.tar", ".pt.tar"}, &zip_library},
    {"pickle", "a pickle", {".pkl", ".pickle"}},
    {"npy", "an npy file", {".npy"}},
    {"npz", "an npz file", {".npz"}, &zip_library},
    {"pdparams", "Paddle's parameter files", {".pdparams", ".pdopt"}},
    {"paddle-meta", "a Paddle property file", {".meta"}, &protobuf_library},
    {"mindspore", "a MindSpore checkpoint", {".ckpt"}, &protobuf_library},
}};

constexpr const FormatInfo& info_of(Format format) {
  return format_table[static_cast<std::size_t>(format)];
}

/// The suffixes of formats that statekit does not write.
inline constexpr auto foreign_suffixes = std::to_array<std::string_view>(
    {".7z",      ".arrow", ".bson",  ".bz2",  ".cbor",    ".csv", ".dill",      ".distcp",
     ".feather", ".ggml",  ".gguf",  ".gz",   ".h5",      ".hdf", ".hdf5",      ".joblib",
     ".json",    ".jsonl", ".keras", ".lz4",  ".lzma",    ".mat", ".mindir",    ".mlmodel",
     ".msgpack", ".nc",    ".nemo",  ".onnx", ".parquet", ".pb",  ".pdiparams", ".pdmodel",
     ".pt2",     ".pte",   ".ptl",   ".tar",  ".tflite",  ".tgz", ".toml",      ".torchscript",
     ".tsv",     ".txt",   ".xml",   ".xz",   ".yaml",    ".yml", ".zarr",      ".zip",
     ".zst",     ".zstd"});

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

inline Format format_by_suffix(const std::filesystem::path& path) {
  for (std::size_t at = 0; at < format_table.size(); ++at) {
    if (!find_suffix(path, format_table[at].suffixes).empty()) return static_cast<Format>(at);
  }
  return Format::State;
}

[[noreturn, gnu::cold]] inline void refuse_unknown_file(std::span<const std::byte> bytes) {
  // This says so if an archive has something before it.
  if (zip::last_ending(chars_of(bytes))) zip::list_members(bytes);
  ForeignFile found = identify_foreign_file(bytes);
  if (found.hint.empty() && looks_cut_short(bytes)) found.hint = "was the file cut short?";
  throw DecodeError(
      ErrorDetails{.reason = concat("expected a checkpoint, found ", found.description),
                   .hint = std::string(found.hint)});
}

/// Empty if the archive is cut short.
inline std::string_view name_of_first_zip_member(std::span<const std::byte> bytes) {
  constexpr std::size_t name_length_at = 26;
  constexpr std::size_t name_at = 30;
  if (bytes.size() < name_at) return {};
  return chars_of(bytes).substr(name_at, load_raw<std::uint16_t>(&bytes[name_length_at]));
}

inline Format format_of_zip([[maybe_unused]] std::span<const std::byte> bytes,
                            [[maybe_unused]] Format named) {
#if STATEKIT_HAS_MINIZIP
  // torch writes its pickle first, which spares a walk of the directory. The reader checks the
  // rest.
  if (zip::torch_folder({{.name = name_of_first_zip_member(bytes)}})) return Format::Torch;
  const std::vector<zip::Member> members = zip::list_members(bytes);
  const ZipKind kind = zip::kind_of(members);
  if (kind == ZipKind::Other) {
    if (named == Format::Npz) return named;  // NumPy reads arrays of any name.
    throw DecodeError(concat("expected a checkpoint, found ", zip::describe(members)));
  }
  return kind == ZipKind::Npz ? Format::Npz : Format::Torch;
#else
  throw DecodeError(missing_library("a zip archive, as torch and npz files are,", zip_library));
#endif
}

/// The suffix counts only where the content cannot tell.
inline Format format_by_content(const std::filesystem::path& path,
                                std::span<const std::byte> bytes) {
  const Format named = format_by_suffix(path);
  const auto starts_with_any = [&](std::initializer_list<std::string_view> starts) {
    return std::any_of(starts.begin(), starts.end(),
                       [&](std::string_view start) { return chars_of(bytes).starts_with(start); });
  };
  if (looks_like_safetensors(bytes)) return Format::Safetensors;
  // The reader knows what a statekit file starts with when it is damaged.
  if (starts_with_any({"\x89SK", "\xEF\xBF\xBDSK"})) return Format::State;
  if (starts_with_any({"PK\x03\x04", "PK\x05\x06"})) return format_of_zip(bytes, named);
  if (looks_like_npy(bytes)) return Format::Npy;
  if (looks_like_torch_legacy(bytes)) return Format::Torch;
  if (looks_like_mindspore(bytes)) return Format::Mindspore;
  if (looks_like_paddle_meta(bytes)) return Format::PaddleMeta;
  if (named == Format::Sharded ? looks_like_json_file(bytes) : looks_like_index(bytes)) {
    return Format::Sharded;
  }
  // Protocols 0 and 1 are told by their end, so one that was cut short is known by a usual start.
  if (looks_like_pickle(bytes) ||
      starts_with_any({"(dp", "(lp", "}q", "]q", "ccopy_reg\n", "ccollections\n", "cnumpy."})) {
    return named == Format::Pdparams ? named : Format::Pickle;
  }
  if (bytes.empty() && named == Format::PaddleMeta) return named;
  refuse_unknown_file(bytes);
}

struct Checkpoint {
  Format format;
  FileContent file;
  ProgressTracker* tracker = nullptr;
  std::shared_ptr<const InputFile> index{};  ///< Kept open while its shards are read.
  bool ends_stream = false;                  ///< What follows its content can then never be read.

  [[nodiscard]] Input message() const { return {file.bytes, file.owner, {}, tracker}; }
};

/// Opens the file once, so that its format and its content cannot be those of two saves.
inline Checkpoint open_checkpoint(const std::filesystem::path& path, const LoadOptions& options,
                                  ProgressTracker& tracker) {
  auto file = std::make_shared<InputFile>(path, tracker);
  // Other programs rewrite the other formats in place, which a mapping would not survive.
  const auto suits_mapping = [&] {
    file->fill(wire::header_size);
    return has_state_magic(file->bytes()) || looks_like_safetensors(file->bytes());
  };
  FileContent content = file->whole(options.mmap ? *options.mmap : suits_mapping(), options.limits);
  const Format format = format_by_content(path, content.bytes);
  return {format, std::move(content), &tracker, format == Format::Sharded ? file : nullptr};
}

/// One statekit message, or else all that is left. `name` may be empty.
inline Checkpoint take_checkpoint(const std::filesystem::path& name, ByteSource& source,
                                  const LoadOptions& options) {
  source.fill(wire::header_size);
  FileContent content = has_state_magic(source.bytes()) && !looks_like_safetensors(source.bytes())
                            ? take_message(source, options.limits)
                            : source.take(options.limits);
  const Format format = format_by_content(name, content.bytes);
  if (format == Format::Sharded) {
    throw DecodeError(ErrorDetails{.reason = "expected a checkpoint, found an index of shards",
                                   .hint = "load it by its path, beside which the shards are"});
  }
  return {format, std::move(content), &source.tracker(), nullptr, true};
}

inline Document read_any_shard(const std::filesystem::path& path, const LoadOptions& options);

inline Document read_checkpoint([[maybe_unused]] const std::filesystem::path& path,
                                const Checkpoint& checkpoint, const LoadOptions& options) {
  const Format format = checkpoint.format;
  const FileContent& file = checkpoint.file;
  const FormatInfo& info = info_of(format);
  const auto named = [&](Document document) {
    const Value* unread = document.metadata.find("unread_bytes");
    if (checkpoint.ends_stream && unread != nullptr && unread->kind() == Kind::Int) {
      throw DecodeError(ErrorDetails{
          .reason = concat("expected the stream to end after its ", info.name, " data, found ",
                           unread->as<std::uint64_t>(), " more bytes"),
          .hint = "only statekit's own messages can follow one another"});
    }
    document.format = info.name;
    return document;
  };
  // clang-format off
  switch (format) {
    case Format::State: return named({decode_input<Value>(checkpoint.message(), options)});
    case Format::Pickle: return named(read_pickle(file, options));
    case Format::Npy: return named(read_npy(file, options));
    case Format::Pdparams: return named(read_pdparams(file, options));
#if STATEKIT_HAS_JSON
    case Format::Safetensors: return named(read_safetensors(file, options));
    case Format::Sharded:
      return named(read_sharded(path, *checkpoint.index, file, options, &read_any_shard));
#endif
#if STATEKIT_HAS_MINIZIP
    case Format::Torch: return named(read_torch(file, options));
    case Format::Npz: return named(read_npz(file, options));
#else
    case Format::Torch: return named(read_torch_legacy(file, options));
#endif
#if STATEKIT_HAS_PROTOZERO
    case Format::PaddleMeta: return named(read_paddle_meta(file, options));
    case Format::Mindspore: return named(read_mindspore(file, options));
#endif
    default: throw DecodeError(missing_library(info.description, *info.library));
  }
  // clang-format on
}

inline Document read_any_shard(const std::filesystem::path& path, const LoadOptions& options) {
  ProgressTracker tracker(options.progress);
  const Checkpoint shard = open_checkpoint(path, options, tracker);
  if (shard.format != Format::State && shard.format != Format::Safetensors &&
      shard.format != Format::Torch) {
    throw DecodeError(concat("expected a statekit, safetensors or torch file as a shard, found ",
                             info_of(shard.format).description));
  }
  return read_checkpoint(path, shard, options);
}

[[noreturn, gnu::cold]] inline void refuse_format_name(std::string_view name) {
  std::string names;
  for (const FormatInfo& info : format_table) names += concat(names.empty() ? "" : ", ", info.name);
  throw EncodeError(concat("expected one of the formats ", names, ", found ", quote(name)));
}

inline Format format_by_name(std::string_view name) {
  for (std::size_t at = 0; at < format_table.size(); ++at) {
    if (format_table[at].name == name) return static_cast<Format>(at);
  }
  refuse_format_name(name);
}

/// If the suffix names a format that cannot be written, statekit's own takes its place as a loss.
/// Those that can only be read are refused instead, unless the name is a guess from a file object.
inline Format format_to_write_by_suffix(const std::filesystem::path& path, Losses* losses,
                                        bool is_name_inferred) {
  const Format format = format_by_suffix(path);
  std::string_view suffix;
  if (format == Format::State) {
    suffix = find_suffix(path, foreign_suffixes);
  } else if (is_name_inferred && (format == Format::Pdparams || format == Format::Mindspore)) {
    suffix = find_suffix(path, info_of(format).suffixes);
  }
  if (suffix.empty()) return format;
  if (losses != nullptr)
    losses->add("", concat("it is written in statekit's own format, not in the one that ", suffix,
                           " stands for"));
  return Format::State;
}

/// The format that the options or else the suffix name, if it can be written with these options.
inline Format format_to_write(const std::filesystem::path& path, const WriteOptions& options,
                              Losses* losses = nullptr, bool is_name_inferred = false) {
  const Format format = options.format.empty()
                            ? format_to_write_by_suffix(path, losses, is_name_inferred)
                            : format_by_name(options.format);
  const std::string_view what = info_of(format).description;
  const auto refuse = [](std::string reason, const char* hint) {
    throw EncodeError(ErrorDetails{.reason = std::move(reason), .hint = hint});
  };
  if (format == Format::Mindspore && options.format.empty()) {
    refuse("cannot write a MindSpore checkpoint, and .ckpt may mean that or one of Lightning's",
           "use a suffix such as .sk, .safetensors or .pt; or for Lightning, which reads torch's "
           "format, pass {.format = \"torch\"}");
  }
  if (format == Format::Pdparams || format == Format::Mindspore) {
    refuse(concat("cannot write ", what), "use a suffix such as .sk, .safetensors or .pt");
  }
  if (format != Format::Safetensors && format != Format::Sharded && !options.metadata.empty()) {
    refuse(concat(what, " has no place for metadata"), "use .safetensors, or put it in the state");
  }
  if (format != Format::Safetensors && format != Format::Sharded && options.max_shard_size) {
    refuse(concat(what, " has no shards"), "use a name that ends in .safetensors.index.json");
  }
  return format;
}

/// Null for a format that cannot be written here, which its writer then says.
inline AuditFormat audit_of(Format format) {
  // clang-format off
  switch (format) {
    case Format::Pickle: return &audit_pickle;
    case Format::Npy: return &audit_npy;
    case Format::Safetensors: case Format::Sharded: return &audit_flat;
#if STATEKIT_HAS_MINIZIP
    case Format::Torch: return &audit_torch;
    case Format::Npz: return &audit_npz;
#endif
#if STATEKIT_HAS_PROTOZERO
    case Format::PaddleMeta: return &audit_paddle_meta;
#endif
    default: return nullptr;
  }
  // clang-format on
}

/// Any format but `State`, which is written without a Value in between.
inline void write_checkpoint(Output& output, Format format, const Value& state,
                             const WriteOptions& options) {
  const auto save = [&](auto write) { write_and_commit(write, output, state, options.durable); };
  const FormatInfo& info = info_of(format);
  // clang-format off
  switch (format) {
    case Format::Pickle: return save(&write_pickle);
    case Format::Npy: return save(&write_npy);
#if STATEKIT_HAS_JSON
    case Format::Safetensors:
      return save([&](Output& to, const Value& all) { write_one_safetensors(to, all, options); });
    case Format::Sharded:
      refuse_to_write("", "shards cannot go to a stream", "save to a path");
#endif
#if STATEKIT_HAS_MINIZIP
    case Format::Torch: return save(&write_torch);
    case Format::Npz: return save(&write_npz);
#endif
#if STATEKIT_HAS_PROTOZERO
    case Format::PaddleMeta: return save(&write_paddle_meta);
#endif
    default: throw EncodeError(missing_library(info.description, *info.library));
  }
  // clang-format on
}

inline void write_checkpoint(const std::filesystem::path& path, Format format, const Value& state,
                             const WriteOptions& options) {
#if STATEKIT_HAS_JSON
  if (format == Format::Sharded) return ShardedWriter(path, state, options).write();
#endif
  AtomicFile file(path, options.progress, options.durable);
  write_checkpoint(file, format, state, options);
}

}  // namespace statekit::formats::detail
