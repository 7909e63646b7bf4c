// mutation_guard.hpp: notices when Python code changes the keys of a dict that a walk is inside.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/python/cpython/imports.hpp"

namespace statekit::python::detail {

/// Lives while a dict is walked. The size alone would not show a key that is moved to the end and
/// so met twice. To keep plain data cheap, the keys are noted only once Python code is about to
/// run.
class MutationGuard {
 public:
  /// `innermost` is the head of the walk's list of these.
  [[gnu::always_inline]] MutationGuard(MutationGuard*& innermost, PyObject* dict)
      : innermost_(innermost), outer_(std::exchange(innermost, this)), dict_(dict) {}
  MutationGuard(const MutationGuard&) = delete;
  MutationGuard& operator=(const MutationGuard&) = delete;
  [[gnu::always_inline]] ~MutationGuard() { innermost_ = outer_; }

  static void before_python_runs(MutationGuard* innermost) {
    for (MutationGuard* open = innermost; open != nullptr && open->keys_.empty();
         open = open->outer_) {
      open->keys_.reserve(static_cast<std::size_t>(PyDict_GET_SIZE(open->dict_)));
      PyObject* key = nullptr;
      for (Py_ssize_t position = 0; PyDict_Next(open->dict_, &position, &key, nullptr) != 0;)
        open->keys_.push_back(py::reinterpret_borrow<py::object>(key));
    }
  }

  [[nodiscard, gnu::always_inline]] bool is_in_place(PyObject* key, std::size_t index) const {
    return keys_.empty() || (index < keys_.size() && keys_[index].ptr() == key);
  }

  /// Empty if no Python code has run.
  [[nodiscard]] const std::vector<py::object>& keys() const { return keys_; }

 private:
  MutationGuard*& innermost_;
  MutationGuard* outer_;
  PyObject* dict_;
  std::vector<py::object> keys_;
};

}  // namespace statekit::python::detail
