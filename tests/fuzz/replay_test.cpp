// replay_test.cpp: runs the fuzzers' seeds, and the inputs with which they have found faults.
#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "fuzz/harness.hpp"
#include "support/catch.hpp"
#include "support/temp_dir.hpp"

namespace statekit::fuzz {
namespace {

/// How many seeds of a target hold `mark` and decode, of those that `./dev fuzz` does not cut.
int count_seeds(std::string_view name, std::string_view mark) {
  constexpr std::size_t max_len = 8192;
  int count = 0;
  for (const Target& target : all_targets()) {
    if (target.name != name) continue;
    for (const std::string& seed : seeds_of(target)) {
      const bool is_wanted = seed.size() <= max_len && seed.find(mark) != std::string::npos;
      if (is_wanted && run(target, seed)) ++count;
    }
  }
  return count;
}

TEST_CASE("the seeds reach packed rows, and each file that describes a distributed checkpoint") {
  constexpr std::string_view packed_rows = "\xDF\x80\x01";  // The tag, and a count of 128.
  CHECK(count_seeds("value", packed_rows) > 0);
  CHECK(count_seeds("struct", packed_rows) > 0);
  CHECK(count_seeds("distributed", ".distcp") == 1);  // torch's metadata.
  CHECK(count_seeds("distributed", "items") == 1);    // statekit's index.
  CHECK(count_seeds("distributed", "boxes") == 1);    // A rank's file.
}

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
