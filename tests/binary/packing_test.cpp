// packing_test.cpp: the vector loops for long arrays of numbers, against the loops for short ones.
#include "statekit/binary/wire/packing.hpp"

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/cpu_levels.hpp"

namespace {

using namespace statekit::detail;
using statekit::testing::at_each_cpu_level;
using statekit::testing::CpuLimit;

/// A message has at least so many bytes on either side of an array.
constexpr std::size_t margin = 8;

constexpr std::size_t counts[] = {0, 5, 127, 128, 131, 159, 255, 1024, 1087, 1153};

template <class Number>
bool same_bytes(const std::vector<Number>& left, const std::vector<Number>& right) {
  return left.empty() || std::memcmp(left.data(), right.data(), left.size() * sizeof(Number)) == 0;
}

/// Every way to unpack must agree with the scalar code, on whether the numbers fit too.
template <class Number>
void check_unpacking(const std::string& packed, unsigned type) {
  const std::size_t count = packed.size() / wire::size_of(type);
  const std::string message = std::string(margin + count % 7, '?') + packed;
  const char* const from = message.data() + message.size() - packed.size();
  std::vector<Number> expected(count);
  const bool fits = [&] {
    const CpuLimit scalar(cpu::Baseline);
    return unpack(expected.data(), from, count, type);
  }();
  const std::uint32_t expected_crc = crc32c_portable(bytes_of(packed), 7);
  at_each_cpu_level([&] {
    std::vector<Number> plain(count);
    std::vector<Number> checked(count);
    std::uint32_t crc = 7;
    REQUIRE(unpack(plain.data(), from, count, type) == fits);
    REQUIRE(unpack_checked(checked.data(), from, count, type, crc) == fits);
    REQUIRE(crc == expected_crc);
    if (fits) REQUIRE((same_bytes(plain, expected) && same_bytes(checked, expected)));
  });
}

template <class Number>
void check_packing(const std::vector<Number>& numbers) {
  const std::span<const Number> values(numbers);
  const auto written = [&](const auto& write) {
    std::vector<char> room(1 + values.size_bytes() + margin);
    return std::string(&room[1], write(&room[1]));
  };
  unsigned type = 0;
  std::string expected;
  {
    const CpuLimit scalar(cpu::Baseline);
    type = packed_type(values);
    if (!values.empty()) expected = written([&](char* to) { return pack(to, values, type); });
  }
  CAPTURE(values.size(), type);
  const std::uint32_t expected_crc = crc32c_portable(bytes_of(expected), 7);
  at_each_cpu_level([&] {
    REQUIRE(packed_type(values) == type);
    if (!values.empty())
      REQUIRE((written([&](char* to) { return pack(to, values, type); }) == expected));
    if constexpr (!std::is_floating_point_v<Number>) {
      for (const unsigned guess : {type, unsigned{wire::U8}}) {
        IntegerRangeOf range;
        std::uint32_t crc = 7;
        const std::string found =
            written([&](char* to) { return pack_guessed(to, values, guess, range, crc); });
        REQUIRE(range.type() == type);
        if (guess == type) REQUIRE((found == expected && crc == expected_crc));
      }
    }
  });
  check_unpacking<Number>(expected, type);
}

TEMPLATE_TEST_CASE("Long arrays of integers are packed as short ones are", "", std::int8_t,
                   std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
                   std::int64_t, std::uint64_t) {
  std::mt19937_64 random(1);
  for (const std::size_t count : counts) {
    for (unsigned bits = 8; bits <= 8 * sizeof(TestType); bits *= 2) {
      // All but one number leave the top bit free. That one lies just inside or outside the width.
      const std::uint64_t top = std::uint64_t{1} << (bits - 1);
      for (const std::uint64_t extreme :
           {top - 1, top, 2 * top, -top, -top - 1, ~std::uint64_t{0}}) {
        std::vector<TestType> numbers(count);
        for (TestType& number : numbers) number = static_cast<TestType>(random() % top);
        if (count != 0)
          numbers[random() % 3 == 0 ? count - 1 : random() % count] =
              static_cast<TestType>(extreme);
        check_packing(numbers);
      }
    }
  }
  std::vector<TestType> several_blocks(40'001);
  for (TestType& number : several_blocks) number = static_cast<TestType>(random() % 200 - 100);
  check_packing(several_blocks);
}

TEMPLATE_TEST_CASE("Long arrays of any stored type are unpacked or refused as short ones are", "",
                   std::int8_t, std::uint16_t, std::int32_t, std::uint32_t, std::int64_t,
                   std::uint64_t, float, double) {
  std::mt19937 random(2);
  for (const std::size_t count : counts) {
    for (unsigned type = 0; type < wire::NumberTypeCount; ++type) {
      CAPTURE(count, type);
      const std::size_t width = wire::size_of(type);
      std::string packed(count * width, '\0');
      for (char& byte : packed) byte = static_cast<char>(random() % 128);
      check_unpacking<TestType>(packed, type);
      if (count == 0) continue;
      for (const std::size_t index : {std::size_t{0}, random() % count, count - 1}) {
        std::string with_top_bit = packed;
        with_top_bit[(index + 1) * width - 1] = '\x80';
        check_unpacking<TestType>(with_top_bit, type);
      }
    }
  }
}

TEST_CASE("Long arrays of doubles are packed as floats only if every bit survives") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const double signalling = widen(std::bit_cast<float>(0xFF800001U));
  const double rare =
      GENERATE_COPY(0.0, -0.0, 0x1p-126, 0x1p-127, -0x1p-149, 0x1p-150, 0x1.000002p-127, 0x1p-1070,
                    0x1.fffffep127, 0x1p128, 0x1.000001p0, 0.1, -infinity, signalling);
  CAPTURE(rare);
  for (const std::size_t at : {0U, 1U, 2U, 3U, 4U, 8U, 77U, 200U, 201U, 202U}) {
    std::vector<double> numbers(203);
    for (std::size_t index = 0; index < numbers.size(); ++index)
      numbers[index] = static_cast<double>(index % 9) - 4;
    numbers[at] = rare;
    check_packing(numbers);
    numbers[50] = infinity;
    check_packing(numbers);
  }
}

}  // namespace
