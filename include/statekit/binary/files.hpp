// files.hpp: state to a file or a stream, and back.
#pragma once

#include <filesystem>

#include "statekit/binary/encoding.hpp"
#include "statekit/binary/messages/in_files.hpp"

namespace statekit {

/// Writes `state` in statekit's own format. Replaces the file at once or not at all. Tensor data
/// goes to the file block by block, so a tensor that a thread changes meanwhile is stored as a
/// mixture.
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

/// Reads a `T` from a statekit file; `formats::load` takes the other formats too. Tensors view a
/// private mapping of the file: writing to them does not change it.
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
