// vector_loops.hpp: the inner loops of long_arrays.hpp.
//
// Each does as many whole vectors as it safely can, and returns how many numbers that was.

// That header includes this one at its end, so it must come before the guard.
#include "statekit/binary/wire/long_arrays.hpp"

#ifndef STATEKIT_DETAIL_BINARY_WIRE_VECTOR_LOOPS_HPP
#define STATEKIT_DETAIL_BINARY_WIRE_VECTOR_LOOPS_HPP

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "statekit/core/base/crc_carryless.hpp"
#include "statekit/core/base/numbers.hpp"
#include "statekit/core/base/vectors.hpp"

namespace statekit::detail::vector_loops {

using Words = Vector<std::uint64_t>;
using Piece = Vector<std::uint64_t, 16>;

/// Bytes can be shuffled only within each piece of 16.
inline constexpr std::size_t pieces = vector_size / sizeof(Piece);

/// In an order, it stands for a zero.
inline constexpr std::uint8_t no_byte = 128;

inline constexpr std::size_t line_size = 64;

/// For each of `size` bytes of output, the index of the byte of input that goes there.
[[gnu::noinline]] inline std::array<std::uint8_t, line_size> resizing_order(
    std::size_t to_width, std::size_t from_width, std::size_t size) noexcept {
  std::array<std::uint8_t, line_size> order{};
  const int shift = std::countr_zero(to_width);
  for (std::size_t at = 0; at < size; ++at) {
    const std::size_t byte = at & (to_width - 1);
    order[at] = static_cast<std::uint8_t>(
        byte < from_width ? ((at >> shift) * from_width + byte) & (size - 1) : no_byte);
  }
  return order;
}

/// Loads pieces that start `step` bytes apart.
[[STATEKIT_VECTORS]] inline Words load_pieces(const void* from,
                                              [[maybe_unused]] std::size_t step) noexcept {
  Piece first;
  load_vector(first, from);
#ifdef __x86_64__
  Piece second;
  load_vector(second, static_cast<const char*>(from) + step);
  Words both;
  __asm__("vinserti128 {$1, %2, %t1, %0|%0, %t1, %2, 1}" : "=x"(both) : "x"(first), "x"(second));
  return both;
#else
  return first;
#endif
}

[[STATEKIT_VECTORS]] inline void store_pieces(char* to, [[maybe_unused]] std::size_t step,
                                              Words words) noexcept {
#ifdef __x86_64__
  Piece second;
  __asm__("vextracti128 {$1, %1, %0|%0, %1, 1}" : "=x"(second) : "x"(words));
  store_vector(to, Piece{words[0], words[1]});
  store_vector(to + step, second);
#else
  store_vector(to, words);
#endif
}

[[STATEKIT_VECTORS]] inline Words shuffle(Words words, [[maybe_unused]] Words order) noexcept {
#ifdef __x86_64__
  __asm__("vpshufb {%2, %1, %0|%0, %1, %2}" : "=x"(words) : "x"(words), "x"(order));
#elif defined(__aarch64__)
  __asm__("tbl %0.16b, {%1.16b}, %2.16b" : "=w"(words) : "w"(words), "w"(order));
#endif
  return words;
}

[[STATEKIT_VECTORS]] inline std::uint64_t any_of(Words words) noexcept {
  return words[0] | words[1] | words[2 * pieces - 2] | words[2 * pieces - 1];
}

/// Unlike the others, it counts in bytes.
[[STATEKIT_VECTORS]] inline std::size_t scan(const char* from, std::size_t size,
                                             IntegerBits& bits) noexcept {
  const VectorScope scope;
  Words any{};
  Words changes{};
  std::size_t done = 0;
  for (Words first, second; size - done >= 2 * vector_size; done += 2 * vector_size) {
    load_vector(first, from + done);
    load_vector(second, from + done + vector_size);
    any |= first | second;
    changes |= (first ^ (first + first)) | (second ^ (second + second));
  }
  bits = {any_of(any), any_of(changes)};
  return done;
}

[[STATEKIT_VECTORS]] inline std::size_t narrow(Resizing job, IntegerBits& bits) noexcept {
  const VectorScope scope;
  const Words order =
      load_pieces(resizing_order(job.to_width, job.from_width, sizeof(Piece)).data(), 0);
  const std::size_t in_piece = sizeof(Piece) >> std::countr_zero(job.from_width);
  const std::size_t step = in_piece * job.to_width;
  const std::size_t count = job.count;
  Words any{};
  Words changes{};
  // Each piece is stored whole, and the next overwrites its excess.
  for (Words words; job.count >= pieces * in_piece + sizeof(Piece); job.skip(pieces * in_piece)) {
    load_vector(words, job.from);
    any |= words;
    changes |= words ^ (words + words);
    store_pieces(job.to, step, shuffle(words, order));
  }
  bits.add({any_of(any), any_of(changes)});
  return count - job.count;
}

/// Copies the bits of `signs` into all the bytes that their numbers have gained.
template <class Lanes>
STATEKIT_INLINE void extend_signs(Lanes& words, std::uint64_t signs, const Resizing& job) noexcept {
  const Lanes set = words & signs;
  words |= ((set << 8 * (job.to_width - job.from_width)) - set) << 1U;
}

/// ORs the numbers, as they were before their signs were extended, into `all`.
[[STATEKIT_VECTORS]] inline std::size_t widen(Resizing job, std::uint64_t signs,
                                              std::uint64_t& all) noexcept {
  const VectorScope scope;
  const Words order =
      load_pieces(resizing_order(job.to_width, job.from_width, sizeof(Piece)).data(), 0);
  const std::size_t in_piece = sizeof(Piece) >> std::countr_zero(job.to_width);
  const std::size_t step = in_piece * job.from_width;
  const std::size_t count = job.count;
  Words any{};
  for (; job.count >= pieces * in_piece + sizeof(Piece); job.skip(pieces * in_piece)) {
    Words words = shuffle(load_pieces(job.from, step), order);
    any |= words;
    if (signs != 0) extend_signs(words, signs, job);
    store_vector(job.to, words);
  }
  all |= any_of(any);
  return count - job.count;
}

#ifdef __x86_64__

// The same with the checksum, whose products then hide in the wait for memory.

inline constexpr unsigned checksum_features =
    cpu::WideVectors | cpu::WideShuffles | cpu::WideCarryless;
using Line = Vector<std::uint64_t, line_size>;

/// Sets the bytes of `out` that `mask` chooses.
[[STATEKIT_WIDE_VECTORS]] inline void shuffle_into(Line& out, std::uint64_t mask, const Line& line,
                                                   const Line& order) noexcept {
  __asm__("vpermb {%1, %2, %0%{%3%}|%0%{%3%}, %2, %1}"
          : "+v"(out)
          : "v"(line), "v"(order), "Yk"(mask));
}

/// Reads no byte but those that `mask` chooses. The others become zeros.
[[STATEKIT_WIDE_VECTORS]] inline void load_chosen(Line& line, std::uint64_t mask,
                                                  const char* from) noexcept {
  __asm__ volatile("vmovdqu8 {(%1), %0%{%2%}%{z%}|%0%{%2%}%{z%}, [%1]}"
                   : "=v"(line)
                   : "r"(from), "Yk"(mask)
                   : "memory");
}

[[STATEKIT_WIDE_VECTORS]] inline void store_chosen(void* to, std::uint64_t mask,
                                                   const Line& line) noexcept {
  __asm__ volatile("vmovdqu8 {%1, (%0)%{%2%}|[%0]%{%2%}, %1}"
                   :
                   : "r"(to), "v"(line), "Yk"(mask)
                   : "memory");
}

[[STATEKIT_WIDE_VECTORS]] inline std::uint64_t any_of(const Line& line) noexcept {
  return line[0] | line[1] | line[2] | line[3] | line[4] | line[5] | line[6] | line[7];
}

/// For at least `line_size` numbers.
[[STATEKIT_WIDE_VECTORS]] inline std::size_t narrow_checked(Resizing job, IntegerBits& bits,
                                                            std::uint32_t& crc) noexcept {
  const VectorScope scope;
  Line order;
  load_vector(order, resizing_order(job.to_width, job.from_width, line_size).data());
  const std::size_t part_size = line_size * job.to_width / job.from_width;
  const std::size_t lines = job.count * job.to_width / line_size;
  CrcFolder<line_size> folder(~crc);
  Line any{};
  Line changes{};
  for (std::size_t left = lines; left != 0; --left, job.to += line_size) {
    Line packed{};
    for (std::size_t part = 0; part < line_size; part += part_size, job.from += line_size) {
      Line line;
      load_vector(line, job.from);
      any |= line;
      changes |= line ^ (line + line);
      shuffle_into(packed, ~std::uint64_t{0} << part, line, order);
    }
    store_vector(job.to, packed);
    folder.add(packed);
  }
  crc = ~folder.finish();
  bits.add({any_of(any), any_of(changes)});
  return lines * line_size / job.to_width;
}

/// For at least `line_size` numbers.
[[STATEKIT_WIDE_VECTORS]] inline std::size_t widen_checked(Resizing job, std::uint64_t signs,
                                                           std::uint64_t& all,
                                                           std::uint32_t& crc) noexcept {
  const VectorScope scope;
  const auto places = resizing_order(job.to_width, job.from_width, line_size);
  std::uint64_t kept = 0;
  for (std::size_t at = 0; at < line_size; ++at) kept |= std::uint64_t{places[at] != no_byte} << at;
  Line first_order;
  load_vector(first_order, places.data());
  const std::size_t part_size = line_size * job.from_width / job.to_width;
  const std::size_t lines = job.count * job.from_width / line_size;
  CrcFolder<line_size> folder(~crc);
  Line any{};
  for (std::size_t left = lines; left != 0; --left, job.from += line_size) {
    Line packed;
    load_vector(packed, job.from);
    folder.add(packed);
    Line order = first_order;
    for (std::size_t part = 0; part < line_size; part += part_size, job.to += line_size) {
      Line line{};
      shuffle_into(line, kept, packed, order);
      order += part_size * 0x0101010101010101;
      any |= line;
      if (signs != 0) extend_signs(line, signs, job);
      store_vector(job.to, line);
    }
  }
  crc = ~folder.finish();
  all |= any_of(any);
  return lines * line_size / job.from_width;
}

#endif

// The CPU converts zeros and normal floats exactly, whatever its mode. These stop at any other.

using Doubles = Vector<double>;
using Floats = Vector<float, vector_size / 2>;
inline constexpr std::size_t doubles = vector_size / sizeof(double);

/// Writes them to `to` as floats, unless it is null.
[[STATEKIT_VECTORS]] inline std::size_t narrow_plain(char* to, const double* from,
                                                     std::size_t count) noexcept {
  const VectorScope scope;
  constexpr auto least = std::bit_cast<std::uint64_t>(0x1p-126);
  constexpr auto most = std::bit_cast<std::uint64_t>(0x1p128) - 1;
  std::size_t done = 0;
  for (Words bits; count - done >= doubles; done += doubles) {
    load_vector(bits, from + done);
    const Words size = bits << 1U >> 1U;
    const Words outside = ((size - least) | (most - size)) & -size;
    if (any_of(outside >> 63U | bits << (64 - extra_fraction_bits)) != 0) break;
    if (to == nullptr) continue;
    store_vector(to + done * sizeof(float),
                 __builtin_convertvector(reinterpret_cast<Doubles>(bits), Floats));
  }
  return done;
}

[[STATEKIT_VECTORS]] inline std::size_t widen_plain(double* to, const char* from,
                                                    std::size_t count) noexcept {
  const VectorScope scope;
  using Bits = Vector<std::uint32_t>;
  std::size_t done = 0;
  for (Bits bits; count - done >= 2 * doubles; done += 2 * doubles) {
    load_vector(bits, from + done * sizeof(float));
    const Bits size = bits << 1U >> 1U;
    const Bits outside = ((size - (float_fraction + 1)) | (float_exponent - 1 - size)) & -size;
    if (any_of(reinterpret_cast<Words>(outside >> 31U)) != 0) break;
    store_vector(to + done, __builtin_convertvector(reinterpret_cast<Vector<float>>(bits),
                                                    Vector<double, 2 * vector_size>));
  }
  return done;
}

}  // namespace statekit::detail::vector_loops

#endif
