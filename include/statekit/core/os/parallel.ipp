// parallel.ipp: the compiled part of parallel.hpp.
#pragma once

#include <sched.h>

#include <system_error>
#include <thread>

#include "statekit/core/inlining.hpp"
#include "statekit/core/os/fork.hpp"
#include "statekit/core/os/parallel.hpp"

namespace statekit::detail {

/// The cores that the calling thread may run on, as a launcher or a container may have chosen them.
inline std::size_t usable_cores() noexcept {
#ifdef CPU_COUNT
  if (cpu_set_t cores; ::sched_getaffinity(0, sizeof(cores), &cores) == 0) {
    return static_cast<std::size_t>(CPU_COUNT(&cores));
  }
#endif
  return std::max(1U, std::thread::hardware_concurrency());
}

/// The threads that `run_jobs` has at work in this process. A forked child has none of them.
inline std::atomic<std::size_t>& helpers_at_work() noexcept {
  static std::atomic<std::size_t> count{0};
  [[maybe_unused]] static const bool is_reset = after_fork([] { count = 0; });
  return count;
}

STATEKIT_FUNC std::size_t free_cores() noexcept {
  const std::size_t cores = usable_cores();
  return cores - std::min(cores - 1, helpers_at_work().load());
}

STATEKIT_FUNC void run_jobs(std::size_t count, std::size_t most_threads, JobRef job,
                            JobRef before) {
  std::atomic<std::size_t> next{0};
  std::vector<std::thread> threads;
  const auto stop = [&] {
    next = count;
    for (std::thread& thread : threads) thread.join();
  };
  const auto help = [&]() noexcept {
    ++helpers_at_work();
    for (std::size_t index = next++; index < count; index = next++) job(index);
    --helpers_at_work();
  };
  std::size_t index = next++;
  try {
    if (most_threads > 1) most_threads = std::min(most_threads, usable_cores());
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

STATEKIT_FUNC void run_fallible_jobs(std::size_t count, std::size_t most_threads, JobRef job,
                                     JobRef before) {
  std::vector<std::exception_ptr> errors(count);
  std::atomic<std::size_t> first_failed{count};
  const auto attempt = [&](std::size_t index) {
    try {
      if (index < first_failed) job(index);
    } catch (...) {
      errors[index] = std::current_exception();
      first_failed = index;
    }
  };
  run_jobs(count, most_threads, attempt, before);
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace statekit::detail
