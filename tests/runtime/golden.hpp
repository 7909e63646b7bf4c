// golden.hpp: compares a runtime object with the file that the first release wrote for it.
#pragma once

#include <filesystem>
#include <string>

#include "statekit/binary/encoding.hpp"
#include "support/catch.hpp"
#include "support/temp_dir.hpp"

namespace statekit::testing {

template <class T>
void check_golden(const std::string& name, const T& object) {
  const std::string golden =
      read_whole(std::filesystem::path(STATEKIT_SOURCE_DIR) / "tests/golden/v1" / name);
  CHECK(detail::chars_of(encode(object)) == golden);
  CHECK(decode<T>(golden, {.strict = true}) == object);
}

}  // namespace statekit::testing
