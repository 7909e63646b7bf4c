// files.hpp: state to a file and back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <utility>

#include "statekit/binary/encoding.hpp"
#include "statekit/core/file.hpp"

namespace statekit {
namespace detail {

/// Completes the message whose structure is in `buffer`, and replaces the file with it.
inline void finish_in_file(Writer& writer, const Bytes& buffer, const std::filesystem::path& path,
                           bool durable) {
  const std::uint64_t length = writer.finish();
  AtomicFile file(path);
  file.reserve(length);
  file.write(buffer);
  writer.stream_storages([&](std::span<const std::byte> chunk) { file.write(chunk); });
  file.commit(durable);
}

inline Input open_input(const std::filesystem::path& path, const LoadOptions& options) {
  FileContent content = read_file(path, options.mmap.value_or(true));
  return {content.bytes, std::move(content.owner)};
}

}  // namespace detail

/// Replaces the file at once or not at all. Tensor data goes to the file without a copy, so no
/// thread may change it meanwhile.
template <class T>
void save(const std::filesystem::path& path, const T& state, const SaveOptions& options = {}) {
  detail::naming_file(path.string(), [&] {
    Bytes buffer;
    detail::Trail trail(detail::Activity::Encoding, options.limits.max_depth);
    detail::Writer writer(trail, buffer);
    detail::emit(writer, detail::as_state(state));
    detail::finish_in_file(writer, buffer, path, options.durable);
  });
}

/// Tensors view a private mapping of the file: writing to them does not change it.
template <class T = Value>
T load(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::naming_file(path.string(), [&] {
    return detail::decode_input<T>(detail::open_input(path, options), options);
  });
}

}  // namespace statekit
