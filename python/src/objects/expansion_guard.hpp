// expansion_guard.hpp: bounds what immutable objects expand to. They have no identity in stored
// state, so a walk spells one out each time it meets it: a tuple that holds another twice, 60
// levels down, would never end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/python/cpython/imports.hpp"
#include "statekit/reflect/walk/identity.hpp"

namespace statekit::python::detail {

class ExpansionGuard {
 public:
  /// Up to this size, an object may recur as often as it is referred to.
  static constexpr std::size_t small_size = 256;

  /// The default is generous, as it may stand between a program and saving its own state.
  explicit ExpansionGuard(std::optional<std::uint64_t> max_bytes)
      : limit_(max_bytes.value_or(std::uint64_t{4} << 30U)) {}

  static bool is_container(PyObject* object) {
    return PyTuple_Check(object) || PyFrozenSet_CheckExact(object) || PySlice_Check(object);
  }

  /// Charges for all in `object` that was met before, down to the mutable objects inside it.
  [[gnu::noinline]] void charge(core::WalkContext& context, PyObject* object) {
    fresh_ = 0;
    const std::uint64_t size = expanded_size(context, object);
    repeated_ = core::saturating_add(repeated_, size - fresh_);
    if (repeated_ <= limit_) return;
    context.fail_over_limit(
        {.reason = core::concat("spelling out values each time they recur takes more than the ",
                                "limit of ", limit_, " bytes"),
         .hint = "if you trust the input, raise limits.max_bytes"});
  }

 private:
  // Roughly what they take when written, and for a container when built as a Value.
  static constexpr std::uint64_t element_size = 2;
  static constexpr std::uint64_t container_size = 48;

  // NOLINTNEXTLINE(misc-no-recursion): the context bounds the depth.
  std::uint64_t expanded_size(core::WalkContext& context, PyObject* object) {
    const bool has_parts = is_container(object);
    std::uint64_t size = has_parts ? container_size : leaf_size(object);
    if (!has_parts && size <= small_size) return fresh_ += size, size;
    if (const std::uint64_t known = size_known_of(object)) return known;
    fresh_ += size;
    const auto held = py::reinterpret_borrow<py::object>(object);
    if (has_parts) {
      const core::PathFrame frame(context);
      for (const py::handle part : parts_of(held)) {
        size = core::saturating_add(size, expanded_size(context, part.ptr()));
      }
    }
    if (size > small_size) {
      sizes_[sizes_.meet({object}).first] = size;
      kept_.push_back(held);
    }
    return size;
  }

  [[nodiscard]] std::uint64_t size_known_of(PyObject* object) {
    std::uint64_t size = 0;
    sizes_.for_each_at(object, [&](std::size_t id) { size = sizes_[id]; });
    return size;
  }

  static std::uint64_t leaf_size(PyObject* object) {
    Py_ssize_t length = 0;
    int overflow = 0;
    if (PyUnicode_Check(object)) {
      length = PyUnicode_GET_LENGTH(object);
    } else if (PyBytes_Check(object) || PyByteArray_Check(object)) {
      length = Py_SIZE(object);
    } else if (PyLong_Check(object) &&
               (PyLong_AsLongLongAndOverflow(object, &overflow), overflow != 0)) {
      const py::handle type = reinterpret_cast<PyObject*>(&PyLong_Type);
      length = attribute<"bit_length">(type)(py::handle(object)).cast<Py_ssize_t>() / 8;
    }
    return element_size + static_cast<std::uint64_t>(length);
  }

  static py::tuple parts_of(const py::object& container) {
    if (!PySlice_Check(container.ptr())) return container;
    const auto* slice = reinterpret_cast<PySliceObject*>(container.ptr());
    return checked(PyTuple_Pack(3, slice->start, slice->stop, slice->step));
  }

  std::uint64_t limit_;
  std::uint64_t repeated_ = 0;
  std::uint64_t fresh_ = 0;  ///< Of the size being measured, what is not known to have been met.
  core::IdentityMap<std::uint64_t> sizes_;
  std::vector<py::object> kept_;  ///< So that no address in `sizes_` is reused.
};

}  // namespace statekit::python::detail
