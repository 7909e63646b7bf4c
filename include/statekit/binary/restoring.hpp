// restoring.hpp: loading into an object that exists, such as one with a mutex or a kernel's buffer.
//
//   Engine engine(config);
//   statekit::load_into("run.sk", engine);
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

#include "statekit/binary/files.hpp"
#include "statekit/binary/messages/into_object.hpp"

namespace statekit {

/// Gives `object` the stored state, and leaves its skipped members as they are. The same holds for
/// each object inside it whose place the data also has: behind a pointer of the stored type, or in
/// a container of the stored size or keys. A tensor of the stored shape and dtype is filled where
/// it is. Anything else is replaced.
///
/// If the data is damaged or does not fit, or a setter or a `validate` hook refuses it, `object`
/// keeps its state. If that state could not itself be saved, a setter's or a hook's refusal is not
/// undone, and the error says so.
template <class T>
void decode_into(std::span<const std::byte> bytes, T& object, const LoadOptions& options = {}) {
  detail::restore_message({bytes}, object, options);
}

template <class T>
void decode_into(std::string_view bytes, T& object, const LoadOptions& options = {}) {
  decode_into(detail::bytes_of(bytes), object, options);
}

/// As `decode_into`, from a file.
template <class T>
void load_into(const std::filesystem::path& path, T& object, const LoadOptions& options = {}) {
  detail::naming_file(path.string(), [&] {
    detail::ProgressTracker tracker(options.progress);
    const detail::FileContent content =
        detail::InputFile(path, tracker).whole(options.mmap.value_or(true), options.limits);
    detail::restore_message({content.bytes, content.owner, {}, &tracker}, object, options);
  });
}

/// As `decode_into`, from the next message of a `std::istream`.
template <class T, detail::InputStream Stream>
void load_into(Stream&& stream, T& object, const LoadOptions& options = {}) {
  detail::ProgressTracker tracker(options.progress);
  detail::StreamSource source(stream, tracker);
  const detail::FileContent content = detail::take_message(source, options.limits);
  detail::restore_message({content.bytes, content.owner, {}, &tracker}, object, options);
}

}  // namespace statekit
