// gil.hpp: letting go of the GIL, in a way that a daemon thread survives the interpreter's exit.
#pragma once

#include <Python.h>

#include <mutex>

#include "statekit/reflect/walk/load_lock.hpp"

namespace statekit::python::detail {

/// Runs a C API call in which this thread may wait for the GIL. Before 3.14, an exiting interpreter
/// ends such a thread by unwinding it, which would run our destructors without the GIL or abort the
/// process. So the thread sleeps here until the process ends, as it does in later versions.
template <class Call>
auto hanging_at_exit(Call call) noexcept {
  try {
    return call();
  } catch (...) {
    PyThread_type_lock never = PyThread_allocate_lock();
    while (true) PyThread_acquire_lock(never, WAIT_LOCK);
  }
}

/// Unlike `PyGILState_Check`, it is right when there are subinterpreters, and after the exit.
inline bool has_gil() noexcept {
  PyThreadState* own = Py_IsInitialized() != 0 ? PyGILState_GetThisThreadState() : nullptr;
#if PY_VERSION_HEX >= 0x030D0000
  return own != nullptr && own == PyThreadState_GetUnchecked();
#else
  return own != nullptr && own == _PyThreadState_UncheckedGet();
#endif
}

/// Lets go of the GIL while it lives, if this thread has it.
class WithoutGil {
 public:
  WithoutGil() : state_(has_gil() ? PyEval_SaveThread() : nullptr) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  [[gnu::noinline]] ~WithoutGil() {
    if (state_ != nullptr) hanging_at_exit([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_;
};

/// Each library has its own copy of the hook, so each that binds Python sets it.
inline const bool loads_wait_without_gil = []() noexcept {
  statekit::detail::LoadLock::library_wait = [](std::recursive_mutex& mutex) {
    const WithoutGil unlocked;
    mutex.lock();
  };
  return true;
}();

}  // namespace statekit::python::detail
