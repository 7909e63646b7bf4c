// parallel.hpp: spreads independent jobs over a few short-lived threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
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

/// The same for jobs that may throw. The error of the first that did is thrown at the end.
template <class Job, class Before>
void run_fallible_jobs(std::size_t count, std::size_t most_threads, const Job& job,
                       const Before& before) {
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

/// Carries a CRC over `bytes`, on a few threads if there are many. `extend(crc, bytes)` does so on
/// one, and `join(first, second, size_of_second)` gives the CRC of two runs in a row.
template <class Extend, class Join>
std::uint32_t extend_crc(std::uint32_t crc, std::span<const std::byte> bytes,
                         std::size_t piece_size, const Extend& extend, const Join& join) {
  constexpr std::size_t most_threads = 4;
  if (bytes.size() <= piece_size) return extend(crc, bytes);
  const auto piece = [&](std::size_t index) {
    const std::size_t start = index * piece_size;
    return bytes.subspan(start, std::min(piece_size, bytes.size() - start));
  };
  std::vector<std::uint32_t> crcs((bytes.size() + piece_size - 1) / piece_size);
  run_jobs(crcs.size(), std::min(most_threads, crcs.size()),
           [&](std::size_t index) { crcs[index] = extend(0, piece(index)); });
  for (std::size_t index = 0; index < crcs.size(); ++index) {
    crc = join(crc, crcs[index], piece(index).size());
  }
  return crc;
}

}  // namespace statekit::detail
