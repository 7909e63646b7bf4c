// torch_legacy.ipp: reads torch's files of before version 1.6.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "statekit/core/base/foreign_file.hpp"
#include "statekit/formats/dialects/reader.hpp"
#include "statekit/formats/torch_legacy.hpp"

namespace statekit::formats::detail {

/// The layout before that, a tar archive that starts with the member sys_info.
inline bool looks_like_torch_tar(std::span<const std::byte> bytes) {
  constexpr std::size_t block_size = 512;
  constexpr std::size_t magic_offset = 257;
  const std::string_view head = chars_of(bytes);
  return head.size() >= block_size && head.substr(magic_offset).starts_with("ustar") &&
         head.substr(0, 4 * block_size).find(std::string_view("sys_info\0", 9)) % block_size == 0;
}

STATEKIT_FUNC bool looks_like_torch_legacy(std::span<const std::byte> bytes) {
  return torch::has_legacy_magic(bytes) || looks_like_torch_tar(bytes);
}

STATEKIT_FUNC Document read_torch_legacy(const FileContent& file, const LoadOptions& options) {
  if (looks_like_torch_tar(file.bytes)) {
    refuse("expected a torch checkpoint, found torch's earliest format, a tar archive",
           "load it with torch, and save it again");
  }
  if (!torch::has_legacy_magic(file.bytes)) refuse_foreign_file("a torch checkpoint", file.bytes);
  ParseContext context(options.limits, file.bytes.size());
  torch::LegacyFile legacy(file, context.budget);
  Document document = dialects::read_graph(legacy.object(), context, {.storages = &legacy});
  note_unread(document, file.bytes.subspan(legacy.end()));
  return document;
}

}  // namespace statekit::formats::detail
