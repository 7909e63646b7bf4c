// parallel.hpp: spreads independent jobs over a few short-lived threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
#include <vector>

#include "statekit/core/base/borrowed_call.hpp"

namespace statekit::detail {

/// A function of a job's index.
using JobRef = BorrowedCall<std::size_t>;

/// Calls `job(0)` to `job(count - 1)`, which must not throw, on up to `most_threads` threads. The
/// caller's is one of them, so the work is done even where no thread can be started. Before each
/// job of its own it calls `before(index)`, which may throw to stop them all. No thread outlives
/// the call, so there is no pool for a fork to break.
void run_jobs(std::size_t count, std::size_t most_threads, JobRef job, JobRef before = {});

/// The same for jobs that may throw. The error of the first that did is thrown at the end.
void run_fallible_jobs(std::size_t count, std::size_t most_threads, JobRef job, JobRef before = {});

/// The threads that are worth having for jobs that only compute: at least 1, and fewer while other
/// jobs run. So jobs within jobs, or callers on many threads, do not multiply the threads.
std::size_t free_cores() noexcept;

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

#ifndef STATEKIT_COMPILED
#include "statekit/core/os/parallel.ipp"
#endif
