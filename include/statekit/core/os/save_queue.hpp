// save_queue.hpp: the memory of background saves, their order, and the threads that run them.
//
// There is one queue. A forked child starts with an empty one: what is pending is the parent's.
// Every file that includes statekit.hpp compiles this, so it instantiates few templates.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>

#include "statekit/core/base/callback.hpp"

namespace statekit::detail {

struct SaveQueue;

/// Is called some twenty times a second during a wait, and may throw to end it.
using Poll = Callback<>;

/// Gives the same memory, which a device can write directly for as long as the result lives.
using PinMemory =
    std::function<std::shared_ptr<std::byte>(const std::shared_ptr<std::byte>&, std::size_t)>;

struct SnapshotMemory {
  std::shared_ptr<std::byte> data{};
  std::size_t size = 0;
  bool is_pinned = false;
};

/// The right to hold a snapshot. Only two exist at once, and each passes its memory on to a later.
class SnapshotSlot {
 public:
  /// Waits until one is free.
  explicit SnapshotSlot(const Poll& poll);
  SnapshotSlot(const SnapshotSlot&) = delete;
  SnapshotSlot& operator=(const SnapshotSlot&) = delete;
  ~SnapshotSlot();

  /// At least `size` bytes, which hold anything, and last as long as this. Call it once.
  std::byte* memory(std::size_t size, const PinMemory& pin);

 private:
  SaveQueue& queue_;
  SnapshotMemory memory_;
};

/// A place in the line of saves, which are written one at a time.
class SaveTurn {
 public:
  /// `path` is absolute, or a URL. `owner` is whoever may wait for its own saves.
  explicit SaveTurn(std::filesystem::path path, const void* owner = nullptr);
  SaveTurn(const SaveTurn&) = delete;
  SaveTurn& operator=(const SaveTurn&) = delete;
  ~SaveTurn();

  /// Waits for the turns before it. The calling thread is then the writer, and must destroy this.
  void begin();

 private:
  friend SaveQueue;

  SaveQueue& queue_;
  std::filesystem::path path_;
  const void* owner_;
  std::uint64_t number_;
  SaveTurn* next_ = nullptr;
  bool has_begun_ = false;
};

/// `path` as it is to be understood whatever the working folder becomes.
std::filesystem::path fixed_path(const std::filesystem::path& path);

/// Is given the failure of a save, or null.
using SaveEnd = Callback<const std::exception_ptr&>;

/// Runs `write` in its turn on a thread of its own, for which the program's exit waits. A failure
/// is printed at that exit, unless it has been forgotten by then.
void start_save(const std::filesystem::path& path, const Callback<>& write, const SaveEnd& on_end,
                const std::shared_ptr<const void>& owner = nullptr);

void forget_failure(const std::exception_ptr& failure) noexcept;

void await_saves_of(const void* owner) noexcept;

/// Throws the earliest failure among the saves of `owner`, if there is any, and forgets it.
void rethrow_failure(const void* owner);

/// For a little state that writers share with other threads. No fork happens while it is held.
std::unique_lock<std::mutex> lock_saves();

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/core/os/save_queue.ipp"
#endif
