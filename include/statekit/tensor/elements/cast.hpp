// cast.hpp: converting elements between dtypes, in blocks, through 64-bit integers or doubles.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "statekit/core/base/float_mode.hpp"
#include "statekit/core/base/text.hpp"
#include "statekit/core/bytes.hpp"
#include "statekit/core/error.hpp"
#include "statekit/core/os/parallel.hpp"
#include "statekit/tensor/dtype.hpp"
#include "statekit/tensor/elements/element.hpp"
#include "statekit/tensor/elements/strided.hpp"
#include "statekit/tensor/elements/vector_cast.hpp"

namespace statekit::detail {

/// Widens `count` numbers; a complex element is two of them. Integers go to `std::int64_t`, where
/// a large UInt64 wraps, and floats to `double`.
template <class Wide>
void widen(DType dtype, const std::byte* in, std::size_t count, Wide* out) {
  visit_dtype(dtype, [=]<class T>(std::type_identity<T>) {
    if constexpr (std::is_integral_v<T> == std::is_integral_v<Wide> && !is_complex_element<T>) {
      for (std::size_t index = 0; index < count; ++index) {
        // NOLINTNEXTLINE(*-signed-char-misuse): Int8 is a number, not a character.
        out[index] = static_cast<Wide>(load_element<T>(in + index * sizeof(T)));
      }
    }
  });
}

/// The reverse of `widen`. Floats round; integers must be in range.
template <class Wide>
void narrow(DType dtype, const Wide* in, std::size_t count, std::byte* out) {
  visit_dtype(dtype, [=]<class T>(std::type_identity<T>) {
    if constexpr (std::is_integral_v<T> == std::is_integral_v<Wide> && !is_complex_element<T>) {
      for (std::size_t index = 0; index < count; ++index) {
        store_raw(out + index * sizeof(T), static_cast<T>(in[index]));
      }
    }
  });
}

/// Converts one tensor's elements, in order. It is a template only so that a file that casts
/// nothing does not compile the loops.
template <class Integer = std::int64_t, class Real = double>
class Cast {
 public:
  /// `out` is the whole result, and the elements to come start with that of the index `first`.
  Cast(DType from, DType to, std::byte* out, std::size_t first = 0)
      : from_(from), to_(to), out_(out + first * item_size(to)), done_(first) {}

  void append(std::span<const std::byte> elements) {
    const DefaultFloatMode mode;
    count_ = vector_cast::cast_leading(from_, to_, elements.data(), out_,
                                       elements.size() / item_size(from_));
    pass(elements);
    while (!elements.empty()) {
      in_ = elements.data();
      count_ = std::min(block, elements.size() / item_size(from_));
      convert_block();
      pass(elements);
    }
  }

 private:
  static constexpr std::size_t block = 512;

  static bool is_integer(DType dtype) { return dtype_info(dtype).kind < NumberKind::Float; }
  static bool is_complex(DType dtype) { return dtype_info(dtype).kind == NumberKind::Complex; }
  static std::size_t parts(DType dtype) { return is_complex(dtype) ? 2 : 1; }
  static DType part_type(DType dtype) {
    if (!is_complex(dtype)) return dtype;
    return dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
  }

  void pass(std::span<const std::byte>& elements) {
    elements = elements.subspan(count_ * item_size(from_));
    out_ += count_ * item_size(to_);
    done_ += count_;
  }

  void convert_block() {
    if (is_integer(from_)) {
      widen(from_, in_, count_, integers_.data());
      if (!is_integer(to_)) return write_integers_as_floats();
      check_integer_range();
    } else {
      widen(part_type(from_), in_, count_ * parts(from_), reals_.data());
      if (is_complex(from_) && !is_complex(to_)) drop_imaginary_parts();
      if (!is_integer(to_)) return write_floats();
      round_to_integers();
    }
    narrow(to_, integers_.data(), count_, out_);
  }

  void write_floats() {
    if (is_complex(to_) && !is_complex(from_)) {
      for (std::size_t index = count_; index-- > 0;) {
        reals_[2 * index] = reals_[index];
        reals_[2 * index + 1] = 0;
      }
    }
    narrow(part_type(to_), reals_.data(), count_ * parts(to_), out_);
  }

  /// Writes the nearest floats, then reads them back to see that each is still its integer.
  void write_integers_as_floats() {
    const bool wraps = from_ == DType::UInt64;
    for (std::size_t index = 0; index < count_; ++index) {
      const Integer value = integers_[index];
      reals_[index] =
          wraps ? static_cast<Real>(static_cast<std::uint64_t>(value)) : static_cast<Real>(value);
    }
    write_floats();
    widen(part_type(to_), out_, count_ * parts(to_), reals_.data());
    const std::size_t spacing = parts(to_);
    const Real low = wraps ? 0 : -0x1p63;
    const Real high = wraps ? 0x1p64 : 0x1p63;
    for (std::size_t index = 0; index < count_; ++index) {
      const Real value = reals_[index * spacing];
      const bool exact = value >= low && value < high && value == std::rint(value) &&
                         to_integer(value) == integers_[index];
      if (!exact) refuse(index, "an integer must keep its value");
    }
  }

  /// For a whole number in [-2^63, 2^64).
  static Integer to_integer(Real value) {
    return value < 0x1p63 ? static_cast<Integer>(value)
                          : static_cast<Integer>(static_cast<std::uint64_t>(value));
  }

  /// The bits of the target's largest value.
  [[nodiscard]] int value_bits() const {
    if (to_ == DType::Bool) return 1;
    return 8 * static_cast<int>(item_size(to_)) - (to_signed() ? 1 : 0);
  }
  [[nodiscard]] bool to_signed() const { return dtype_info(to_).kind == NumberKind::Signed; }

  void check_integer_range() const {
    const std::uint64_t highest = ~std::uint64_t{0} >> (64 - value_bits());
    const Integer lowest = to_signed() ? static_cast<Integer>(~highest) : 0;
    const bool wraps = from_ == DType::UInt64;
    for (std::size_t index = 0; index < count_; ++index) {
      const Integer value = integers_[index];
      if (value < 0 && !wraps ? value < lowest : static_cast<std::uint64_t>(value) > highest) {
        refuse(index, "it is out of range");
      }
    }
  }

  void round_to_integers() {
    const Real high = std::ldexp(Real{1}, value_bits());
    const Real low = to_signed() ? -high : 0;
    for (std::size_t index = 0; index < count_; ++index) {
      const Real value = to_ == DType::Bool ? reals_[index] : std::rint(reals_[index]);
      if (std::isnan(value)) refuse(index, "it is not a number");
      if (value < low || value >= high) refuse(index, "it is out of range");
      if (to_ == DType::Bool && value != 0 && value != 1) refuse(index, "a bool is 0 or 1");
      integers_[index] = to_integer(value);
    }
  }

  void drop_imaginary_parts() {
    for (std::size_t index = 0; index < count_; ++index) {
      if (reals_[2 * index + 1] != 0) refuse(index, "its imaginary part would be lost");
      reals_[index] = reals_[2 * index];
    }
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse(std::size_t index, const char* why) const {
    throw ConversionError(ErrorDetails{
        .reason = concat("element ", done_ + index, " of the ", dtype_name(from_), " tensor, ",
                         element_text(in_ + index * item_size(from_), from_), ", does not fit ",
                         dtype_name(to_)),
        .hint = why});
  }

  DType from_;
  DType to_;
  std::byte* out_;
  const std::byte* in_ = nullptr;
  std::size_t count_ = 0;
  std::size_t done_;
  std::array<Integer, block> integers_;
  std::array<Real, 2 * block> reals_;
};

/// The elements that a thread takes at a time. They fill whole huge pages, which take as long to
/// get from the system as the numbers take to work out.
inline constexpr std::size_t elements_a_job = std::size_t{1} << 20U;

/// Writes the elements to `out` in C order, on the cores that are free.
inline void cast_in_jobs(const StridedBytes& source, DType from, DType to, std::byte* out) {
  const auto total = static_cast<std::size_t>(source.shape.numel());
  const std::size_t jobs = (total + elements_a_job - 1) / elements_a_job;
  run_fallible_jobs(jobs, std::min(jobs, free_cores()), [&](std::size_t job) {
    const std::size_t first = job * elements_a_job;
    const std::size_t end = std::min(total, first + elements_a_job);
    ChunkReader reader(source, static_cast<std::int64_t>(first), static_cast<std::int64_t>(end));
    Cast<> cast(from, to, out, first);
    for (auto chunk = reader.next(); !chunk.empty(); chunk = reader.next()) cast.append(chunk);
  });
}

}  // namespace statekit::detail
