// parallel.ipp: the compiled part of parallel.hpp.
#pragma once

#include <pthread.h>
#include <sched.h>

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

/// The threads that `run_jobs` has at work in this process.
inline std::atomic<std::size_t> helpers_at_work{0};

/// A child has none of them. A static's guard would not do: a fork could leave it locked for good.
inline void forget_helpers_after_fork() noexcept {
  static std::atomic<bool> is_arranged{false};
  if (!is_arranged.exchange(true)) after_fork([] { helpers_at_work = 0; });
}

STATEKIT_FUNC std::size_t free_cores() noexcept {
  const std::size_t cores = usable_cores();
  return cores - std::min(cores - 1, helpers_at_work.load());
}

/// Threads that take jobs from a queue, and stop with it. They are the system's own, because
/// `std::thread` is slow to compile, and any file that decodes needs them.
class JobQueue {
 public:
  JobQueue(std::size_t count, JobRef job) noexcept : count_(count), job_(job) {}
  JobQueue(const JobQueue&) = delete;
  JobQueue& operator=(const JobQueue&) = delete;
  ~JobQueue() {
    next_ = count_;
    while (started_ != 0) ::pthread_join(threads_[--started_], nullptr);
  }

  /// An index past the last job's once all are taken.
  std::size_t take() noexcept { return next_++; }

  /// If the system refuses a thread, fewer will do.
  void start_helpers(std::size_t wanted) {
    forget_helpers_after_fork();
    threads_ = std::vector<pthread_t>(wanted);
    while (started_ < wanted && ::pthread_create(&threads_[started_], nullptr, &help, this) == 0) {
      ++started_;
    }
  }

 private:
  static void* help(void* shared) noexcept {
    JobQueue& queue = *static_cast<JobQueue*>(shared);
    ++helpers_at_work;
    for (std::size_t index = queue.take(); index < queue.count_; index = queue.take()) {
      queue.job_(index);
    }
    --helpers_at_work;
    return nullptr;
  }

  std::size_t count_;
  JobRef job_;
  std::atomic<std::size_t> next_{0};
  std::vector<pthread_t> threads_;
  std::size_t started_ = 0;
};

STATEKIT_FUNC void run_jobs(std::size_t count, std::size_t most_threads, JobRef job,
                            JobRef before) {
  JobQueue queue(count, job);
  std::size_t index = queue.take();
  if (most_threads > 1) queue.start_helpers(std::min(most_threads, usable_cores()) - 1);
  for (; index < count; index = queue.take()) {
    before(index);
    job(index);
  }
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
