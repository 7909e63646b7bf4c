// writers.hpp: versions of one checkpoint, and processes that save them and get killed.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "saving/any_format.hpp"
#include "saving/system_faults.hpp"
#include "support/catch.hpp"

namespace statekit::testing {

using Names = std::vector<std::string>;

inline constexpr std::int64_t size = 100'000;

/// Which of the `weights` from 0 to 2 the file holds, or -1.
inline int version_in(const std::filesystem::path& path) {
  const Value found = load_any(path);
  for (int version = 0; version < 3; ++version) {
    if (found == weights(version, size)) return version;
  }
  return -1;
}

inline void save_version(const std::filesystem::path& path, int version, bool durable = false) {
  save_any(path, weights(version, size), options_for(path.filename(), durable));
}

template <class Action>
pid_t start_process(Action action) {
  const pid_t child = ::fork();
  if (child == 0) {
    try {
      action();
    } catch (...) {
      ::_exit(1);
    }
    ::_exit(0);
  }
  REQUIRE(child > 0);
  return child;
}

/// The exit status, or the negative of the signal.
inline int wait_for(pid_t child) {
  int status = 0;
  REQUIRE(::waitpid(child, &status, 0) == child);
  return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

/// The writer is killed after `survived` system calls, if it makes more. Gives what `wait_for`
/// does.
inline int save_until_killed(const std::filesystem::path& path, int version, int survived) {
  return wait_for(start_process([&] {
    const SystemFaults faults([&](auto) { return survived-- == 0 ? ::raise(SIGKILL) : 0; });
    save_version(path, version);
  }));
}

/// With true, temporary files have names while this lives, as they must on some file systems.
struct TemporaryNames {
  explicit TemporaryNames(bool are_needed) { lacks_nameless_files = are_needed; }
  TemporaryNames(const TemporaryNames&) = delete;
  TemporaryNames& operator=(const TemporaryNames&) = delete;
  ~TemporaryNames() { lacks_nameless_files = false; }
};

}  // namespace statekit::testing
