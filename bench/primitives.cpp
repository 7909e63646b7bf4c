// primitives.cpp: an enum from text beside magic_enum, and CRC32C beside memcpy.
#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <vector>

#if __has_include(<magic_enum/magic_enum.hpp>)
#include <magic_enum/magic_enum.hpp>
#endif

#include "harness.hpp"
#include "statekit/core/base/crc32c.hpp"
#include "statekit/reflect/enum.hpp"
#include "statekit/tensor/dtype.hpp"

namespace sk = statekit;

namespace {

/// Each run parses the next of the 20 names of `DType`.
template <class Parse>
void measure_parsing(const std::string& contestant, Parse parse) {
  std::vector<std::string> names;
  for (const sk::DType dtype : sk::enum_values<sk::DType>()) {
    names.emplace_back(sk::enum_name(dtype));
    bench::require(parse(names.back()) == dtype, contestant);
  }
  bench::measure("enum/from text/" + contestant, 0, [=, next = std::make_shared<std::size_t>()] {
    if (++*next == names.size()) *next = 0;
    benchmark::DoNotOptimize(parse(names[*next]));
  });
}

void measure_checksum() {
  constexpr std::size_t size = std::size_t{256} << 20U;
  const auto memory = std::make_shared<std::vector<std::byte>>(2 * size, std::byte{1});
  const std::span<std::byte> source = std::span(*memory).first(size);
  bench::measure("256 MiB/checksum/statekit", size, [memory, source] {
    benchmark::DoNotOptimize(sk::detail::crc32c(source));
    benchmark::ClobberMemory();
  });
  bench::measure("256 MiB/checksum/memcpy", size, [memory, source] {
    std::memcpy(memory->data() + size, source.data(), size);
    benchmark::ClobberMemory();
  });
}

const bool entered = bench::at_start([] {
  measure_parsing("statekit",
                  [](const std::string& name) { return sk::enum_cast<sk::DType>(name); });
#if __has_include(<magic_enum/magic_enum.hpp>)
  measure_parsing("magic_enum",
                  [](const std::string& name) { return magic_enum::enum_cast<sk::DType>(name); });
#endif
  measure_checksum();
});

}  // namespace
