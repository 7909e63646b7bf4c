// byte_source.ipp: the compiled part of byte_source.hpp.
#pragma once

#include "statekit/core/os/byte_source.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_FUNC void ByteSource::fill(std::uint64_t wanted) {
  while (size_ < wanted && !ended_) {
    if (size_ == capacity_) grow(wanted);
    const std::size_t room =
        std::min<std::size_t>({wanted, capacity_, size_ + ProgressTracker::step}) - size_;
    const std::size_t count = read_some({block_.get() + size_, room});
    size_ += count;
    ended_ = count == 0;
    if (tracked_) tracker_.reach(size_);
  }
}

[[gnu::noinline]] STATEKIT_FUNC FileContent ByteSource::take(const Limits& limits,
                                                             std::uint64_t length) {
  const std::uint64_t most = limits.max_bytes.value_or(max_uint64);
  const std::uint64_t expected = length != max_uint64 ? length : known_size_;
  if (expected > most) refuse_size(most);
  tracker_.expect(expected);
  tracker_.reach(0);
  tracked_ = true;
  // The spare byte lets the read that finds the end happen without growing the block.
  if (known_size_ != 0) reserve(std::min(length, known_size_ + 1));
  fill(std::min(length, saturating_add(most, 1)));
  if (size_ > most) refuse_size(most);
  return FileImage::of_block(block_, size_, capacity_);
}

STATEKIT_FUNC void ByteSource::reserve(std::size_t capacity) {
  if (capacity <= capacity_) return;
  reallocate_aligned(block_, size_, capacity);
  capacity_ = capacity;
}

STATEKIT_FUNC void ByteSource::refuse_size(std::uint64_t most) {
  throw DecodeError(
      ErrorDetails{.reason = concat("the input is longer than the limit of ", most, " bytes"),
                   .hint = "if you trust the input, raise limits.max_bytes"});
}

}  // namespace statekit::detail
