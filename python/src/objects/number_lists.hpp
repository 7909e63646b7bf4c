// number_lists.hpp: hands a sequence of plain ints, or of plain floats, to a sink whole.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "objects/descriptions.hpp"

namespace statekit::python::detail {

class NumberLists {
 public:
  /// `sequence` is a list or a tuple. False, with nothing written, if it holds anything else.
  template <class Out>
  [[gnu::always_inline]] bool emit(Out& sink, Kind kind, PyObject* sequence) {
    const std::span items(PySequence_Fast_ITEMS(sequence),
                          static_cast<std::size_t>(Py_SIZE(sequence)));
    if (items.empty()) return false;
    if (PyFloat_CheckExact(items[0])) {
      return gather(sink, kind, items, reals_, [](PyObject* item, double& out) {
        return PyFloat_CheckExact(item) && (out = PyFloat_AS_DOUBLE(item), true);
      });
    }
    return PyLong_CheckExact(items[0]) &&
           gather(sink, kind, items, integers_, [](PyObject* item, std::int64_t& out) {
             return PyLong_CheckExact(item) && read_int64(item, out);
           });
  }

 private:
  template <class Out, class Number, class Read>
  [[gnu::always_inline]] static bool gather(Out& sink, Kind kind, std::span<PyObject* const> items,
                                            std::vector<Number>& numbers, Read read) {
    if (numbers.size() < items.size()) numbers.resize(items.size());
    for (std::size_t at = 0; at < items.size(); ++at) {
      if (!read(items[at], numbers[at])) return false;
    }
    sink.numbers(kind, std::span<const Number>(numbers.data(), items.size()));
    return true;
  }

  std::vector<std::int64_t> integers_;
  std::vector<double> reals_;
};

}  // namespace statekit::python::detail
