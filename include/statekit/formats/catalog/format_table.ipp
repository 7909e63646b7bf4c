// format_table.ipp: every format. To add one, give it a folder and a row here.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "statekit/formats/catalog/catalog.hpp"
#include "statekit/formats/catalog/containers.ipp"
#include "statekit/formats/common/signatures.hpp"
#include "statekit/formats/distributed/own_reader.hpp"
#include "statekit/formats/gguf.hpp"
#include "statekit/formats/gguf/signature.hpp"
#include "statekit/formats/json/tokens.hpp"
#include "statekit/formats/npy.hpp"
#include "statekit/formats/onnx/signature.hpp"
#include "statekit/formats/pickle.hpp"
#include "statekit/formats/zip/directory.hpp"
#if STATEKIT_HAS_JSON
#include "statekit/formats/json.hpp"
#include "statekit/formats/sharded.hpp"
#endif
#if STATEKIT_HAS_MINIZIP
#include "statekit/formats/npz.hpp"
#include "statekit/formats/pt/archive.hpp"
#include "statekit/formats/torch.hpp"
#include "statekit/formats/zip/kind.hpp"
#endif
#if STATEKIT_HAS_PROTOZERO
#include "statekit/formats/mindspore.hpp"
#include "statekit/formats/onnx.hpp"
#include "statekit/formats/paddle_meta.hpp"
#endif

namespace statekit::formats::detail {

using FileBytes = std::span<const std::byte>;

template <bool (*LooksLike)(FileBytes)>
bool by_content(FileBytes bytes, bool /*has_suffix*/) {
  return LooksLike(bytes);
}

template <ReadFormat Read>
Document from_content(const OpenedFile& checkpoint, const LoadOptions& options) {
  return Read(checkpoint.file, options);
}

template <WriteFormat Write>
void without_options(Output& output, const Value& state, const WriteOptions& /*options*/) {
  Write(output, state);
}

template <Reading When>
Document read_any_shard(const std::filesystem::path& path, const LoadOptions& options) {
  ProgressTracker tracker(options.progress);
  const OpenedFile shard = open_checkpoint(path, options, tracker, When);
  if (!shard.format->may_be_shard) {
    throw DecodeError(concat("expected a statekit, safetensors or torch file as a shard, found ",
                             shard.format->description));
  }
  return read_checkpoint(shard, options);
}

/// The reader knows what a statekit file starts with when it is damaged.
inline bool looks_like_message(FileBytes bytes) {
  return !looks_like_safetensors(bytes) &&
         (chars_of(bytes).starts_with("\x89SK") || chars_of(bytes).starts_with("\xEF\xBF\xBDSK"));
}

/// Empty if the archive is cut short.
inline std::string_view name_of_first_zip_member(std::span<const std::byte> bytes) {
  constexpr std::size_t name_length_at = 26;
  constexpr std::size_t name_at = 30;
  if (bytes.size() < name_at) return {};
  return chars_of(bytes).substr(name_at, load_raw<std::uint16_t>(&bytes[name_length_at]));
}

inline bool looks_like_torch(FileBytes bytes) {
  if (!zip::has_signature(bytes)) return looks_like_torch_legacy(bytes);
#if STATEKIT_HAS_MINIZIP
  // torch writes its pickle first and its version near the end, which spares a walk of the
  // directory.
  const auto folder = zip::torch_folder({{.name = name_of_first_zip_member(bytes)}});
  const std::string_view end = chars_of(bytes.last(std::min<std::size_t>(bytes.size(), 1024)));
  return (folder && end.find(concat(*folder, "versionPK")) != std::string_view::npos) ||
         pt::is_torch_archive(zip::list_members(bytes));
#else
  throw DecodeError(missing_library("a zip archive, as torch and npz files are,", zip_library));
#endif
}

/// NumPy reads arrays of any name.
inline bool recognise_npz(FileBytes bytes, [[maybe_unused]] bool has_suffix) {
  if (!zip::has_signature(bytes)) return false;
#if STATEKIT_HAS_MINIZIP
  if (zip::kind_of(zip::list_members(bytes)) != ZipKind::Npz) return has_suffix;
#endif
  return true;
}

/// Protocols 0 and 1 are told by their end, so one that was cut short is known by a usual start.
inline bool looks_like_any_pickle(FileBytes bytes) {
  for (const char* start : {"(dp", "(lp", "}q", "]q", "ccopy_reg\n", "ccollections\n", "cnumpy."}) {
    if (chars_of(bytes).starts_with(start)) return true;
  }
  return looks_like_pickle(bytes);
}

inline constexpr std::array format_table{
    Format{.name = "statekit",
           .description = "a statekit file",
           .suffixes = {".sk"},
           .recognises = &by_content<looks_like_message>,
           .read =
               [](const OpenedFile& checkpoint, const LoadOptions& options) {
                 return Document{decode_input<Value>(checkpoint.message(), options)};
               },
           .checks = "checksums match",
           .is_mapped = true,
           .may_be_shard = true},
    Format{.name = "safetensors",
           .description = "a safetensors file",
           .suffixes = {".safetensors"},
           .recognises = &by_content<looks_like_safetensors>,
           .library = &json_library,
#if STATEKIT_HAS_JSON
           .read = &from_content<read_safetensors>,
           .write = &write_one_safetensors,
           .audit = &audit_flat,
#endif
           .is_mapped = true,
           .may_be_shard = true,
           .takes_metadata = true,
           .needs_named_tensors = true},
    Format{.name = "npy",
           .description = "an npy file",
           .suffixes = {".npy"},
           .recognises = &by_content<looks_like_npy>,
           .read = &from_content<read_npy>,
           .write = &without_options<write_npy>,
           .audit = &audit_npy},
    Format{.name = "gguf",
           .description = "a GGUF file",
           .suffixes = {".gguf"},
           .recognises = &by_content<looks_like_gguf>,
           .read =
               [](const OpenedFile& opened, const LoadOptions& options) {
                 return read_gguf(opened.file, opened.path, options);
               },
           .is_read_only = true,
           .is_mapped = true,
           .shares_suffix = true},
    Format{.name = "torch",
           .description = "a torch archive",
           .suffixes = {".pt", ".pth", ".bin", ".pth.tar", ".pt.tar"},
           .recognises = &by_content<looks_like_torch>,
           .library = &zip_library,
#if STATEKIT_HAS_MINIZIP
           .read = &from_content<read_torch>,
           .write = &without_options<write_torch>,
           .audit = &audit_torch,
#else
           .read = &from_content<read_torch_legacy>,
#endif
           .checks = "any checksums match",
           .is_scattered = true,
           .may_be_shard = true,
           .is_pickled = true},
    Format{.name = "npz",
           .description = "an npz file",
           .suffixes = {".npz"},
           .recognises = &recognise_npz,
           .library = &zip_library,
#if STATEKIT_HAS_MINIZIP
           .read = &from_content<read_npz>,
           .write = &without_options<write_npz>,
           .audit = &audit_npz,
#endif
           .checks = "checksums match",
           .is_scattered = true,
           .needs_named_tensors = true},
    pt2_format,
    zip_format,
    compressed_format,
    Format{.name = "distributed-statekit",
           .description = "a distributed checkpoint",
           .suffixes = {},
           .recognises = nullptr,
           .folder_entry = distributed::own_index_name,
           .read =
               [](const OpenedFile& opened, const LoadOptions& options) {
                 return distributed::read_own(opened.file, opened.path, options);
               },
           .checks = "checksums match",
           .is_read_only = true},
    distributed_format("distributed", ".metadata"),
    distributed_format("distributed-ranks", "__0.metadata"),
    Format{.name = "mindspore",
           .description = "a MindSpore checkpoint",
           .suffixes = {".ckpt"},
           .recognises = &by_content<looks_like_mindspore>,
           .library = &protobuf_library,
#if STATEKIT_HAS_PROTOZERO
           .read = &from_content<read_mindspore>,
#endif
           .checks = "any checksum matches",
           .is_read_only = true},
    Format{
        .name = "paddle-meta",
        .description = "a Paddle property file",
        .suffixes = {".meta"},
        .recognises =
            [](FileBytes bytes, bool has_suffix) {
              return bytes.empty() ? has_suffix : looks_like_paddle_meta(bytes);
            },
        .library = &protobuf_library,
#if STATEKIT_HAS_PROTOZERO
        .read = &from_content<read_paddle_meta>,
        .write = &without_options<write_paddle_meta>,
        .audit = &audit_paddle_meta,
#endif
    },
    Format{.name = "sharded",
           .description = "an index of shards",
           .suffixes = {".index.json"},
           .recognises =
               [](FileBytes bytes, bool has_suffix) {
                 return has_suffix ? looks_like_json_file(bytes) : json::lists_shards(bytes);
               },
           .library = &json_library,
#if STATEKIT_HAS_JSON
           .read =
               [](const OpenedFile& index, const LoadOptions& options) {
                 return read_sharded(index.path, index.index, index.file, options,
                                     index.reading == Reading::Now
                                         ? &read_any_shard<Reading::Now>
                                         : &read_any_shard<Reading::Later>);
               },
           .write_files = &write_sharded,
           .audit = &audit_flat,
#endif
           .checks = "any checksums match",
           .takes_metadata = true,
           .needs_named_tensors = true},
    Format{.name = "pdparams",
           .description = "Paddle's parameter files",
           .suffixes = {".pdparams", ".pdopt"},
           .recognises = [](FileBytes bytes,
                            bool has_suffix) { return has_suffix && looks_like_any_pickle(bytes); },
           .read = &from_content<read_pdparams>,
           .is_read_only = true,
           .is_pickled = true},
    Format{.name = "pickle",
           .description = "a pickle",
           .suffixes = {".pkl", ".pickle"},
           .recognises = &by_content<looks_like_any_pickle>,
           .read =
               [](const OpenedFile& opened, const LoadOptions& options) {
                 return read_pickle_at(opened.file, opened.path, options);
               },
           .write = &without_options<write_pickle>,
           .audit = &audit_pickle,
           .is_pickled = true},
    Format{.name = "onnx",
           .description = "an ONNX model",
           .suffixes = {".onnx"},
           .recognises = &looks_like_onnx,
           .library = &protobuf_library,
#if STATEKIT_HAS_PROTOZERO
           .read =
               [](const OpenedFile& opened, const LoadOptions& options) {
                 return read_onnx(opened.file, opened.path, options);
               },
#endif
           .is_read_only = true,
           .is_scattered = true,
           .shares_suffix = true},
    Format{.name = "json",
           .description = "a JSON file",
           .suffixes = {".json"},
           .recognises =
               [](FileBytes bytes, bool has_suffix) {
                 return has_suffix ? json::may_start_text(bytes) : json::starts_container(bytes);
               },
           .library = &json_library,
#if STATEKIT_HAS_JSON
           .read = &from_content<read_json>,
           .write = &write_json,
           .audit = &audit_json,
#endif
           .is_text = true,
           .shares_suffix = true,
           .keys = Keys::Whole},
};

}  // namespace statekit::formats::detail
