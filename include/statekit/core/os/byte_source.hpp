// byte_source.hpp: gathers the bytes of a file or a stream in memory, as they arrive.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "statekit/core/base/budget.hpp"
#include "statekit/core/base/progress_tracker.hpp"
#include "statekit/core/os/file_image.hpp"
#include "statekit/core/os/memory.hpp"

namespace statekit::detail {

/// Memory grows with the bytes that have come, never with a length that they declare.
class ByteSource {
 public:
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  /// Reads until there are `wanted` bytes or the input ends, and takes no byte more from it.
  void fill(std::uint64_t wanted);

  /// Reads the rest: up to `length` if the content tells one, or else to the end.
  FileContent take(const Limits& limits, std::uint64_t length = max_uint64);

  /// What has come so far. The next read may move it.
  [[nodiscard]] std::span<const std::byte> bytes() const { return {block_.get(), size_}; }
  [[nodiscard]] ProgressTracker& tracker() const { return tracker_; }

 protected:
  explicit ByteSource(ProgressTracker& tracker) : tracker_(tracker) {}

  /// How much the system, not the content, says there is. It is only a guess: a file can grow.
  void expect(std::uint64_t known_size) { known_size_ = known_size; }

 private:
  /// Gives 0 only at the end.
  virtual std::size_t read_some(std::span<std::byte> room) = 0;

  void grow(std::uint64_t wanted) {
    constexpr std::size_t first_capacity = std::size_t{64} << 10U;
    reserve(std::min<std::size_t>(wanted, std::max(first_capacity, 2 * capacity_)));
  }

  void reserve(std::size_t capacity);

  [[noreturn, gnu::cold]] static void refuse_size(std::uint64_t most);

  ProgressTracker& tracker_;
  std::shared_ptr<std::byte> block_;
  std::size_t capacity_ = 0;
  std::size_t size_ = 0;
  std::uint64_t known_size_ = 0;
  bool ended_ = false;
  bool tracked_ = false;  // Not while the first bytes are read to learn the total.
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/core/os/byte_source.ipp"
#endif
