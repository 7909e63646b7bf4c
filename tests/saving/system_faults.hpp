// system_faults.hpp: makes this program's own calls to the file system fail on demand.
#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

namespace statekit::testing {

/// While this lives, `decide` is asked before each "write", "fsync", "close", "rename", "link",
/// "remove", "fallocate" and "sync_file_range". It gives the `errno` to fail with, or 0. No other
/// thread may use files meanwhile.
struct SystemFaults {
  explicit SystemFaults(std::function<int(std::string_view call)> decider,
                        std::size_t longest = ~std::size_t{0});
  SystemFaults(const SystemFaults&) = delete;
  SystemFaults& operator=(const SystemFaults&) = delete;
  ~SystemFaults();

  std::function<int(std::string_view call)> decide;
  std::size_t longest_write;
};

/// While this is set, a file without a name cannot be given one, so none is used.
extern bool lacks_nameless_files;

}  // namespace statekit::testing
