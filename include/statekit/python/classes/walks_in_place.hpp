// walks_in_place.hpp: keeps an assignment from pulling an object away from a walk over it.
#pragma once

#include <cstddef>
#include <memory>

#include <pybind11/pybind11.h>

#include "statekit/core/error.hpp"
#include "statekit/core/os/fork.hpp"
#include "statekit/python/cpython/imports.hpp"
#include "statekit/reflect/walk/walk_in_place.hpp"

namespace statekit::python::detail {

/// The one list of all modules, since one may assign what another walks.
class __attribute__((visibility("hidden"))) WalksInPlace {
 public:
  /// From now on, this module's walks are listed, and its assignments see the others'.
  [[gnu::noinline]] static void join() {
    if (head != nullptr) return;
    const py::handle shared = shared_by_modules<"_walks">([] {
      static core::WalkInPlace* first = nullptr;
      // In a forked child, the other threads' walks are over and their stacks will be reused.
      core::after_fork([] { first = nullptr; });
      return py::capsule(static_cast<const void*>(&first));
    });
    head = static_cast<core::WalkInPlace**>(PyCapsule_GetPointer(shared.ptr(), nullptr));
    core::library_walks = [] { return has_gil() ? head : nullptr; };
  }

  /// For a walk that runs Python code of its own accord, and so has the GIL. With `is_needed`
  /// false, it is not listed.
  template <class T>
  static core::WalkInPlace over(const T& object, bool is_needed = true) {
    const core::WalkList list = [] { return head; };
    return {is_needed ? list : nullptr, std::addressof(object), sizeof(T)};
  }

  static void require_none_over(const void* object, std::size_t size) {
    if (head != nullptr && core::WalkInPlace::any_over(*head, object, size)) refuse();
  }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] static void refuse() {
    throw Error(ErrorDetails{.reason = "cannot assign to an object while it is being read",
                             .hint = "if another thread reads it, guard both with a lock"});
  }

  static inline core::WalkInPlace** head = nullptr;
};

}  // namespace statekit::python::detail
