// gate.hpp: holds a background writer up, and runs a process to its exit.
#pragma once

#include <fcntl.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <string>
#include <thread>

#include "saving/writers.hpp"
#include "statekit/core/os/descriptor.hpp"
#include "support/temp_dir.hpp"

namespace statekit::testing {

/// A save that has its `progress` writes nothing until it is opened, or ends.
class Gate {
 public:
  [[nodiscard]] Progress progress() const {
    return
        [is_open = is_open_](std::uint64_t /*done*/, std::uint64_t /*total*/) { is_open.wait(); };
  }
  void open() { opened_.set_value(); }

 private:
  std::promise<void> opened_;
  std::shared_future<void> is_open_ = opened_.get_future().share();
};

/// Returns once no other thread runs. A sanitizer's allocator does not survive a fork while one
/// does.
inline void await_idle_threads() {
  for (int running = 2; running > 1; std::this_thread::yield()) {
    running = 0;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      const detail::Descriptor file(::open((task.path() / "stat").c_str(), O_RDONLY));
      std::string status(64, ' ');
      const bool sleeps = ::read(file.get(), status.data(), status.size()) > 0 &&
                          status.find(") S ") != std::string::npos;
      running += sleeps ? 0 : 1;
    }
  }
}

/// What a process that runs `action`, and then exits in the usual way, prints as errors.
template <class Action>
std::string errors_of_process(Action action) {
  const TempDir dir;
  std::fflush(nullptr);
  await_idle_threads();
  const int status = wait_for(start_process([&] {
    ::dup2(::open((dir / "errors").c_str(), O_WRONLY | O_CREAT, 0600), STDERR_FILENO);
    action();
    std::exit(0);
  }));
  std::string errors = read_whole(dir / "errors");
  CAPTURE(errors);
  REQUIRE(status == 0);
  return errors;
}

}  // namespace statekit::testing
