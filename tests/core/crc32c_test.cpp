// crc32c_test.cpp: the checksum against published values, and its variants against each other.
#include "statekit/core/base/crc32c.hpp"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "statekit/core/base/crc_carryless.hpp"
#include "support/catch.hpp"
#include "support/cpu_levels.hpp"

namespace {

using namespace statekit::detail;
using statekit::testing::at_each_cpu_level;

std::vector<std::byte> random_bytes(std::size_t size) {
  std::mt19937 random(1);
  std::vector<std::byte> bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

TEST_CASE("CRC32C gives the published values") {
  std::string rising;
  for (char byte = 0; byte < 32; ++byte) rising += byte;
  const auto check = [](const std::string& text, std::uint32_t expected) {
    CHECK(crc32c(bytes_of(text)) == expected);
    CHECK(crc32c_portable(bytes_of(text)) == expected);
    CHECK(crc32c_constant(text) == expected);
  };
  static_assert(crc32c_constant("6789", crc32c_constant("12345")) == 0xE3069283);
  check("", 0);
  check("123456789", 0xE3069283);
  // RFC 3720, appendix B.4.
  check(std::string(32, '\0'), 0x8A9136AA);
  check(std::string(32, '\xFF'), 0x62A8AB43);
  check(rising, 0x46DD794E);
  check({rising.rbegin(), rising.rend()}, 0x113FDB5C);
}

TEST_CASE("CRC32C by instruction equals the portable one at every length and alignment") {
  const auto bytes = random_bytes(1'000'000);
  std::vector<std::size_t> sizes{bytes.size() - 64};
  for (std::size_t size = 0; size < 1600; ++size) sizes.push_back(size);
  for (std::size_t lane = 512; lane <= 262'144; lane *= 2) {
    sizes.insert(sizes.end(), {3 * lane - 1, 3 * lane, 3 * lane + 1});
  }
  for (const std::size_t size : sizes) {
    const auto part = std::span(bytes).subspan(size / 8 % 64, size);
    const auto previous = static_cast<std::uint32_t>(size * 0x9E3779B9);
    CAPTURE(size);
    const std::uint32_t expected = crc32c_portable(part, previous);
    at_each_cpu_level([&] {
      REQUIRE(crc32c(part, previous) == expected);
      const std::size_t start = 1 + size / 3 % 64;
      std::vector<std::byte> copy(start + size + 1);
      REQUIRE(crc32c_of_copy(part, &copy[start], previous) == expected);
      REQUIRE(std::memcmp(&copy[start], part.data(), size) == 0);
      REQUIRE((copy[start - 1] | copy.back()) == std::byte{0});
    });
  }
}

#ifdef __x86_64__
TEST_CASE("CRC32C goes on over constant bytes without reading them") {
  static_assert(CrcSuffix("123456789").crc == 0xE3069283);
  if (!cpu::has(cpu::Crc | cpu::Carryless)) SKIP("the CPU has no carry-less multiplication");
  const std::string text(GENERATE(as<std::size_t>{}, 0, 1, 4, 5, 77, 5000), '\xE9');
  const CrcSuffix suffix(text);
  for (const std::uint32_t before : {0U, crc32c(random_bytes(300), 7)}) {
    CHECK((crc_scale(before, suffix.factor) ^ suffix.crc) == crc32c(bytes_of(text), before));
  }
}

TEST_CASE("CRC32C's tables of factors hold the powers that they name") {
  for (std::size_t entry = 0; entry < crc_word_factors.size(); ++entry) {
    CHECK(crc_word_factors[entry] == crc_factor(8 * entry));
  }
  for (std::size_t entry = 0; entry < crc_lane_factors.size(); ++entry) {
    CHECK(crc_lane_factors[entry] == crc_factor(crc_shortest_lane << entry));
  }
}

TEST_CASE("The CPU's features are those that the compiler's runtime finds") {
  CHECK(cpu::has(cpu::Crc) == static_cast<bool>(__builtin_cpu_supports("sse4.2")));
  CHECK(cpu::has(cpu::Carryless) == static_cast<bool>(__builtin_cpu_supports("pclmul")));
  CHECK(cpu::has(cpu::Vectors) == static_cast<bool>(__builtin_cpu_supports("avx2")));
  CHECK(cpu::has(cpu::WideVectors) == static_cast<bool>(__builtin_cpu_supports("avx512bw")));
  CHECK(cpu::has(cpu::WideShuffles) == static_cast<bool>(__builtin_cpu_supports("avx512vbmi")));
  CHECK(cpu::has(cpu::WideCarryless) == static_cast<bool>(__builtin_cpu_supports("vpclmulqdq")));
}
#endif

TEST_CASE("CRC32C of parts, chained or combined, is that of the whole") {
  const auto bytes = random_bytes(70'000);
  const auto split = GENERATE(as<std::size_t>{}, 0, 1, 7, 768, 4099, 69'999, 70'000);
  const auto first = std::span(bytes).first(split);
  const auto second = std::span(bytes).subspan(split);
  CHECK(crc32c(second, crc32c(first)) == crc32c(bytes));
  CHECK(crc32c_combine(crc32c(first), crc32c(second), second.size()) == crc32c(bytes));
}

TEST_CASE("CRC32C combines over lengths past 4 GiB") {
  constexpr std::uint64_t part = 3'000'000'000;
  const std::uint32_t in_two_steps = crc32c_combine(crc32c_combine(0xE3069283, 0, part), 0, part);
  CHECK(crc32c_combine(0xE3069283, 0, 2 * part) == in_two_steps);
}

}  // namespace
