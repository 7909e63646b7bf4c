// load_lock.hpp: the lock on the objects of one load, which cannot deadlock with an interpreter's.
#pragma once

#include <atomic>
#include <mutex>

namespace statekit::detail {

/// Its holder may need an interpreter's lock, such as the GIL: the data can hold that language's
/// objects, and hooks can call its functions. So no thread waits for this lock with that one held.
class LoadLock {
 public:
  /// Locks the mutex, and lets go of the interpreter's lock meanwhile if this thread has it.
  using Wait = void (*)(std::recursive_mutex&);

  /// Set when a library that binds a language is loaded; null in any other library.
  static inline std::atomic<Wait> library_wait{nullptr};

  void lock() {
    if (mutex_.try_lock()) return;
    const Wait own = library_wait;
    const Wait wait = own != nullptr ? own : wait_.load();
    wait != nullptr ? wait(mutex_) : mutex_.lock();
  }
  void unlock() { mutex_.unlock(); }

  /// Makes libraries that know of no interpreter wait as this one does.
  void share_wait() { wait_ = library_wait.load(); }

 private:
  std::recursive_mutex mutex_;
  std::atomic<Wait> wait_{library_wait.load()};
};

}  // namespace statekit::detail
