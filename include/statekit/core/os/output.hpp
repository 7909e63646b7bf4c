// output.hpp: where a save's bytes go, in order: a file or a stream.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "statekit/core/base/progress_tracker.hpp"
#include "statekit/core/bytes.hpp"

namespace statekit::detail {

/// Gathers small writes and reports progress. No format needs to seek, so each can go to a pipe.
class Output {
 public:
  /// Writes end with a block of 2 MiB where they can. Linux then caches the file in large pages,
  /// which are quicker to fill and several times quicker to map.
  static constexpr std::size_t rest_of_block(std::uint64_t offset) {
    constexpr std::size_t block_size = std::size_t{2} << 20U;
    return block_size - offset % block_size;
  }

  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  virtual ~Output() = default;

  /// A hint of the final size, which makes large writes faster. It may be wrong.
  void reserve(std::uint64_t total_size) {
    tracker_.expect(total_size);
    if (total_size > buffer_capacity) make_room(total_size);
  }

  void write(std::span<const std::byte> bytes) {
    if (bytes.size() >= buffer_capacity / 4) {
      flush();
      write_through(bytes);
      return;
    }
    if (const std::size_t room = buffer_capacity - size() % buffer_capacity; bytes.size() >= room) {
      buffer_.append(bytes.first(room));
      flush();
      bytes = bytes.subspan(room);
    }
    buffer_.append(bytes);
  }

  [[nodiscard]] virtual bool can_amend() const { return false; }

  /// Replaces bytes that have been written, if `can_amend`.
  void amend(std::uint64_t offset, std::span<const std::byte> bytes) {
    if (offset >= written_) {
      std::copy(bytes.begin(), bytes.end(), buffer_.data() + (offset - written_));
      return;
    }
    if (offset + bytes.size() > written_) flush();
    put_again(bytes, offset);
  }

  /// Completes the output. With `durable`, a file survives a loss of power once this returns.
  virtual void commit(bool durable) = 0;

  [[nodiscard]] std::uint64_t size() const { return written_ + buffer_.size(); }
  ProgressTracker& tracker() { return tracker_; }

 protected:
  explicit Output(const Progress& progress) : tracker_(progress) {}

  void flush() {
    write_through(buffer_);
    buffer_.clear();
  }

 private:
  static constexpr std::size_t buffer_capacity = std::size_t{256} << 10U;

  /// Writes all of `bytes`, which start at `offset`, or throws.
  virtual void put(std::span<const std::byte> bytes, std::uint64_t offset) = 0;
  virtual void put_again(std::span<const std::byte> /*bytes*/, std::uint64_t /*offset*/) {}
  virtual void make_room(std::uint64_t /*total_size*/) noexcept {}

  [[gnu::noinline]] void write_through(std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      tracker_.reach(written_);
      const std::size_t count = std::min(bytes.size(), rest_of_block(written_));
      put(bytes.first(count), written_);
      bytes = bytes.subspan(count);
      written_ += count;
    }
  }

  ProgressTracker tracker_;
  Bytes buffer_;
  std::uint64_t written_ = 0;
};

}  // namespace statekit::detail
