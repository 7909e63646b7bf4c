// harness.hpp: the fuzz targets, which libFuzzer and the replay test both run.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace statekit {

class Value;
struct LoadOptions;

namespace fuzz {

struct Target {
  std::string_view name;
  /// Whether the input decodes. It throws if anything else happens than that or a clean refusal.
  bool (*check)(std::string_view input, const LoadOptions& options);
  /// The input with its lengths and checksums made right, or null if the format has none.
  std::string (*repair)(std::string input);
  /// Of the fixtures that seed it.
  std::vector<std::string_view> suffixes;
  /// The seeds that no fixture gives, or null.
  std::vector<std::string> (*make_seeds)() = nullptr;
};

std::vector<Target> state_targets();
std::vector<Target> format_targets();
std::vector<Target> container_targets();
std::vector<Target> model_targets();
std::vector<Target> all_targets();
std::vector<std::string> seeds_of(const Target& target);

/// Checks the input as it is, with no checksums that can be skipped, and then repaired. True if the
/// last of those decodes.
bool run(const Target& target, std::string_view input);

// What the targets share.

inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(std::string("broken promise: ") + promise);
}

/// False if `decode` throws a `DecodeError`, whose message must be fit to print.
bool decodes(const std::function<void()>& decode);

/// `value` must print, and come back equal from its encoding, which must not then change.
void require_round_trip(const Value& value, const LoadOptions& options);

/// Makes only the checksum of a statekit message's structure right, so that its lengths may lie.
std::string reseal_state(std::string input);
std::string repair_state(std::string input);
std::string repair_zip(std::string input);
std::string repair_npy(std::string input);
std::string repair_safetensors(std::string input);
std::string repair_mindspore(std::string input);

}  // namespace fuzz
}  // namespace statekit
