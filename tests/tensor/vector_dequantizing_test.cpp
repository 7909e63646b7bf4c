// vector_dequantizing_test.cpp: quantized numbers by vector instructions, against the plain code.
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <span>
#include <vector>

#include "statekit/tensor/quantized/affine.hpp"
#include "statekit/tensor/quantized/blocks.hpp"
#include "support/catch.hpp"
#include "support/cpu_levels.hpp"

namespace {

namespace sk = statekit;
namespace ggml = sk::detail::ggml;
using sk::DType;
using sk::Tensor;
using sk::testing::at_each_cpu_level;
using sk::testing::CpuLimit;

std::vector<std::byte> noise(std::size_t size) {
  std::mt19937 random(1);
  std::vector<std::byte> bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

TEST_CASE("Every scale of a block is widened exactly, with its payload if it is a NaN") {
  constexpr std::size_t count = 65536;
  const ggml::BlockType& type = ggml::decodable_type("Q8_0");
  std::vector<std::byte> blocks(count * type.bytes, std::byte{1});
  std::vector<float> expected;
  for (std::uint32_t code = 0; code < count; ++code) {
    const auto half = sk::float16::from_bits(static_cast<std::uint16_t>(code));
    sk::detail::store_raw(&blocks[code * type.bytes], half.bits());
    const std::uint32_t payload = std::isnan(float{half}) ? (code & 0x3FFU) << 13U : 0;
    expected.push_back(std::bit_cast<float>(std::bit_cast<std::uint32_t>(float{half}) | payload));
  }
  for (const unsigned features : {unsigned{sk::detail::cpu::Baseline}, CpuLimit::all()}) {
    const CpuLimit limit(features);
    const Tensor floats =
        ggml::dequantize(type, blocks.data(), false, {32 * count}, DType::Float32);
    CHECK(floats.view({count}, {32}, 31) == Tensor::from(expected));
  }
}

TEST_CASE("Each type of block gives the same bits with each kernel") {
  for (const ggml::BlockType& type : ggml::block_types) {
    if (type.decode == nullptr) continue;
    CAPTURE(type.name);
    constexpr std::size_t count = 16384 + 256;
    std::vector<std::byte> blocks = noise(count / type.elements * type.bytes);
    if (type.name.ends_with("_1")) {
      // Which of two NaNs their sum keeps is the compiler's choice, so every other block has a
      // finite scale, and the rest a finite offset.
      for (std::size_t block = 0; block < count / type.elements; ++block) {
        blocks[block * type.bytes + 1 + block % 2 * 2] &= std::byte{0xBF};
      }
    }
    const auto dequantized = [&](DType dtype) {
      return ggml::dequantize(type, blocks.data(), false, {count}, dtype);
    };
    const Tensor expected = [&] {
      const CpuLimit scalar(sk::detail::cpu::Baseline);
      return dequantized(DType::Float32);
    }();
    at_each_cpu_level([&] {
      REQUIRE(dequantized(DType::Float32) == expected);
      REQUIRE(dequantized(DType::Float16) == expected.to(DType::Float16));
    });
  }
}

TEST_CASE("Scaled bytes give the floats that the same integers give in 32 bits") {
  const std::size_t run = GENERATE(as<std::size_t>{}, 1, 31, 32, 75, 2100);
  const std::size_t count = 2 * 3 * run;
  const std::vector<std::byte> bytes = noise(count);
  for (const DType dtype : {DType::Int8, DType::UInt8}) {
    Tensor integers = sk::detail::allocate_tensor(dtype, {count});
    std::memcpy(integers.mutable_bytes().data(), bytes.data(), count);
    const auto dequantized = [&](const Tensor& stored, bool by_channel) {
      const auto tensor =
          by_channel ? sk::detail::AffineTensor{stored, 1, {0.1, -3e-40, 7}, {3, -128, 0.3}, run}
                     : sk::detail::AffineTensor{stored, 1, {0.1}, {3}, 1};
      return sk::detail::dequantize(tensor, {count}, DType::Float32);
    };
    for (const bool by_channel : {false, true}) {
      CAPTURE(run, sk::dtype_name(dtype), by_channel);
      CHECK(dequantized(integers, by_channel) ==
            dequantized(integers.to(DType::Int32), by_channel));
    }
  }
}

}  // namespace
