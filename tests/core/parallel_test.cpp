// parallel_test.cpp: how many threads jobs get.
#include "statekit/core/os/parallel.hpp"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <thread>

#include "support/catch.hpp"

namespace {

using namespace statekit::detail;

/// Calls `action` on this thread, while one other thread is in a job.
template <class Action>
void beside_a_job(const Action& action) {
  std::atomic<bool> has_begun{false};
  std::atomic<bool> may_end{false};
  run_jobs(2, 2, [&](std::size_t job) {
    if (job == 1) has_begun = true;
    while (!(job == 0 ? has_begun : may_end)) std::this_thread::yield();
    if (job == 0) action();
    may_end = true;
  });
}

TEST_CASE("A core that runs a job is not free, except to a forked child") {
  const std::size_t cores = free_cores();
  if (cores < 2) SKIP("there is only one core");
  std::size_t meanwhile = 0;
  int status = -1;
  beside_a_job([&] {
    meanwhile = free_cores();
    const pid_t child = ::fork();
    if (child == 0) ::_exit(free_cores() == cores ? 0 : 1);
    ::waitpid(child, &status, 0);
  });
  CHECK(meanwhile == cores - 1);
  CHECK(status == 0);
  CHECK(free_cores() == cores);
}

#ifdef __linux__
TEST_CASE("A thread that is bound to one core does all its jobs itself") {
  std::size_t cores = 0;
  std::atomic<int> own_jobs{0};
  std::thread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(static_cast<std::size_t>(::sched_getcpu()), &one);
    ::sched_setaffinity(0, sizeof(one), &one);
    cores = free_cores();
    run_jobs(100, 8, [&, caller = std::this_thread::get_id()](std::size_t /*job*/) {
      std::this_thread::yield();
      if (std::this_thread::get_id() == caller) ++own_jobs;
    });
  }).join();
  CHECK(cores == 1);
  CHECK(own_jobs == 100);
}
#endif

}  // namespace
