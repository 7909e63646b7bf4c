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
    if (items.empty() || Py_TYPE(items.front()) != Py_TYPE(items.back())) return false;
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
    if (numbers.size() < items.size()) grow(numbers, items.size());
    Number* to = numbers.data();
    for (PyObject* item : items) {
      if (!read(item, *to++)) [[unlikely]]
        return false;
    }
    sink.numbers(kind, std::span<const Number>(numbers.data(), items.size()));
    return true;
  }

  template <class Number>
  [[gnu::noinline]] static void grow(std::vector<Number>& numbers, std::size_t size) {
    numbers.resize(size);
  }

  std::vector<std::int64_t> integers_;
  std::vector<double> reals_;
};

}  // namespace statekit::python::detail
