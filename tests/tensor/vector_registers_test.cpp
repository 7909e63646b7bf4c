// vector_registers_test.cpp: the kernels leave x86's vector registers as SSE code needs them.
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "statekit/binary/wire/long_arrays.hpp"
#include "statekit/core/base/crc32c.hpp"
#include "statekit/tensor/elements/vector_cast.hpp"
#include "statekit/tensor/quantized/blocks.hpp"
#include "support/catch.hpp"
#include "support/cpu_levels.hpp"

#ifdef __x86_64__

namespace {

using namespace statekit::detail;
using statekit::DType;

bool reports_registers_in_use() {
  if (!cpu::has(cpu::Vectors)) return false;
  unsigned leaf = 0xD;
  unsigned subleaf = 1;
  __asm__ volatile("cpuid" : "+a"(leaf), "+c"(subleaf) : : "ebx", "edx");
  return (leaf & 4U) != 0;
}

/// It has several tries, because the CPU may also report clean registers as in use.
template <class Action>
bool leaves_upper_halves_clean(const Action& action) {
  for (int tries = 0; tries < 10; ++tries) {
    __asm__ volatile("vzeroupper" : : : "memory");
    action();
    unsigned in_use = 0;
    __asm__ volatile("xgetbv" : "=a"(in_use) : "c"(1U) : "edx", "memory");
    if ((in_use & 0x44U) == 0) return true;
  }
  return false;
}

TEST_CASE("Every kernel clears the upper halves of the vector registers") {
  if (!reports_registers_in_use() || !leaves_upper_halves_clean([] {})) {
    SKIP("this CPU does not tell which registers are in use");
  }
  constexpr std::size_t count = 2048;
  const std::vector<double> in(count);
  std::vector<double> out(count);
  const auto bytes = std::as_bytes(std::span(in));
  auto* const to = reinterpret_cast<char*>(out.data());
  const char* const from = chars_of(bytes).data();
  const ggml::BlockType& type = ggml::decodable_type("Q4_0");
  std::vector<float> floats(count);
  std::uint32_t crc = 0;
  IntegerBits bits;
  statekit::testing::at_each_cpu_level([&] {
    if (!cpu::has(cpu::Vectors)) return;
    CHECK(leaves_upper_halves_clean([&] { crc = crc32c(bytes, crc); }));
    CHECK(leaves_upper_halves_clean([&] { bits = scan_integers(from, count); }));
    for (std::uint32_t* sum : {&crc, static_cast<std::uint32_t*>(nullptr)}) {
      CHECK(leaves_upper_halves_clean([&] { narrow_integers({to, 2, from, 4, count}, sum); }));
      CHECK(leaves_upper_halves_clean([&] { widen_integers({to, 4, from, 2, count}, true, sum); }));
    }
    CHECK(leaves_upper_halves_clean([&] { narrow_doubles(to, in); }));
    CHECK(leaves_upper_halves_clean([&] { widen_floats(out.data(), from, count); }));
    CHECK(leaves_upper_halves_clean([&] {
      vector_cast::cast_leading(DType::Float32, DType::Float16, bytes.data(),
                                reinterpret_cast<std::byte*>(to), count);
    }));
    CHECK(leaves_upper_halves_clean(
        [&] { type.decode({bytes.data(), type.bytes, type.elements, floats}); }));
  });
}

}  // namespace

#endif
