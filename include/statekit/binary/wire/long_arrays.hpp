// long_arrays.hpp: the loops of packing.hpp for long arrays, by vector instructions.
//
// Widths are in bytes, and are arguments so that one loop is compiled for all the types. Nothing
// need be aligned, and nothing outside the arrays is read or written.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "statekit/core/base/cpu.hpp"

namespace statekit::detail {

/// Whether the functions below repay their call for so many numbers. They need `cpu::Vectors`.
inline bool is_long_array(std::size_t count) noexcept {
  return count >= 128 && cpu::has(cpu::Vectors);
}

/// The ORs of some integers, in 8 bytes that hold as many side by side as fit.
struct IntegerBits {
  std::uint64_t any = 0;
  /// The bits that differ from the next lower one. The highest is the sign bit that a number needs.
  std::uint64_t changes = 0;

  void add(const IntegerBits& more) noexcept {
    any |= more.any;
    changes |= more.changes;
  }
};

/// `size` is in bytes.
IntegerBits scan_integers(const void* from, std::size_t size) noexcept;

/// Integers that go from one array to another, in which they may have another width.
struct Resizing {
  char* to;
  std::size_t to_width;
  const char* from;
  std::size_t from_width;
  std::size_t count;

  void skip(std::size_t done) noexcept {
    to += done * to_width;
    from += done * from_width;
    count -= done;
  }
};

/// Keeps the lowest bytes of each integer, and scans the whole ones on its way. Unless `crc` is
/// null, it continues that checksum over the bytes that it writes.
IntegerBits narrow_integers(Resizing job, std::uint32_t* crc) noexcept;

/// Fills the new bytes with the sign if `is_signed`, and else with zeros. Returns whether an
/// integer had its highest bit set. Unless `crc` is null, it continues that over the bytes that it
/// reads.
bool widen_integers(Resizing job, bool is_signed, std::uint32_t* crc) noexcept;

// `is_exact_float`, `narrow` and `widen` for arrays. `narrow_doubles` takes exact floats.
bool are_exact_floats(std::span<const double> values) noexcept;
void narrow_doubles(void* to, std::span<const double> values) noexcept;
void widen_floats(double* to, const void* from, std::size_t count) noexcept;

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/wire/long_arrays.ipp"
#endif
