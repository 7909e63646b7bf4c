// hash_flood_guard.hpp: finds keys that would make building a dict or a set take quadratic time.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "objects/descriptions.hpp"
#include "statekit/core/limits.hpp"
#include "statekit/core/walk/context.hpp"

namespace statekit::python::detail {

/// Python hashes numbers and tuples alike in every run, so a file can hold keys with one hash, or
/// with hashes that crowd one run of slots. This places the hashes as CPython will, and charges for
/// the probes and comparisons beyond what ordinary keys need.
class HashFloodGuard {
 public:
  static constexpr std::size_t most_unguarded = 64;

  HashFloodGuard(const core::WalkContext& context, core::Budget& budget, bool is_dict)
      : context_(context), budget_(budget), is_dict_(is_dict) {}

  void add(PyObject* key, Py_hash_t hash) {
    // From 3.11, a dict of strs is rebuilt for its first other key.
    const bool ends_strs = std::exchange(only_strs_, only_strs_ && PyUnicode_CheckExact(key)) &&
                           !only_strs_ && !hashes_.empty() && PY_VERSION_HEX >= 0x030B0000;
    if (is_dict_ && (ends_strs || hashes_.size() >= 2 * slots_.size() / 3))
      rebuild(std::bit_ceil(3 * hashes_.size() | 7U), hashes_);
    hashes_.push_back(hash);
    const std::size_t equal_hashes = place(hash);
    if (equal_hashes > free_comparisons)
      charge(core::saturating_multiply(equal_hashes - free_comparisons, weight_of(key)));
    if (!is_dict_ && 5 * hashes_.size() >= 3 * (slots_.size() - 1)) {
      const std::size_t least = hashes_.size() * (hashes_.size() > 50000 ? 2 : 4);
      rebuild(std::bit_ceil(least + 1), std::vector(slots_));
    }
  }

 private:
  static constexpr Py_hash_t empty = -1;  // No object has this hash.
  static constexpr std::size_t free_comparisons = 16;
  static constexpr std::size_t free_jumps = 48;

  /// Gives the number of equal hashes on the way.
  std::size_t place(Py_hash_t hash) {
    const std::size_t mask = slots_.size() - 1;
    const std::size_t run = is_dict_ ? 0 : 9;  // A set also tries the slots that follow.
    std::size_t equal_hashes = 0;
    auto perturbation = static_cast<std::size_t>(hash);
    for (std::size_t at = perturbation & mask, jumps = 0;; ++jumps) {
      const std::size_t last = at + run <= mask ? at + run : at;
      for (std::size_t slot = at; slot <= last; ++slot) {
        if (slots_[slot] == empty) {
          slots_[slot] = hash;
          if (jumps > free_jumps) charge(8 * (jumps - free_jumps));
          return equal_hashes;
        }
        equal_hashes += slots_[slot] == hash ? 1U : 0U;
      }
      perturbation >>= 5U;
      at = (5 * at + 1 + perturbation) & mask;
    }
  }

  void rebuild(std::size_t size, const std::vector<Py_hash_t>& in_order) {
    slots_.assign(size, empty);
    for (const Py_hash_t hash : in_order) {
      if (hash != empty) place(hash);
    }
  }

  /// The most that comparing a key with another can cost. Hashing it has walked as far.
  static std::uint64_t weight_of(PyObject* key) {
    if (PyUnicode_Check(key))
      return core::cost::key_comparison + static_cast<std::uint64_t>(PyUnicode_GET_LENGTH(key)) / 2;
    if (PyBytes_Check(key))
      return core::cost::key_comparison + static_cast<std::uint64_t>(PyBytes_GET_SIZE(key)) / 2;
    if (PyLong_Check(key)) {
      const py::handle type = reinterpret_cast<PyObject*>(&PyLong_Type);
      return core::cost::key_comparison +
             attribute<"bit_length">(type)(py::handle(key)).cast<std::uint64_t>() / 32;
    }
    if (PyTuple_Check(key)) return weight_of_all(key);
    if (PyFrozenSet_Check(key)) {  // Its own elements may collide.
      return core::saturating_multiply(weight_of_all(key),
                                       static_cast<std::uint64_t>(PySet_GET_SIZE(key)) + 1);
    }
    if (!PyType_HasFeature(Py_TYPE(key), Py_TPFLAGS_HEAPTYPE)) return core::cost::key_comparison;
    constexpr std::uint64_t python_call = 64 * core::cost::key_comparison;  // A record's `__eq__`.
    if (!is_instance(key, attribute<"Record">(records_module()))) return python_call;
    const py::object fields = checked(PyObject_GenericGetDict(key, nullptr));
    return core::saturating_add(python_call, weight_of_all(checked(PyDict_Values(fields.ptr()))));
  }

  static std::uint64_t weight_of_all(py::handle parts) {
    std::uint64_t weight = core::cost::key_comparison;
    for (const py::handle part : parts)
      weight = core::saturating_add(weight, weight_of(part.ptr()));
    return weight;
  }

  void charge(std::uint64_t cost) {
    if (budget_.try_charge(cost)) return;
    ErrorDetails details = budget_.refusal(cost, 1);
    details.reason = core::concat(
        "expected keys that Python hashes apart, found so many that "
        "collide that the work ",
        details.reason);
    details.path = context_.path();
    throw DecodeError(std::move(details));
  }

  const core::WalkContext& context_;
  core::Budget& budget_;
  bool is_dict_;
  bool only_strs_ = true;
  std::vector<Py_hash_t> hashes_;
  std::vector<Py_hash_t> slots_ = std::vector<Py_hash_t>(8, empty);
};

}  // namespace statekit::python::detail
