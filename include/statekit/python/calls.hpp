// calls.hpp: how a call of a bound class reaches its generated constructor.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include <pybind11/pybind11.h>

#include "statekit/python/errors.hpp"
#include "statekit/python/forms.hpp"
#include "statekit/python/instances.hpp"
#include "statekit/reflect/fields.hpp"

namespace statekit::python::detail {

struct Constructor {
  const ClassInfo* info = nullptr;
  std::span<const std::string_view> parameters;
  /// Gives the instance its object, from an argument or null for each field.
  void (*fill)(PyObject* instance, PyObject* const* given) = nullptr;
  /// Its place among the overloads of `__init__`, which the user may add to.
  const py::detail::function_record* overload = nullptr;
};

/// A call's arguments, sorted by field. They are borrowed from the caller.
class Arguments {
 public:
  Arguments(const Constructor& constructor, std::span<PyObject* const> positional)
      : constructor_(constructor) {
    const std::size_t count = constructor.parameters.size();
    if (positional.size() > count) {
      refuse(core::concat("at most ", count, " arguments"), core::concat(positional.size()));
    }
    for (std::size_t at = 0; at < count; ++at)
      given_[at] = at < positional.size() ? positional[at] : nullptr;
  }

  /// A field whose name is a keyword of Python is spelled with `_` after it.
  [[gnu::noinline]] void add(PyObject* keyword, PyObject* value) {
    const std::span<const std::string_view> names = constructor_.parameters;
    const std::string_view name = PyUnicode_Check(keyword) ? utf8_of(keyword) : "";
    auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end() && name.ends_with('_')) {
      const std::string_view bare = name.substr(0, name.size() - 1);
      if (python_name(bare) == name) found = std::find(names.begin(), names.end(), bare);
    }
    if (found == names.end()) {
      std::string known;
      for (const std::string_view each : names)
        known.append(known.empty() ? "" : ", ").append(each);
      refuse(core::concat("the keywords (", known, ")"),
             core::concat("the unknown field ", core::quote(name)));
    }
    PyObject*& given = given_[static_cast<std::size_t>(found - names.begin())];
    if (given != nullptr) refuse(core::concat("one value for ", core::quote(name)), "two");
    given = value;
  }

  void fill(PyObject* instance) const { constructor_.fill(instance, given_.data()); }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] void refuse(std::string_view expected,
                                                     std::string_view found) const {
    throw ConversionError(core::concat(constructor_.info->type->tp_name, "() expected ", expected,
                                       ", found ", found));
  }

  const Constructor& constructor_;
  std::array<PyObject*, core::max_fields> given_;  // Only so many are set as there are fields.
};

/// The way of `__init__`, which subclasses take.
inline void initialise(const Constructor& constructor, PyObject* instance, const py::args& args,
                       const py::kwargs& kwargs) {
  Arguments arguments(constructor, {PySequence_Fast_ITEMS(args.ptr()), args.size()});
  for (const auto [keyword, value] : kwargs) arguments.add(keyword.ptr(), value.ptr());
  arguments.fill(instance);
}

/// Calls the class as Python would, through `__new__` and all overloads of `__init__`.
[[gnu::noinline]] inline py::object call_in_full(PyObject* cls,
                                                 std::span<PyObject* const> positional,
                                                 PyObject* keywords) {
  const py::tuple args(positional.size());
  for (std::size_t at = 0; at < positional.size(); ++at) args[at] = py::handle(positional[at]);
  const py::dict kwargs;
  PyObject* const* value = positional.data() + positional.size();
  if (keywords != nullptr) {
    for (const py::handle keyword : py::handle(keywords)) kwargs[keyword] = py::handle(*value++);
  }
  return checked(Py_TYPE(cls)->tp_call(cls, args.ptr(), kwargs.ptr()));
}

/// A call of the class itself. While the generated constructor is the first overload, it is tried
/// directly, and its error is the one reported if no other fits.
[[gnu::noinline]] inline PyObject* call_class(const Constructor& constructor, PyObject* cls,
                                              std::span<PyObject* const> positional,
                                              PyObject* keywords) {
  return guarded([&] {
    if (!is_first_constructor(*constructor.info, constructor.overload))
      return call_in_full(cls, positional, keywords);
    try {
      Arguments arguments(constructor, positional);
      for (Py_ssize_t at = 0; keywords != nullptr && at < PyTuple_GET_SIZE(keywords); ++at) {
        arguments.add(PyTuple_GET_ITEM(keywords, at),
                      positional.data()[positional.size() + static_cast<std::size_t>(at)]);
      }
      py::object instance = new_instance(*constructor.info);
      arguments.fill(instance.ptr());
      return instance;
    } catch (const ConversionError&) {
      if (constructor.overload->next == nullptr) throw;
      try {
        return call_in_full(cls, positional, keywords);
      } catch (const py::error_already_set& error) {
        if (!is_overload_mismatch(error)) throw;
      }
      throw;
    }
  });
}

}  // namespace statekit::python::detail
