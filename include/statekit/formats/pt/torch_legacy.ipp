// torch_legacy.ipp: reads torch's files of before version 1.6.
#pragma once

#include <cstddef>
#include <span>

#include "statekit/core/base/foreign_file.hpp"
#include "statekit/formats/dialects/reader.hpp"
#include "statekit/formats/torch/tar_layout.hpp"
#include "statekit/formats/torch_legacy.hpp"

namespace statekit::formats::detail {

STATEKIT_FUNC bool looks_like_torch_legacy(std::span<const std::byte> bytes) {
  return torch::has_legacy_magic(bytes) || torch::has_tar_layout(bytes);
}

STATEKIT_FUNC Document read_torch_legacy(const FileContent& file, const LoadOptions& options) {
  if (!looks_like_torch_legacy(file.bytes)) refuse_foreign_file("a torch checkpoint", file.bytes);
  ParseContext context(options.limits, file.bytes.size());
  if (!torch::has_legacy_magic(file.bytes)) {
    torch::TarFile tar(file, context);
    const auto find = [&](pickle::Resolver& /*resolver*/, pickle::Slot slot) {
      return tar.find(slot);
    };
    return dialects::read_graph(tar.object(), context, {.interpret = find});
  }
  torch::LegacyFile legacy(file, context.budget);
  Document document = dialects::read_graph(legacy.object(), context, {.storages = &legacy});
  note_unread(document, file.bytes.subspan(legacy.end()));
  return document;
}

}  // namespace statekit::formats::detail
