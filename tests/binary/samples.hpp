// samples.hpp: the states that the golden files hold, and messages made by hand.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <variant>
#include <vector>

#include "statekit/binary/files.hpp"

namespace binary_test {

namespace sk = statekit;
using sk::Tensor;
using sk::Value;

enum class Mode { Train, Eval };

struct Layer {
  std::string name;
  Mode mode = Mode::Train;
  Tensor weight;
};

struct Model {
  std::vector<std::shared_ptr<Layer>> layers;
  std::map<std::string, double> metrics;
  std::unordered_set<std::string> tags;
  std::optional<std::optional<int>> maybe;
  std::variant<std::int32_t, std::int64_t, std::string> choice;
  std::vector<std::int16_t> ids;
  std::chrono::milliseconds elapsed{};
  std::minstd_rand random;
  std::vector<std::shared_ptr<int>> boxes;
  std::vector<Value> extras;
};

Model sample_model();

/// By the name of the golden file. `sample_model` is one too.
std::vector<std::pair<std::string, Value>> sample_values();

// Compiled once for all tests. A message is held in a string, which Catch can show.
std::string text_of(const sk::Bytes& bytes);
std::string encoded(const Value& value, const sk::Limits& limits = {});
std::string encoded(const Model& model);
Value decoded(std::string_view message, const sk::LoadOptions& options = {});
Model decoded_model(std::string_view message, const sk::LoadOptions& options = {});

/// The text of the `DecodeError`, which must have an offset; else a text that says what happened.
std::string refusal(std::string_view message, const sk::LoadOptions& options = {});

/// The bytes of "c0 01".
std::string unhex(std::string_view digits);
std::string varint(std::uint64_t number);
std::string repeated(std::string_view part, std::size_t count);

/// A message without its header, the end of its body, and its checksum.
struct Parts {
  std::string body;
  std::string tables = std::string(1, '\0');
  std::string storages{};  ///< With their checksums. The first is below 256 bytes.
  char version = 1;
};

Parts split(std::string_view message);
std::string sealed(const Parts& parts);

}  // namespace binary_test
