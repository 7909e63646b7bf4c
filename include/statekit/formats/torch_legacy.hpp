// torch_legacy.hpp: what torch.save wrote before version 1.6. It needs no library.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

#include "statekit/core/base/foreign_file.hpp"
#include "statekit/formats/dialects/reader.hpp"
#include "statekit/formats/document.hpp"

namespace statekit::formats {
namespace detail {

/// The layout before that, a tar archive that starts with the member sys_info.
inline bool looks_like_torch_tar(std::span<const std::byte> bytes) {
  constexpr std::size_t block_size = 512;
  constexpr std::size_t magic_offset = 257;
  const std::string_view head = chars_of(bytes);
  return head.size() >= block_size && head.substr(magic_offset).starts_with("ustar") &&
         head.substr(0, 4 * block_size).find(std::string_view("sys_info\0", 9)) % block_size == 0;
}

inline bool looks_like_torch_legacy(std::span<const std::byte> bytes) {
  return pickle::has_legacy_magic(bytes) || looks_like_torch_tar(bytes);
}

inline Document read_torch_legacy(const FileContent& file, const LoadOptions& options) {
  if (looks_like_torch_tar(file.bytes)) {
    pickle::refuse("expected a torch checkpoint, found torch's earliest format, a tar archive",
                   "load it with torch, and save it again");
  }
  if (!pickle::has_legacy_magic(file.bytes)) refuse_foreign_file("a torch checkpoint", file.bytes);
  pickle::ParseContext context(options.limits, file.bytes.size());
  pickle::LegacyFile legacy(file, context.budget);
  Document document = pickle::read_graph(legacy.object(), context, {.storages = &legacy});
  pickle::note_unread(document, file.bytes.subspan(legacy.end()));
  return document;
}

}  // namespace detail

/// `load_torch` for a program without zlib. It does not read torch's zip archives.
template <class T = Value>
T load_torch_legacy(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::load_with<T>(&detail::read_torch_legacy, path, options);
}

}  // namespace statekit::formats
