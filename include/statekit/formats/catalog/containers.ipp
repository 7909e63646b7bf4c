// containers.ipp: the table's rows for what is made of other files: archives, wrappers and folders.
//
// They have no suffixes, as a save under such a name is one in statekit's own format.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "statekit/formats/catalog/catalog.hpp"
#include "statekit/formats/compressed/signatures.hpp"
#include "statekit/formats/zip/directory.hpp"
#if STATEKIT_HAS_MINIZIP
#include "statekit/formats/bundle/reader.hpp"
#include "statekit/formats/compressed/unwrap.hpp"
#include "statekit/formats/distributed/reader.hpp"
#include "statekit/formats/pt2/recognise.hpp"
#endif
#if STATEKIT_HAS_MINIZIP && STATEKIT_HAS_JSON
#include "statekit/formats/pt2/reader.hpp"
#endif

namespace statekit::formats::detail {

#if STATEKIT_HAS_MINIZIP
inline bundle::Role role_of_member(std::string_view name, std::span<const std::byte> bytes) {
  try {
    const std::filesystem::path path(name);
    const Format& format = format_by_content(path, bytes);
    if (format.is_text || format.name == "sharded") return bundle::Role::Text;
    return format_by_suffix(path) != nullptr || bundle::is_unmistakable(bytes)
               ? bundle::Role::Checkpoint
               : bundle::Role::Guess;
  } catch (const DecodeError&) {
    // An archive that was cut short before it was packed is still meant as a checkpoint.
    return zip::has_signature(bytes) ? bundle::Role::Checkpoint : bundle::Role::Other;
  }
}

inline Document read_bundle(const OpenedFile& archive, const LoadOptions& options) {
  if (archive.is_member)
    refuse("expected a checkpoint, found an archive in an archive", "unpack it first");
  return bundle::read(archive.file, options, {&role_of_member, &read_member});
}
#endif

inline constexpr Format pt2_format{
    .name = "pt2",
    .description = "a .pt2 archive",
    .suffixes = {},
    .recognises =
        []([[maybe_unused]] std::span<const std::byte> bytes, bool /*has_suffix*/) {
#if STATEKIT_HAS_MINIZIP
          if (zip::has_signature(bytes))
            return pt2::find_folder(zip::list_members(bytes)).has_value();
#endif
          return false;
        },
    .library = &json_library,
#if STATEKIT_HAS_MINIZIP && STATEKIT_HAS_JSON
    .read = [](const OpenedFile& opened,
               const LoadOptions& options) { return pt2::read(opened.file, options); },
#endif
    .checks = "any checksums match",
    .is_read_only = true,
    .is_scattered = true};

/// It takes every archive that is of no other format.
inline constexpr Format zip_format{
    .name = "zip",
    .description = "a zip archive of checkpoints",
    .suffixes = {},
    .recognises = [](std::span<const std::byte> bytes,
                     bool /*has_suffix*/) { return zip::has_signature(bytes); },
    .library = &zip_library,
#if STATEKIT_HAS_MINIZIP
    .read = &read_bundle,
#endif
    .checks = "checksums match",
    .is_read_only = true,
    .is_scattered = true};

inline constexpr Format compressed_format{
    .name = "gzip",
    .description = "gzip or zlib data",
    .suffixes = {},
    .recognises =
        [](std::span<const std::byte> bytes, bool /*has_suffix*/) {
          const std::string_view head = chars_of(bytes);
          return compressed::is_gzip(head) || compressed::is_zlib(head) ||
                 compressed::is_old_joblib(head);
        },
    .library = &zip_library,
#if STATEKIT_HAS_MINIZIP
    .unwrap = &compressed::unwrap,
#endif
    .is_read_only = true};

constexpr Format distributed_format(std::string_view name, std::string_view metadata_file) {
  return {.name = name,
          .description = "a distributed checkpoint",
          .suffixes = {},
          .recognises = nullptr,
          .folder_entry = metadata_file,
          .library = &zip_library,
#if STATEKIT_HAS_MINIZIP
          .read =
              [](const OpenedFile& opened, const LoadOptions& options) {
                return distributed::read(opened.file, opened.path, options);
              },
#endif
          .checks = "any checksums match",
          .is_read_only = true};
}

}  // namespace statekit::formats::detail
