// save_queue.ipp: the compiled part of save_queue.hpp.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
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

  struct Failure {
    std::shared_ptr<const void> owner;
    std::exception_ptr error;
  };

  /// The parent's, in a forked child, is only kept from looking like a leak.
  explicit SaveQueue(SaveQueue* parents) : parent(parents) {}

  static SaveQueue& get() {
    // The first use runs no writer yet, so a fork cannot find this half done in one.
    [[maybe_unused]] static const bool exists = [] {
      current = new SaveQueue(nullptr);
      const auto release = [] { current->mutex.unlock(); };
      const auto renew = [] {
        current->mutex.unlock();
        current = new SaveQueue(current);
      };
      earlier_saves_waiter = &await_path;
      return around_fork([] { current->mutex.lock(); }, release, renew) &&
             std::atexit([] { current->finish(); }) == 0;
    }();
    return *current;
  }

  /// Returns when something may have changed.
  void pause(std::unique_lock<std::mutex>& lock, const Poll& poll) {
    using Clock = std::chrono::steady_clock;
    changed.wait_until(lock, Clock::now() + std::chrono::nanoseconds(50'000'000));
    lock.unlock();
    poll();
    lock.lock();
  }

  /// The link to the first turn that has this number or a higher one.
  SaveTurn*& turn_from(std::uint64_t number) {
    SaveTurn** link = &first_turn;
    while (*link != nullptr && (*link)->number_ < number) link = &(*link)->next_;
    return *link;
  }

  [[nodiscard]] bool has_turn(std::uint64_t number) {
    return turn_from(number) != nullptr && turn_from(number)->number_ == number;
  }

  [[nodiscard]] bool has_turn_of(const void* owner) const {
    const SaveTurn* turn = first_turn;
    while (turn != nullptr && turn->owner_ != owner) turn = turn->next_;
    return turn != nullptr;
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
    const std::uint64_t end = queue.next_turn;
    for (const SaveTurn* turn = queue.first_turn; turn != nullptr && turn->number_ < end;) {
      const std::uint64_t number = turn->number_;
      const std::filesystem::path earlier = turn->path_;
      lock.unlock();
      const bool is_same = place_of(earlier) == place_of(path);
      lock.lock();
      // Nothing is done yet of a total that is not known, which must not look like the last report.
      while (is_same && queue.has_turn(number)) queue.pause(lock, [&] { progress(0, 1); });
      turn = queue.turn_from(number + 1);
    }
  }

  void finish() {
    std::unique_lock lock(mutex);
    is_exiting = true;
    while (running != 0 && !is_writer()) changed.wait(lock);
    for (const Failure& failure : failures) {
      try {
        std::rethrow_exception(failure.error);
      } catch (const std::exception& error) {
        std::fprintf(stderr, "statekit: a background save failed: %s\n", error.what());
      } catch (...) {
        std::fputs("statekit: a background save failed\n", stderr);
      }
    }
    failures.clear();
  }

  static inline SaveQueue* current = nullptr;

  SaveQueue* parent;
  std::mutex mutex;
  std::condition_variable changed;
  std::size_t snapshots = 0;
  std::array<SnapshotMemory, most_snapshots> spare;
  SaveTurn* first_turn = nullptr;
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
  while (queue_.snapshots == SaveQueue::most_snapshots) queue_.pause(lock, poll);
  ++queue_.snapshots;
}

STATEKIT_STRUCTOR SnapshotSlot::~SnapshotSlot() {
  const std::lock_guard lock(queue_.mutex);
  if (memory_.data) queue_.spare[queue_.spare[0].data ? 1 : 0] = std::move(memory_);
  --queue_.snapshots;
  queue_.changed.notify_all();
}

STATEKIT_FUNC std::byte* SnapshotSlot::memory(std::size_t size, const PinMemory& pin) {
  const auto suits = [&](const SnapshotMemory& memory) {
    return memory.data && memory.size >= size && (memory.is_pinned || !pin);
  };
  {
    const std::lock_guard lock(queue_.mutex);
    // The smallest that suits, or else the smallest, which a larger one then replaces.
    auto& [first, second] = queue_.spare;
    const auto rank = [&](const SnapshotMemory& each) {
      return suits(each) ? 0 : each.data ? 1 : 2;
    };
    const bool is_first =
        rank(first) != rank(second) ? rank(first) < rank(second) : first.size < second.size;
    memory_ = std::exchange(is_first ? first : second, {});
  }
  if (suits(memory_)) return memory_.data.get();
  memory_ = {};
  size += size / 64 + 4096;  // State grows a little, as a counter does.
  // Whole pages are pinned, so it must be a mapping of its own.
  if (pin) size = std::max(size, smallest_anonymous_mapping);
  std::shared_ptr<std::byte> data = allocate_aligned(size, false);
  if (std::get_deleter<Unmap>(data) != nullptr) keep_from_children(data.get(), size);
  memory_ = {pin ? pin(data, size) : data, size, static_cast<bool>(pin)};
  return memory_.data.get();
}

STATEKIT_STRUCTOR SaveTurn::SaveTurn(std::filesystem::path path, const void* owner)
    : queue_(SaveQueue::get()), path_(std::move(path)), owner_(owner) {
  const std::lock_guard lock(queue_.mutex);
  number_ = queue_.next_turn++;
  queue_.turn_from(number_) = this;
}

STATEKIT_STRUCTOR SaveTurn::~SaveTurn() {
  const std::lock_guard lock(queue_.mutex);
  if (has_begun_) queue_.writer = {};
  queue_.turn_from(number_) = next_;
  queue_.changed.notify_all();
}

STATEKIT_FUNC void SaveTurn::begin() {
  std::unique_lock lock(queue_.mutex);
  while (queue_.first_turn != this) queue_.changed.wait(lock);
  queue_.writer = std::this_thread::get_id();
  has_begun_ = true;
}

STATEKIT_FUNC std::filesystem::path fixed_path(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::path whole = std::filesystem::absolute(path, error);
  return error || path.empty() ? path : whole;
}

/// A save from `start_save`, which `run` deletes.
struct SaveJob {
  static void* run(void* held) noexcept {
    auto* const job = static_cast<SaveJob*>(held);
    SaveQueue& queue = SaveQueue::get();
    job->turn.begin();
    std::exception_ptr error;
    try {
      job->write();
    } catch (...) {
      error = std::current_exception();
      const std::lock_guard lock(queue.mutex);
      queue.failures.push_back({job->owner, error});
    }
    job->write = {};  // Whoever sees the result finds the snapshot's memory free.
    job->on_end(error);
    delete job;
    const std::lock_guard lock(queue.mutex);
    --queue.running;
    queue.changed.notify_all();
    return nullptr;
  }

  std::shared_ptr<const void> owner;  ///< It outlasts the turn, which knows it by its address.
  SaveTurn turn;
  Callback<> write;
  SaveEnd on_end;
};

STATEKIT_FUNC void start_save(const std::filesystem::path& path, const Callback<>& write,
                              const SaveEnd& on_end, const std::shared_ptr<const void>& owner) {
  SaveQueue& queue = SaveQueue::get();
  auto* const job = new SaveJob{owner, SaveTurn(path, owner.get()), write, on_end};
  std::unique_lock lock(queue.mutex);
  ++queue.running;
  const bool is_exiting = queue.is_exiting;
  lock.unlock();
  if (pthread_t thread{};
      !is_exiting && ::pthread_create(&thread, nullptr, &SaveJob::run, job) == 0) {
    ::pthread_detach(thread);
    return;
  }
  SaveJob::run(job);  // The caller's thread will do.
  if (is_exiting) queue.finish();
}

STATEKIT_FUNC void await_saves_of(const void* owner) noexcept {
  SaveQueue& queue = SaveQueue::get();
  std::unique_lock lock(queue.mutex);
  // A progress callback would wait for itself.
  while (queue.has_turn_of(owner) && !queue.is_writer()) queue.changed.wait(lock);
}

STATEKIT_FUNC void forget_failure(const std::exception_ptr& failure) noexcept {
  SaveQueue& queue = SaveQueue::get();
  const std::lock_guard lock(queue.mutex);
  for (auto at = queue.failures.begin(); at != queue.failures.end(); ++at) {
    if (at->error == failure) return void(queue.failures.erase(at));
  }
}

STATEKIT_FUNC void rethrow_failure(const void* owner) {
  SaveQueue& queue = SaveQueue::get();
  const std::lock_guard lock(queue.mutex);
  for (auto at = queue.failures.begin(); at != queue.failures.end(); ++at) {
    if (at->owner.get() != owner) continue;
    const std::exception_ptr error = at->error;
    queue.failures.erase(at);
    std::rethrow_exception(error);
  }
}

STATEKIT_FUNC std::unique_lock<std::mutex> lock_saves() {
  return std::unique_lock(SaveQueue::get().mutex);
}

}  // namespace statekit::detail
