// fuzzer.cpp: libFuzzer's entry points, which `./dev fuzz` runs.
//
// FUZZ_TARGET names the target; without it, the program lists them. The target's seeds are written
// to the folder FUZZ_CORPUS, if that is set.
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "fuzz/harness.hpp"
#include "support/temp_dir.hpp"

namespace {

namespace fuzz = statekit::fuzz;

fuzz::Target chosen_target() {
  const char* name = std::getenv("FUZZ_TARGET");
  for (const fuzz::Target& target : fuzz::all_targets()) {
    if (name == nullptr) std::puts(std::string(target.name).c_str());
    if (name != nullptr && target.name == name) return target;
  }
  if (name != nullptr) std::fprintf(stderr, "expected the name of a target, found %s\n", name);
  std::exit(name == nullptr ? 0 : 2);
}

fuzz::Target target;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  target = chosen_target();
  if (const char* corpus = std::getenv("FUZZ_CORPUS")) {
    int count = 0;
    for (const std::string& seed : fuzz::seeds_of(target)) {
      statekit::testing::write_whole(corpus + ("/seed-" + std::to_string(count++)), seed);
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::run(target, {reinterpret_cast<const char*>(data), size});
  return 0;
}
