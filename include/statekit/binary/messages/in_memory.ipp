// in_memory.ipp: the compiled part of in_memory.hpp.
#pragma once

#include "statekit/binary/messages/in_memory.hpp"

namespace statekit::detail {

STATEKIT_FUNC bool needs_dequantizing(const Input& input, const LoadOptions& options) {
  if (!options.dtype) return false;
  const LoadOptions unverified{.verify_tensors = false, .limits = options.limits};
  const Input unwatched{input.bytes, input.owner, input.attachments};
  return Reader(unwatched, unverified).has_type(&is_quantized_type);
}

STATEKIT_FUNC void finish_in_memory(Writer& writer, Bytes& buffer) {
  const std::uint64_t length = writer.finish();
  if (!writer.has_storages()) return;
  buffer.reserve(length);
  writer.stream_storages([&](std::span<const std::byte> chunk) { buffer.append(chunk); });
}

}  // namespace statekit::detail
