// long_arrays.ipp: the compiled part of long_arrays.hpp.
//
// Each function lets a vector loop do as much as it can, and does the rest one by one.
#pragma once

#include <algorithm>

#include "statekit/binary/wire/long_arrays.hpp"
#include "statekit/binary/wire/vector_loops.hpp"
#include "statekit/core/base/crc32c.hpp"
#include "statekit/core/base/numbers.hpp"
#include "statekit/core/bytes.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_FUNC IntegerBits scan_integers(const void* from,
                                                          std::size_t size) noexcept {
  const auto* in = static_cast<const char*>(from);
  IntegerBits bits;
  std::size_t done = vector_loops::scan(in, size, bits);
  const auto add = [&](std::uint64_t word) { bits.add({word, word ^ (word << 1U)}); };
  for (; size - done >= 8; done += 8) add(load_raw<std::uint64_t>(in + done));
  std::uint64_t last = 0;
  while (size != done) last = last << 8U | static_cast<std::uint8_t>(in[--size]);
  add(last);
  return bits;
}

/// `width` is 1, 2, 4 or 8.
inline std::uint64_t load_integer(const char* from, std::size_t width) noexcept {
  if (width <= 2) return width == 1 ? load_raw<std::uint8_t>(from) : load_raw<std::uint16_t>(from);
  return width == 4 ? load_raw<std::uint32_t>(from) : load_raw<std::uint64_t>(from);
}

inline void store_integer(char* to, std::size_t width, std::uint64_t bits) noexcept {
  if (width == 1) return store_raw(to, static_cast<std::uint8_t>(bits));
  if (width == 2) return store_raw(to, static_cast<std::uint16_t>(bits));
  if (width == 4) return store_raw(to, static_cast<std::uint32_t>(bits));
  store_raw(to, bits);
}

/// With a checksum to take, the first so many numbers, which stay in the cache until it is taken.
inline Resizing next_block(Resizing job, const std::uint32_t* crc) noexcept {
  if (crc != nullptr) job.count = std::min<std::size_t>(job.count, 16384);
  return job;
}

/// From this many numbers on, a loop that also takes the checksum repays its preparation.
inline constexpr std::size_t shortest_checked_loop = 1024;

[[gnu::noinline]] STATEKIT_FUNC IntegerBits narrow_integers(Resizing job,
                                                            std::uint32_t* crc) noexcept {
  IntegerBits bits;
#ifdef __x86_64__
  if (crc != nullptr && job.count >= shortest_checked_loop &&
      cpu::has(vector_loops::checksum_features)) {
    job.skip(vector_loops::narrow_checked(job, bits, *crc));
  }
#endif
  while (job.count != 0) {
    const Resizing block = next_block(job, crc);
    Resizing rest = block;
    rest.skip(vector_loops::narrow(block, bits));
    bits.add(scan_integers(rest.from, rest.count * rest.from_width));
    for (; rest.count != 0; rest.skip(1)) {
      store_integer(rest.to, rest.to_width, load_integer(rest.from, rest.to_width));
    }
    if (crc != nullptr) *crc = crc32c(bytes_of({block.to, block.count * block.to_width}), *crc);
    job.skip(block.count);
  }
  return bits;
}

[[gnu::noinline]] STATEKIT_FUNC bool widen_integers(Resizing job, bool is_signed,
                                                    std::uint32_t* crc) noexcept {
  const std::uint64_t top_bit = std::uint64_t{1} << (8 * job.from_width - 1);
  std::uint64_t top_bits = 0;
  for (std::size_t at = 0; at < 8; at += job.to_width) top_bits |= top_bit << 8 * at;
  const std::uint64_t signs = is_signed ? top_bits : 0;
  std::uint64_t all = 0;
#ifdef __x86_64__
  if (crc != nullptr && job.count >= shortest_checked_loop &&
      cpu::has(vector_loops::checksum_features)) {
    job.skip(vector_loops::widen_checked(job, signs, all, *crc));
  }
#endif
  while (job.count != 0) {
    const Resizing block = next_block(job, crc);
    Resizing rest = block;
    for (rest.skip(vector_loops::widen(block, signs, all)); rest.count != 0; rest.skip(1)) {
      const std::uint64_t number = load_integer(rest.from, rest.from_width);
      all |= number;
      store_integer(rest.to, rest.to_width, number | -(number & signs));
    }
    if (crc != nullptr) *crc = crc32c(bytes_of({block.from, block.count * block.from_width}), *crc);
    job.skip(block.count);
  }
  return (all & top_bits) != 0;
}

// After a number that stops the vector loop, so many are done one by one.
inline constexpr std::size_t numbers_between_tries = 16;

[[gnu::noinline]] STATEKIT_FUNC bool are_exact_floats(std::span<const double> values) noexcept {
  for (std::size_t at = 0, retry = 0; at < values.size(); ++at) {
    if (!is_exact_float(values[at])) return false;
    if (at != retry) continue;
    at += vector_loops::narrow_plain(nullptr, values.data() + at + 1, values.size() - at - 1);
    retry = at + numbers_between_tries;
  }
  return true;
}

[[gnu::noinline]] STATEKIT_FUNC void narrow_doubles(void* to,
                                                    std::span<const double> values) noexcept {
  for (std::size_t at = 0, retry = 0; at < values.size(); ++at) {
    char* const out = static_cast<char*>(to) + at * sizeof(float);
    store_raw(out, narrow(values[at]));
    if (at != retry) continue;
    at += vector_loops::narrow_plain(out + sizeof(float), values.data() + at + 1,
                                     values.size() - at - 1);
    retry = at + numbers_between_tries;
  }
}

[[gnu::noinline]] STATEKIT_FUNC void widen_floats(double* to, const void* from,
                                                  std::size_t count) noexcept {
  for (std::size_t at = 0, retry = 0; at < count; ++at) {
    const char* const in = static_cast<const char*>(from) + at * sizeof(float);
    to[at] = widen(load_raw<float>(in));
    if (at != retry) continue;
    at += vector_loops::widen_plain(to + at + 1, in + sizeof(float), count - at - 1);
    retry = at + numbers_between_tries;
  }
}

}  // namespace statekit::detail
