// harness.cpp: see harness.hpp.
#include "fuzz/harness.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "statekit/reflect/options.hpp"
#include "support/temp_dir.hpp"

namespace statekit::fuzz {

std::vector<Target> all_targets() {
  std::vector<Target> targets = format_targets();
  for (const Target& target : container_targets()) targets.push_back(target);
  for (const Target& target : state_targets()) targets.push_back(target);
  for (const Target& target : model_targets()) targets.push_back(target);
  return targets;
}

std::vector<std::string> seeds_of(const Target& target) {
  std::set<std::filesystem::path> files;
  for (const char* folder :
       {STATEKIT_SOURCE_DIR "/tests/golden", STATEKIT_SOURCE_DIR "/tests/formats/data"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      const std::string suffix = entry.path().extension().string();
      if (std::ranges::count(target.suffixes, suffix) != 0) files.insert(entry.path());
    }
  }
  std::vector<std::string> seeds;
  if (target.make_seeds != nullptr) seeds = target.make_seeds();
  for (const auto& file : files) seeds.push_back(testing::read_whole(file));
  return seeds;
}

bool run(const Target& target, std::string_view input) {
  // Limits this low are within reach of small inputs.
  LoadOptions options{.limits = {.max_depth = 24, .max_bytes = 1U << 20U}};
  if (target.repair == nullptr) return target.check(input, options);
  const std::string repaired = target.repair(std::string(input));
  if (repaired != input) target.check(input, {.verify_tensors = false, .limits = options.limits});
  return target.check(repaired, options);
}

bool decodes(const std::function<void()>& decode) {
  try {
    decode();
    return true;
  } catch (const DecodeError& error) {
    const std::string_view message = error.what();
    const auto is_control = [](unsigned char byte) { return byte < ' '; };
    if (detail::is_utf8(message) && std::ranges::none_of(message, is_control)) return false;
    throw std::logic_error("an error is not one line of UTF-8: " + detail::quote(message, 1000));
  }
}

}  // namespace statekit::fuzz
