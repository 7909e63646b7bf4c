// in_memory.hpp: a whole message in a buffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "statekit/binary/read/reader.hpp"
#include "statekit/binary/write/writer.hpp"
#include "statekit/reflect/options.hpp"
#include "statekit/value/value.hpp"

namespace statekit::detail {

/// Completes the message in `buffer`, which the writer was made with.
void finish_in_memory(Writer& writer, Bytes& buffer);

/// Whether `options.dtype` is set and the message has quantized records. It must then be read as a
/// Value, since a reader that casts each tensor as it comes would round their scales.
bool needs_dequantizing(const Input& input, const LoadOptions& options);

template <class T>
T decode_input(const Input& input, const LoadOptions& options) {
  if constexpr (std::is_same_v<T, Value>) {
    if (needs_dequantizing(input, options)) {
      LoadOptions as_stored = options;
      as_stored.dtype = std::nullopt;
      return with_wanted_dtype(decode_input<T>(input, as_stored), options, input.bytes.size());
    }
  }
  // Where no hook could see damaged data, a long message is checksummed as it is copied.
  const bool defers_checksum = ReadFast<T> && input.bytes.size() > 2 * cached_size;
  try {
    Reader reader(input, options, defers_checksum);
    return reader.read_body([&] { return make_whole<T>(reader); });
  } catch (...) {
    if (defers_checksum) require_intact(input.bytes);
    throw;
  }
}

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/messages/in_memory.ipp"
#endif
