// parallel.hpp: spreads independent jobs over a few short-lived threads.
#pragma once

#include <atomic>
#include <cstddef>
#include <system_error>
#include <thread>
#include <vector>

namespace statekit::detail {

/// Calls `job(0)` to `job(count - 1)`, which must not throw, on up to `most_threads` threads. The
/// caller's is one of them, so the work is done even where no thread can be started.
template <class Job>
void run_jobs(std::size_t count, std::size_t most_threads, const Job& job) {
  std::atomic<std::size_t> next{0};
  const auto work = [&]() noexcept {
    for (std::size_t index = next++; index < count; index = next++) job(index);
  };
  std::vector<std::thread> threads;
  if (most_threads > 1) {
    const std::size_t cores = std::thread::hardware_concurrency();
    threads.reserve(cores);
    try {
      while (threads.size() + 1 < most_threads && threads.size() + 1 < cores)
        threads.emplace_back(work);
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do.
    }
  }
  work();
  for (std::thread& thread : threads) thread.join();
}

}  // namespace statekit::detail
