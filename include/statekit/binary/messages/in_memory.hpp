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

template <class T>
T decode_input(const Input& input, const LoadOptions& options) {
  Reader reader(input, options);
  return reader.read_body([&] { return make_whole<T>(reader); });
}

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/messages/in_memory.ipp"
#endif
