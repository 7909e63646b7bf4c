// torch.ipp: reads and writes torch's archives.
#pragma once

#include "statekit/formats/pt/archive.hpp"
#include "statekit/formats/pt/writer.hpp"
#include "statekit/formats/torch.hpp"
#include "statekit/formats/torch_legacy.hpp"  // IWYU pragma: export

namespace statekit::formats::detail {

STATEKIT_FUNC Document read_torch(const FileContent& file, const LoadOptions& options) {
  if (!zip::has_signature(file.bytes)) return read_torch_legacy(file, options);
  ParseContext context(options.limits, file.bytes.size());
  return pt::read_archive(context, file, options);
}

STATEKIT_FUNC void write_torch(Output& file, const Value& state) {
  pt::TorchWriter(state).write_archive(file);
}

STATEKIT_FUNC void audit_torch(const Value& state, Losses& losses) {
  dialects::audit(state, true, &pt::TorchPlan::changes, losses);
}

}  // namespace statekit::formats::detail
