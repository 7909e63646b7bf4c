// replay_test.cpp: runs the fuzzers' seeds, and the inputs with which they have found faults.
#include <filesystem>
#include <string>

#include "fuzz/harness.hpp"
#include "support/catch.hpp"
#include "support/temp_dir.hpp"

namespace statekit::fuzz {
namespace {

TEST_CASE("every target has seeds that decode, and refuses noise") {
  for (const Target& target : all_targets()) {
    CAPTURE(target.name);
    int decoded = 0;
    for (const std::string& seed : seeds_of(target)) decoded += run(target, seed) ? 1 : 0;
    CHECK(decoded >= 2);
    CHECK_FALSE(run(target, "\xFE noise"));
  }
}

TEST_CASE("what the fuzzers found is decoded soundly or refused") {
  int count = 0;
  for (const auto& file :
       std::filesystem::directory_iterator(STATEKIT_SOURCE_DIR "/tests/fuzz/findings")) {
    const std::string name = file.path().filename().string();
    CAPTURE(name);
    bool has_target = false;
    for (const Target& target : all_targets()) {
      if (name.substr(0, name.find('-')) != target.name) continue;
      has_target = true;
      CHECK_NOTHROW(run(target, testing::read_whole(file.path())));
    }
    CHECK(has_target);
    ++count;
  }
  CHECK(count > 0);
}

}  // namespace
}  // namespace statekit::fuzz
