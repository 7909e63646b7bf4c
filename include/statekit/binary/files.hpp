// files.hpp: state to a file or a stream, and back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

#include "statekit/binary/encoding.hpp"
#include "statekit/core/os/file.hpp"
#include "statekit/core/os/stream.hpp"

namespace statekit {
namespace detail {

/// Commits a message that `writer` has finished, and whose structure is in `buffer`.
inline void commit_message(Output&& output, const Writer& writer, const Bytes& buffer,
                           std::uint64_t length, bool durable) {
  output.reserve(length);
  output.write(buffer);
  writer.stream_storages([&](std::span<const std::byte> chunk) { output.write(chunk); });
  output.commit(durable);
}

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
inline FileContent take_message(ByteSource& source, const Limits& limits) {
  source.fill(wire::header_size);
  const std::span<const std::byte> header = source.bytes();
  if (header.size() < wire::header_size || !has_state_magic(header) ||
      !wire::is_known_version(header[wire::version_at])) {
    refuse_header(header);
  }
  return source.take(limits, load_raw<std::uint64_t>(&header[wire::total_length_at - 2]) >> 16U);
}

template <class T>
T load_message(const FileContent& content, const LoadOptions& options, ProgressTracker& tracker) {
  T state = decode_input<T>({content.bytes, content.owner, {}, &tracker}, options);
  tracker.finish(content.bytes.size());
  return state;
}

}  // namespace detail

/// Replaces the file at once or not at all. Tensor data goes to the file block by block, so a
/// tensor that a thread changes meanwhile is stored as a mixture.
template <class T>
void save(const std::filesystem::path& path, const T& state, const SaveOptions& options = {}) {
  detail::naming_file(path.string(), [&] {
    detail::save_message(state, options, [&] {
      return detail::AtomicFile(path, options.progress, options.durable);
    });
  });
}

/// Appends one message to a `std::ostream`, and flushes it. If the state cannot be stored, nothing
/// is written; any other failure can leave a part of the message. To save over a file that is
/// loaded, pass its path: opening a stream on it empties it under the tensors that map it.
template <class T, detail::OutputStream Stream>
void save(Stream&& stream, const T& state, const SaveOptions& options = {}) {
  detail::save_message(state, options,
                       [&] { return detail::StreamOutput(stream, options.progress); });
}

/// Tensors view a private mapping of the file: writing to them does not change it.
template <class T = Value>
T load(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::naming_file(path.string(), [&] {
    detail::ProgressTracker tracker(options.progress);
    const detail::FileContent content =
        detail::InputFile(path, tracker).whole(options.mmap.value_or(true), options.limits);
    return detail::load_message<T>(content, options, tracker);
  });
}

/// Reads the next message of a `std::istream`, and no byte after it. The stream need not seek.
template <class T = Value, detail::InputStream Stream>
T load(Stream&& stream, const LoadOptions& options = {}) {
  detail::ProgressTracker tracker(options.progress);
  detail::StreamSource source(stream, tracker);
  return detail::load_message<T>(detail::take_message(source, options.limits), options, tracker);
}

}  // namespace statekit
