// stream.hpp: standard streams as the output of a save and the input of a load.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <string_view>
#include <system_error>
#include <type_traits>

#include "statekit/core/error.hpp"
#include "statekit/core/os/byte_source.hpp"
#include "statekit/core/os/output.hpp"

namespace statekit::detail {

// All here are templates so that only those who use streams need their headers.

template <class Stream>
concept OutputStream = std::is_base_of_v<std::ostream, std::remove_reference_t<Stream>>;

template <class Stream>
concept InputStream = std::is_base_of_v<std::istream, std::remove_reference_t<Stream>>;

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_stream_error(std::string_view action) {
  throw IoError({.reason = concat("cannot ", action, ": the stream has failed"),
                 .hint = "is it open, and did all that came before succeed?"},
                std::make_error_code(std::errc::io_error));
}

template <class Stream>
class StreamOutput final : public Output {
 public:
  StreamOutput(Stream& stream, const Progress& progress) : Output(progress), stream_(stream) {}

  /// Only its owner can sync a stream.
  void commit(bool /*durable*/) override {
    flush();
    if (stream_.flush().fail()) throw_stream_error("write");
    tracker().finish(size());
  }

 private:
  void put(std::span<const std::byte> bytes, std::uint64_t /*offset*/) override {
    stream_.write(reinterpret_cast<const char*>(bytes.data()),
                  static_cast<std::ptrdiff_t>(bytes.size()));
    if (stream_.fail()) throw_stream_error("write");
  }

  Stream& stream_;
};

/// It reads the stream's buffer, for which meeting the end is no failure.
template <class Stream>
class StreamSource final : public ByteSource {
 public:
  StreamSource(Stream& stream, ProgressTracker& tracker) : ByteSource(tracker), stream_(stream) {
    if (stream.fail()) throw_stream_error("read");
    if (stream.tie() != nullptr) stream.tie()->flush();
  }

 private:
  std::size_t read_some(std::span<std::byte> room) override {
    try {
      return static_cast<std::size_t>(stream_.rdbuf()->sgetn(
          reinterpret_cast<char*>(room.data()), static_cast<std::ptrdiff_t>(room.size())));
    } catch (const std::system_error& error) {
      throw IoError({.reason = concat("cannot read: ", error.what())}, error.code());
    }
  }

  Stream& stream_;
};

}  // namespace statekit::detail
