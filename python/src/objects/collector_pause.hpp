// collector_pause.hpp: turns Python's cycle collector off while a load makes its objects.
#pragma once

#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/core/os/fork.hpp"
#include "statekit/python/cpython/imports.hpp"

namespace statekit::python::detail {

/// Keeps the cycle collector from scanning, again and again, objects that are all still needed.
class CollectorPause {
 public:
  CollectorPause() : is_first_(PyGC_Disable() != 0) { is_paused |= is_first_; }
  CollectorPause(const CollectorPause&) = delete;
  CollectorPause& operator=(const CollectorPause&) = delete;
  ~CollectorPause() {
    if (is_first_) resume();
  }

 private:
  static void resume() {
    if (std::exchange(is_paused, false)) PyGC_Enable();
  }

  static inline bool is_paused = false;
  // The thread that would end the pause may not exist in a forked child.
  static inline const bool resumes_at_fork = core::after_fork([] {
    if (is_paused && has_gil()) resume();
  });

  bool is_first_;
};

}  // namespace statekit::python::detail
