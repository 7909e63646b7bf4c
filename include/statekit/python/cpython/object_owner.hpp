// object_owner.hpp: a reference to a Python object that C++ may drop anywhere, at any time.
#pragma once

#include <atomic>
#include <memory>
#include <new>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/core/base/release.hpp"
#include "statekit/python/cpython/imports.hpp"

namespace statekit::python::detail {

/// Drops a reference. A thread without the GIL never waits for it, since the holder may be joining
/// that thread: it leaves the reference in a list for the interpreter. Once the interpreter has
/// begun to exit, references are left alone.
class ReleaseObject {
 public:
  void operator()(PyObject* object) const noexcept {
    if (object == nullptr || Py_IsInitialized() == 0) return;
    if (!has_gil()) {
      defer(object);
    } else if (Py_REFCNT(object) > 1) {
      Py_DECREF(object);
    } else {
      // The object may hold another through C++, where Python's own guard on depth does not reach.
      core::release_without_recursion(py::reinterpret_steal<py::object>(object));
    }
  }

  /// Drops what other threads have left.
  static void drain() noexcept {
    if (deferred.load(std::memory_order_relaxed) == nullptr) return;
    for (Node* node = deferred.exchange(nullptr); node != nullptr;) {
      const std::unique_ptr<Node> done(std::exchange(node, node->next));
      Py_DECREF(done->object);
    }
  }

 private:
  struct Node {
    PyObject* object;
    Node* next;
  };

  static void defer(PyObject* object) noexcept {
    auto* node = new (std::nothrow) Node{object, nullptr};
    if (node == nullptr) return;
    Node* head = deferred.load();
    do {
      node->next = head;
    } while (!deferred.compare_exchange_weak(head, node));
    if (head != nullptr) return;  // Whoever began the list has asked already.
    // If the interpreter's queue is full, the next `keep_alive` drains the list instead.
    Py_AddPendingCall(
        [](void*) {
          drain();
          return 0;
        },
        nullptr);
  }

  static inline std::atomic<Node*> deferred{nullptr};
};

/// Keeps `object` alive. Copies of the result may be dropped on any thread, with or without the
/// GIL, and after the interpreter has exited. Its `get()` is the `PyObject*`.
inline std::shared_ptr<void> keep_alive(py::object object) {
  ReleaseObject::drain();
  return {object.release().ptr(), ReleaseObject{}};
}

/// The object that `owner` keeps alive, or null if `keep_alive` did not make it.
inline py::handle kept_object(const std::shared_ptr<void>& owner) noexcept {
  return std::get_deleter<ReleaseObject>(owner) != nullptr ? static_cast<PyObject*>(owner.get())
                                                           : nullptr;
}

}  // namespace statekit::python::detail
