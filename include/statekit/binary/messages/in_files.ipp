// in_files.ipp: the compiled part of in_files.hpp.
#pragma once

#include "statekit/binary/messages/in_files.hpp"

namespace statekit::detail {

STATEKIT_FUNC void commit_message(Output&& output, const Writer& writer, const Bytes& buffer,
                                  std::uint64_t length, bool durable) {
  output.reserve(length);
  output.write(buffer);
  writer.stream_storages([&](std::span<const std::byte> chunk) { output.write(chunk); });
  output.commit(durable);
}

STATEKIT_FUNC FileContent take_message(ByteSource& source, const Limits& limits) {
  source.fill(wire::header_size);
  const std::span<const std::byte> header = source.bytes();
  if (header.size() < wire::header_size || !has_state_magic(header) ||
      !wire::is_known_version(header[wire::version_at])) {
    refuse_header(header);
  }
  return source.take(limits, load_raw<std::uint64_t>(&header[wire::total_length_at - 2]) >> 16U);
}

}  // namespace statekit::detail
