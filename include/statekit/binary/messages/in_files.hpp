// in_files.hpp: a whole message in a file or a stream.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "statekit/binary/messages/in_memory.hpp"
#include "statekit/core/os/file.hpp"
#include "statekit/core/os/stream.hpp"

namespace statekit::detail {

/// Commits a message that `writer` has finished, and whose structure is in `buffer`.
void commit_message(Output&& output, const Writer& writer, const Bytes& buffer,
                    std::uint64_t length, bool durable);

/// `open` gives the output, and is called only once the state is known to be storable.
template <class T, class Open>
void save_message(const T& state, const SaveOptions& options, Losses& losses, Open open) {
  Bytes buffer;
  WalkContext context(Activity::Encoding, options.limits.max_depth, &losses);
  Writer writer(context, buffer);
  emit(writer, as_state(state));
  const std::uint64_t length = writer.finish();
  commit_message(open(), writer, buffer, length, options.durable);
}

template <class T, class Open>
void save_message(const T& state, const SaveOptions& options, Open open) {
  Losses losses(options.strict, options.on_loss);
  save_message(state, options, losses, open);
}

/// Takes one message, and leaves what follows it. Of anything else it takes enough to name it.
FileContent take_message(ByteSource& source, const Limits& limits);

template <class T>
T load_message(const FileContent& content, const LoadOptions& options, ProgressTracker& tracker) {
  return make_then(
      [&] { return decode_input<T>({content.bytes, content.owner, {}, &tracker}, options); },
      [&] { tracker.finish(content.bytes.size()); });
}

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/messages/in_files.ipp"
#endif
