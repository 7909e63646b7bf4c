// vector_cast_test.cpp: Tensor::to by vector instructions and on threads, against one number at a
// time.
#include <algorithm>
#include <bit>
#include <cfenv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <span>
#include <vector>

#include "statekit/tensor/elements/cast.hpp"
#include "statekit/tensor/tensor.hpp"
#include "support/catch.hpp"
#include "support/cpu_levels.hpp"

namespace {

namespace sk = statekit;
using sk::DType;
using sk::Tensor;
using sk::detail::DefaultFloatMode;
using sk::testing::at_each_cpu_level;
using sk::testing::CpuLimit;

constexpr DType floats[] = {DType::Float16, DType::BFloat16, DType::Float32, DType::Float64};

template <class Bits>
Tensor from_bits(const std::vector<Bits>& bits, DType dtype) {
  const std::size_t size = bits.size() * sizeof(Bits);
  Tensor tensor = sk::detail::allocate_tensor(dtype, {size / sk::item_size(dtype)});
  std::memcpy(tensor.mutable_bytes().data(), bits.data(), size);
  return tensor;
}

Tensor noise(DType dtype, std::size_t count) {
  std::mt19937_64 random(1);
  std::vector<std::uint64_t> words((count * sk::item_size(dtype) + 7) / 8);
  for (std::uint64_t& word : words) word = random();
  return from_bits(words, dtype).slice(0, 0, static_cast<std::int64_t>(count));
}

Tensor every_code(DType dtype) {
  std::vector<std::uint16_t> codes(65536);
  for (std::size_t code = 0; code < codes.size(); ++code)
    codes[code] = static_cast<std::uint16_t>(code);
  return from_bits(codes, dtype);
}

/// Each number of a 16-bit type and each tie between two, with the floats on either side.
Tensor around_boundaries(DType dtype) {
  const CpuLimit scalar(sk::detail::cpu::Baseline);
  const std::vector<float> numbers = every_code(dtype).to(DType::Float32).to_vector<float>();
  std::vector<std::uint32_t> bits;
  const auto add = [&](std::uint32_t middle) {
    bits.insert(bits.end(), {middle - 1, middle, middle + 1});
  };
  for (std::uint32_t code = 0; code < 65536; ++code) {
    if (dtype == DType::BFloat16) {
      add(code << 16U);
      add(code << 16U | 0x8000U);
      continue;
    }
    const auto own = std::bit_cast<std::uint32_t>(numbers[code]);
    const bool is_subnormal = (code & 0x7C00U) == 0;
    add(own);
    add(is_subnormal ? std::bit_cast<std::uint32_t>((numbers[code] + numbers[code + 1]) / 2)
                     : own + 0x1000);
  }
  return from_bits(bits, DType::Float32);
}

Tensor scalar_cast(const Tensor& tensor, DType dtype) {
  const CpuLimit scalar(sk::detail::cpu::Baseline);
  return tensor.to(dtype);
}

void check_every_kernel(const Tensor& tensor, DType dtype) {
  CAPTURE(sk::dtype_name(tensor.dtype()), sk::dtype_name(dtype));
  const Tensor expected = scalar_cast(tensor, dtype);
  at_each_cpu_level([&] {
    if (sk::detail::cpu::has(sk::detail::cpu::Vectors)) REQUIRE(tensor.to(dtype) == expected);
  });
}

/// While it lives, the CPU rounds another way and flushes subnormals.
class OddFloatMode {
 public:
  explicit OddFloatMode(int rounding) {
    std::fesetround(rounding);
#ifdef __x86_64__
    constexpr DefaultFloatMode::Mode flushing = 0x8040;  // FTZ and DAZ.
#else
    constexpr DefaultFloatMode::Mode flushing = 0x7080000;  // FZ, FZ16, DN and AHP.
#endif
    DefaultFloatMode::set_mode(DefaultFloatMode::mode() | flushing);
  }
  OddFloatMode(const OddFloatMode&) = delete;
  OddFloatMode& operator=(const OddFloatMode&) = delete;
  ~OddFloatMode() {
    std::fesetround(FE_TONEAREST);
    DefaultFloatMode::set_mode(DefaultFloatMode::usual);
  }
};

TEST_CASE("Vector casts give the scalar bits for every 16-bit input") {
  for (const DType from : {DType::Float16, DType::BFloat16}) {
    for (const DType to : floats) check_every_kernel(every_code(from), to);
  }
}

TEST_CASE("Vector casts give the scalar bits around every rounding boundary") {
  for (const DType to : {DType::Float16, DType::BFloat16})
    check_every_kernel(around_boundaries(to), to);
}

TEST_CASE("Vector casts give the scalar bits for random floats and doubles") {
  const Tensor singles = noise(DType::Float32, 20'000);
  for (const DType to : floats) {
    check_every_kernel(singles, to);
    check_every_kernel(noise(DType::Float64, 20'000), to);
  }
  // Ties between two floats.
  std::vector<std::uint64_t> ties;
  for (const double number : singles.to(DType::Float64).to_vector<double>()) {
    ties.push_back((std::bit_cast<std::uint64_t>(number) | 1U << 28U) + ties.size() % 3 - 1);
  }
  check_every_kernel(from_bits(ties, DType::Float64), DType::Float32);
}

TEST_CASE("A cast keeps a NaN's sign, and its payload only where it is not narrowed or a float16") {
  const auto cast = [](auto bits, DType from, auto wanted, DType to) {
    const Tensor expected = from_bits(std::vector(33, wanted), to);
    at_each_cpu_level([&] { CHECK(from_bits(std::vector(33, bits), from).to(to) == expected); });
  };
  cast(0xFF800001U, DType::Float32, std::uint16_t{0xFE00}, DType::Float16);
  cast(0x7FFFFFFFU, DType::Float32, std::uint16_t{0x7FC0}, DType::BFloat16);
  cast(std::uint16_t{0xFC01}, DType::Float16, 0xFFC00000U, DType::Float32);
  cast(std::uint16_t{0x7F81}, DType::BFloat16, 0x7FC10000U, DType::Float32);
}

TEST_CASE("Vector casts write just their elements, at every length and alignment") {
  constexpr std::size_t longest = 49;
  for (const DType from : floats) {
    const Tensor source = noise(from, longest);
    for (const DType to : floats) {
      if (from == to) continue;
      const Tensor expected = scalar_cast(source, to);
      at_each_cpu_level([&] {
        for (std::size_t trial = 0; trial < 64 + longest; ++trial) {
          const std::size_t count = std::min(trial, longest);
          const std::size_t in_start = trial % 64;
          const std::size_t out_start = trial * 5 % 64;
          CAPTURE(sk::dtype_name(from), sk::dtype_name(to), trial);
          std::vector<std::byte> in(in_start + count * sk::item_size(from));
          std::copy_n(source.bytes().data(), in.size() - in_start, in.data() + in_start);
          std::vector<std::byte> out(out_start + count * sk::item_size(to) + 64, std::byte{0xA5});
          std::vector<std::byte> wanted = out;
          std::copy_n(expected.bytes().data(), count * sk::item_size(to), &wanted[out_start]);
          sk::detail::Cast<>(from, to, &out[out_start]).append(std::span(in).subspan(in_start));
          REQUIRE((out == wanted));
        }
      });
    }
  }
}

TEST_CASE("A cast ignores the CPU's rounding and flushing, and leaves them as they were") {
  const int rounding = GENERATE(FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO);
  for (const DType from : floats) {
    const Tensor source = noise(from, 4099);
    for (const DType to : floats) {
      CAPTURE(rounding, sk::dtype_name(from), sk::dtype_name(to));
      const Tensor expected = scalar_cast(source, to);
      at_each_cpu_level([&] {
        const OddFloatMode odd(rounding);
        const auto before = DefaultFloatMode::mode();
        REQUIRE(source.to(to) == expected);
        REQUIRE((DefaultFloatMode::mode() | DefaultFloatMode::flags) ==
                (before | DefaultFloatMode::flags));
      });
    }
  }
}

TEST_CASE("A tensor of several jobs is cast as its rows are, whatever its strides") {
  const Tensor base = noise(DType::BFloat16, 1'200'000);
  const Tensor tensor = GENERATE_COPY(base.reshape({12, -1}), base.view({1031, 1033}, {1, 1031}, 0),
                                      base.view({7, 331, 457}, {-160'000, 1, 340}, 1'000'000),
                                      base.view({3, 400'001}, {0, 2}, 5));
  CAPTURE(tensor.shape(), tensor.strides());
  const Tensor whole = tensor.to(DType::Float32);
  for (std::int64_t row = 0; row < tensor.shape()[0]; ++row) {
    REQUIRE(whole.slice(0, row, row + 1) == tensor.slice(0, row, row + 1).to(DType::Float32));
  }
}

TEST_CASE("Of several jobs that fail, the error names the first element") {
  constexpr std::size_t job = sk::detail::elements_a_job;
  std::vector<std::int8_t> numbers(2 * job + 9);
  numbers[2 * job - 1] = numbers[2 * job] = -1;
  CHECK_THROWS_WITH(Tensor::from(numbers).to(DType::UInt8), ContainsSubstring("element 2097151 "));
}

TEST_CASE("A transpose is copied rightly in whole tiles and at their edges") {
  for (const DType dtype : {DType::UInt8, DType::Float16, DType::Float32}) {
    const Tensor matrix = noise(dtype, 70 * 131).reshape({70, 131});
    const Tensor copy = matrix.transpose(0, 1).contiguous();
    for (std::int64_t column = 0; column < 131; ++column) {
      REQUIRE(copy.slice(0, column, column + 1) ==
              matrix.slice(1, column, column + 1).reshape({1, -1}));
    }
  }
}

}  // namespace
