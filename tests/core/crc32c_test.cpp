// crc32c_test.cpp: the checksum against published values, and its variants against each other.
#include "statekit/core/base/crc32c.hpp"

#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "support/catch.hpp"

namespace {

using namespace statekit::detail;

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
  };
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
  std::vector<std::size_t> sizes{bytes.size() - 8};
  for (std::size_t size = 0; size < 1600; ++size) sizes.push_back(size);
  for (std::size_t lane = 512; lane <= 262'144; lane *= 2) {
    sizes.insert(sizes.end(), {3 * lane - 1, 3 * lane, 3 * lane + 1});
  }
  for (const std::size_t size : sizes) {
    const auto part = std::span(bytes).subspan(size / 8 % 8, size);
    const auto previous = static_cast<std::uint32_t>(size * 0x9E3779B9);
    CAPTURE(size);
    REQUIRE(crc32c(part, previous) == crc32c_portable(part, previous));
  }
}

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
