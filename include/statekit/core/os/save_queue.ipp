// save_queue.ipp: the compiled part of save_queue.hpp.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "statekit/core/error.hpp"
#include "statekit/core/os/earlier_saves.hpp"
#include "statekit/core/os/fork.hpp"
#include "statekit/core/os/memory.hpp"
#include "statekit/core/os/save_queue.hpp"

namespace statekit::detail {

/// It is never destroyed, since a writer may outlast the program's static objects.
struct SaveQueue {
  static constexpr std::size_t most_snapshots = 2;

  struct Turn {
    std::filesystem::path path;
    const void* owner;
  };

  struct Failure {
    std::shared_ptr<const void> owner;
    std::exception_ptr error;
  };

  /// The parent's, in a forked child, is only kept from looking like a leak.
  explicit SaveQueue(SaveQueue* parents) : parent(parents) { spare.reserve(most_snapshots); }

  static SaveQueue& get() {
    // The first use runs no writer yet, so a fork cannot find this half done in one.
    [[maybe_unused]] static const bool exists = [] {
      current = new SaveQueue(nullptr);
      const auto release = [] { current->mutex.unlock(); };
      const auto renew = [] {
        current->mutex.unlock();
        current = new SaveQueue(current);
      };
      await_earlier_saves = &await_path;
      return around_fork([] { current->mutex.lock(); }, release, renew) &&
             std::atexit([] { current->finish(); }) == 0;
    }();
    return *current;
  }

  template <class Condition>
  void wait(std::unique_lock<std::mutex>& lock, const Poll& poll, const Condition& is_met) {
    while (!changed.wait_for(lock, std::chrono::milliseconds(50), is_met)) {
      lock.unlock();
      poll();
      lock.lock();
    }
  }

  [[nodiscard]] bool is_writer() const { return writer == std::this_thread::get_id(); }

  /// The same for two names of one file, as far as links are concerned.
  static std::filesystem::path place_of(const std::filesystem::path& path) {
    std::error_code error;
    std::filesystem::path place = std::filesystem::weakly_canonical(fixed_path(path), error);
    return error ? path : place;
  }

  static void await_path(const std::filesystem::path& path, const Progress& progress) {
    SaveQueue& queue = get();
    std::unique_lock lock(queue.mutex);
    if (queue.is_writer()) return;
    const std::map<std::uint64_t, Turn> earlier = queue.turns;
    for (const auto& turn : earlier) {
      lock.unlock();
      const bool is_same = place_of(turn.second.path) == place_of(path);
      lock.lock();
      // Nothing is done yet of a total that is not known, which must not look like the last report.
      queue.wait(
          lock, [&] { progress(0, 1); },
          [&] { return !is_same || !queue.turns.contains(turn.first); });
    }
  }

  void finish() {
    std::unique_lock lock(mutex);
    is_exiting = true;
    if (!is_writer()) changed.wait(lock, [&] { return running == 0; });
    for (const Failure& failure : std::exchange(failures, {})) {
      try {
        std::rethrow_exception(failure.error);
      } catch (const std::exception& error) {
        std::fprintf(stderr, "statekit: a background save failed: %s\n", error.what());
      } catch (...) {
        std::fputs("statekit: a background save failed\n", stderr);
      }
    }
  }

  static inline SaveQueue* current = nullptr;

  SaveQueue* parent;
  std::mutex mutex;
  std::condition_variable changed;
  std::size_t snapshots = 0;
  std::vector<SnapshotMemory> spare;
  std::map<std::uint64_t, Turn> turns;
  std::uint64_t next_turn = 0;
  std::thread::id writer;
  std::size_t running = 0;  ///< The saves from `start_save` that have not ended.
  std::vector<Failure> failures;
  bool is_exiting = false;
};

STATEKIT_STRUCTOR SnapshotSlot::SnapshotSlot(const Poll& poll) : queue_(SaveQueue::get()) {
  std::unique_lock lock(queue_.mutex);
  if (queue_.is_writer()) {
    throw Error(ErrorDetails{.reason = "cannot start a background save from within another",
                             .hint = "start it after that one, not in its progress callback"});
  }
  queue_.wait(lock, poll, [&] { return queue_.snapshots < SaveQueue::most_snapshots; });
  ++queue_.snapshots;
}

STATEKIT_STRUCTOR SnapshotSlot::~SnapshotSlot() {
  const std::lock_guard lock(queue_.mutex);
  if (memory_.data) queue_.spare.push_back(std::move(memory_));
  --queue_.snapshots;
  queue_.changed.notify_all();
}

STATEKIT_FUNC std::byte* SnapshotSlot::memory(std::size_t size, const PinMemory& pin) {
  const auto suits = [&](const SnapshotMemory& memory) {
    return memory.data && memory.size >= size && (memory.is_pinned || !pin);
  };
  {
    const std::lock_guard lock(queue_.mutex);
    const auto best = std::min_element(
        queue_.spare.begin(), queue_.spare.end(), [&](const auto& left, const auto& right) {
          return suits(left) != suits(right) ? suits(left) : left.size < right.size;
        });
    if (best != queue_.spare.end()) {
      memory_ = std::move(*best);
      queue_.spare.erase(best);
    }
  }
  if (suits(memory_)) return memory_.data.get();
  memory_ = {};
  size += size / 64 + 4096;  // State grows a little, as a counter does.
  // Whole pages are pinned, so it must be a mapping of its own.
  if (pin) size = std::max(size, std::size_t{4} << 20U);
  std::shared_ptr<std::byte> data = allocate_aligned(size, false);
  if (std::get_deleter<Unmap>(data) != nullptr) keep_from_children(data.get(), size);
  memory_ = {pin ? pin(data, size) : data, size, static_cast<bool>(pin)};
  return memory_.data.get();
}

STATEKIT_STRUCTOR SaveTurn::SaveTurn(std::filesystem::path path, const void* owner)
    : queue_(SaveQueue::get()) {
  const std::lock_guard lock(queue_.mutex);
  number_ = queue_.next_turn++;
  queue_.turns.emplace(number_, SaveQueue::Turn{std::move(path), owner});
}

STATEKIT_STRUCTOR SaveTurn::~SaveTurn() {
  const std::lock_guard lock(queue_.mutex);
  if (has_begun_) queue_.writer = {};
  queue_.turns.erase(number_);
  queue_.changed.notify_all();
}

STATEKIT_FUNC void SaveTurn::begin() {
  std::unique_lock lock(queue_.mutex);
  queue_.changed.wait(lock, [&] { return queue_.turns.begin()->first == number_; });
  queue_.writer = std::this_thread::get_id();
  has_begun_ = true;
}

STATEKIT_FUNC std::filesystem::path fixed_path(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::path whole = std::filesystem::absolute(path, error);
  return error || path.empty() ? path : whole;
}

STATEKIT_FUNC std::future<void> start_save(const std::filesystem::path& path,
                                           std::function<void()> write,
                                           std::shared_ptr<const void> owner) {
  struct Job {
    std::function<void()> write;
    std::shared_ptr<const void> owner;
    std::promise<void> promise{};
    std::unique_ptr<SaveTurn> turn{};
  };
  SaveQueue& queue = SaveQueue::get();
  const auto job = std::make_shared<Job>(Job{std::move(write), std::move(owner)});
  job->turn = std::make_unique<SaveTurn>(path, job->owner.get());
  std::future<void> future = job->promise.get_future();
  const auto run = [job, &queue] {
    job->turn->begin();
    std::exception_ptr error;
    try {
      job->write();
    } catch (...) {
      error = std::current_exception();
    }
    job->write = nullptr;  // Whoever sees the result finds the snapshot's memory free.
    if (error) {
      const std::lock_guard lock(queue.mutex);
      queue.failures.push_back({job->owner, error});
    }
    error ? job->promise.set_exception(error) : job->promise.set_value();
    job->turn.reset();
    const std::lock_guard lock(queue.mutex);
    --queue.running;
    queue.changed.notify_all();
  };

  std::unique_lock lock(queue.mutex);
  ++queue.running;
  const bool is_exiting = queue.is_exiting;
  lock.unlock();
  try {
    if (!is_exiting) {
      std::thread(run).detach();
      return future;
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller's thread will do.
  }
  run();
  if (is_exiting) queue.finish();
  return future;
}

STATEKIT_FUNC void await_saves_of(const void* owner) noexcept {
  SaveQueue& queue = SaveQueue::get();
  std::unique_lock lock(queue.mutex);
  // A progress callback would wait for itself.
  queue.changed.wait(lock, [&] {
    return queue.is_writer() ||
           std::none_of(queue.turns.begin(), queue.turns.end(),
                        [&](const auto& turn) { return turn.second.owner == owner; });
  });
}

STATEKIT_FUNC void rethrow_failure(const void* owner) {
  SaveQueue& queue = SaveQueue::get();
  const std::lock_guard lock(queue.mutex);
  const auto found = std::find_if(queue.failures.begin(), queue.failures.end(),
                                  [&](const auto& each) { return each.owner.get() == owner; });
  if (found == queue.failures.end()) return;
  const std::exception_ptr error = found->error;
  queue.failures.erase(found);
  std::rethrow_exception(error);
}

STATEKIT_FUNC std::unique_lock<std::mutex> lock_saves() {
  return std::unique_lock(SaveQueue::get().mutex);
}

}  // namespace statekit::detail
