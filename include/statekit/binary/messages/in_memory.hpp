// in_memory.hpp: a whole message in a buffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "statekit/binary/read/reader.hpp"
#include "statekit/binary/write/short_message.hpp"
#include "statekit/binary/write/writer.hpp"
#include "statekit/reflect/options.hpp"
#include "statekit/value/value.hpp"

namespace statekit::detail {

/// Completes the message in `buffer`, which the writer was made with.
void finish_in_memory(Writer& writer, Bytes& buffer);

template <class T>
[[gnu::noinline]] void encode_with_writer(Bytes& buffer, const T& state,
                                          const SaveOptions& options) {
  Losses losses(options.strict, options.on_loss);
  WalkContext context(Activity::Encoding, options.limits.max_depth, &losses);
  Writer writer(context, buffer);
  detail::emit(writer, detail::as_state(state));
  finish_in_memory(writer, buffer);
}

/// Whether `options.dtype` is set and the message has quantized records. It must then be read as a
/// Value, since a reader that casts each tensor as it comes would round their scales.
bool needs_dequantizing(const Input& input, const LoadOptions& options);

template <class T>
T decode_with_reader(const Input& input, const LoadOptions& options) {
  if constexpr (std::is_same_v<T, Value>) {
    if (needs_dequantizing(input, options)) {
      LoadOptions as_stored = options;
      as_stored.dtype = std::nullopt;
      return with_wanted_dtype(decode_with_reader<T>(input, as_stored), options,
                               input.bytes.size());
    }
  }
  // Where no user's code could see damaged data, a long message is checksummed as it is copied.
  const bool defers_checksum =
      ReadFast<T> && !fast_path_of<T>.calls_user && input.bytes.size() > 2 * cached_size;
  try {
    Reader reader(input, options, defers_checksum);
    return reader.read_body([&] { return make_whole<T>(reader); });
  } catch (...) {
    if (defers_checksum) require_intact(input.bytes);
    throw;
  }
}

/// Spares the message of a `FlatRecord` the setting up of a `Reader`. False leaves it to one.
template <class T>
bool read_short_message(std::span<const std::byte> bytes, T& out, const Limits& limits) {
  if (bytes.size() > cached_size) return false;
  const Frame frame = open_frame(bytes);
  const std::uint64_t budget = Budget(limits, bytes.size()).left();
  if (frame.structure_length != bytes.size() || budget < bytes.size() ||
      !StoredSymbols::are_few(frame)) {
    return false;
  }
  StoredSymbols symbols(frame, nullptr);
  WalkContext context(Activity::Decoding, limits.max_depth);
  FastReader fast(frame.body_end, symbols, context, budget - bytes.size());
  return symbols.table_end() == frame.tables_end &&
         fast.read_record(frame.begin + wire::header_size, out, 0) == frame.body_end;
}

template <class T>
T decode_input(const Input& input, const LoadOptions& options) {
  if constexpr (FlatRecord<T> && ReadFast<T> && is_default_constructible<T> &&
                std::is_move_assignable_v<T> && Movable<T>) {
    T made = T();
    if (!detail::read_short_message(input.bytes, made, options.limits)) [[unlikely]]
      made = decode_with_reader<T>(input, options);
    return made;
  } else {
    return decode_with_reader<T>(input, options);
  }
}

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/messages/in_memory.ipp"
#endif
