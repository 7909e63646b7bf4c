// checkpoint_support.hpp: small tensors, hand-made files and the fixtures' place.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "statekit/formats/common/loading.hpp"
#include "support/catch.hpp"
#include "support/temp_dir.hpp"

namespace statekit::testing {

inline std::filesystem::path framework_file(std::string_view name) {
  return std::filesystem::path(STATEKIT_SOURCE_DIR "/tests/formats/data") / name;
}

/// [[0, 1, 2], [3, 4, 5]]
inline Tensor grid_of_six() { return Tensor::from<float>({0, 1, 2, 3, 4, 5}, {2, 3}); }

inline std::string safetensors_bytes(std::string_view header, std::string_view data = "") {
  std::string bytes(8, '\0');
  statekit::detail::store_raw<std::uint64_t>(bytes.data(), header.size());
  return bytes.append(header).append(data);
}

/// The message of the `Wanted` that `action` throws.
template <class Wanted>
std::string message_of(statekit::detail::Action action) {
  try {
    action();
  } catch (const Wanted& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace statekit::testing
