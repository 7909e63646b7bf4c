// parallel.hpp: spreads independent jobs over a few short-lived threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <system_error>
#include <thread>
#include <vector>

namespace statekit::detail {

/// Calls `job(0)` to `job(count - 1)`, which must not throw, on up to `most_threads` threads. The
/// caller's is one of them, so the work is done even where no thread can be started. Before each
/// job of its own it calls `before(index)`, which may throw to stop them all.
template <class Job, class Before>
void run_jobs(std::size_t count, std::size_t most_threads, const Job& job, const Before& before) {
  std::atomic<std::size_t> next{0};
  std::vector<std::thread> threads;
  const auto stop = [&] {
    next = count;
    for (std::thread& thread : threads) thread.join();
  };
  const auto help = [&]() noexcept {
    for (std::size_t index = next++; index < count; index = next++) job(index);
  };
  std::size_t index = next++;
  try {
    if (most_threads > 1) {
      most_threads = std::min<std::size_t>(most_threads, std::thread::hardware_concurrency());
    }
    try {
      while (threads.size() + 1 < most_threads) threads.emplace_back(help);
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do.
    }
    for (; index < count; index = next++) {
      before(index);
      job(index);
    }
  } catch (...) {
    stop();
    throw;
  }
  stop();
}

template <class Job>
void run_jobs(std::size_t count, std::size_t most_threads, const Job& job) {
  run_jobs(count, most_threads, job, [](std::size_t /*index*/) {});
}

}  // namespace statekit::detail
