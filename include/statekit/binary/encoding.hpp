// encoding.hpp: state to bytes and back.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "statekit/binary/messages/in_memory.hpp"
#include "statekit/reflect/options.hpp"
#include "statekit/value/value.hpp"

namespace statekit {

/// Replaces the content of `buffer` with the encoding of `state`, reusing its memory. On an
/// `EncodeError` the buffer is left empty.
template <class T>
void encode_into(Bytes& buffer, const T& state, const SaveOptions& options = {}) {
  try {
    if constexpr (detail::FlatRecord<T>) {
      if (detail::ShortMessage::write(buffer, state, options.limits.max_depth)) return;
    }
    detail::encode_with_writer(buffer, state, options);
  } catch (...) {
    buffer.clear();
    throw;
  }
}

/// The bytes that `save` would write. State that cannot be stored is an `EncodeError`.
template <class T>
Bytes encode(const T& state, const SaveOptions& options = {}) {
  Bytes buffer;
  encode_into(buffer, state, options);
  return buffer;
}

/// Reads a `T` from what `encode` gave. The result shares nothing with `bytes`. Every fault of the
/// input is a `DecodeError`; data that does not fit `T` is a `ConversionError` as well.
template <class T = Value>
T decode(std::span<const std::byte> bytes, const LoadOptions& options = {}) {
  return detail::decode_input<T>({bytes}, options);
}

template <class T = Value>
T decode(std::span<const unsigned char> bytes, const LoadOptions& options = {}) {
  return decode<T>(std::as_bytes(bytes), options);
}

template <class T = Value>
T decode(std::string_view bytes, const LoadOptions& options = {}) {
  return decode<T>(detail::bytes_of(bytes), options);
}

}  // namespace statekit
