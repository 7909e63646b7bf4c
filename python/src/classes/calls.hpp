// calls.hpp: how a call of a bound class reaches its generated constructor.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <pybind11/pybind11.h>

#include "errors.hpp"
#include "objects/descriptions.hpp"
#include "statekit/python/pybind11/instances.hpp"
#include "statekit/reflect/walk/field_matching.hpp"

namespace statekit::python::detail {

/// A call's arguments, sorted by field. They are borrowed from the caller.
class Arguments {
 public:
  Arguments(const Constructor& constructor, std::span<PyObject* const> positional)
      : constructor_(constructor) {
    const std::size_t count = constructor.parameters.size();
    if (positional.size() > count) refuse_count(positional.size());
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

  [[nodiscard]] std::shared_ptr<void> make(bool overriding = false) const {
    return (overriding ? constructor_.make_overriding : constructor_.make)(given_.data());
  }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] void refuse_count(std::size_t found) const {
    refuse(core::concat("at most ", constructor_.parameters.size(), " arguments"),
           core::concat(found));
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse(std::string_view expected,
                                                     std::string_view found) const {
    throw ConversionError(core::concat(constructor_.info->type->tp_name, "() expected ", expected,
                                       ", found ", found));
  }

  const Constructor& constructor_;
  std::array<PyObject*, core::max_fields> given_;  // Only so many are set as there are fields.
};

inline std::shared_ptr<void> make_object(const Constructor& constructor, const py::tuple& args,
                                         const py::dict& kwargs, bool overriding) {
  Arguments arguments(constructor, {PySequence_Fast_ITEMS(args.ptr()), args.size()});
  for (const auto [keyword, value] : kwargs) arguments.add(keyword.ptr(), value.ptr());
  return arguments.make(overriding);
}

/// From the arguments of a vectorcall.
[[gnu::noinline]] inline std::shared_ptr<void> make_from_vector(
    const Constructor& constructor, std::span<PyObject* const> positional, PyObject* keywords) {
  Arguments arguments(constructor, positional);
  PyObject* const* value = positional.data() + positional.size();
  for (Py_ssize_t at = 0; keywords != nullptr && at < PyTuple_GET_SIZE(keywords); ++at)
    arguments.add(PyTuple_GET_ITEM(keywords, at), *value++);
  return arguments.make();
}

/// The arguments of a vectorcall as `*args` and `**kwargs`.
struct SpreadCall {
  SpreadCall(std::span<PyObject* const> positional, PyObject* keywords) : args(positional.size()) {
    for (std::size_t at = 0; at < positional.size(); ++at) args[at] = py::handle(positional[at]);
    if (keywords == nullptr) return;
    PyObject* const* value = positional.data() + positional.size();
    for (const py::handle keyword : py::handle(keywords)) kwargs[keyword] = py::handle(*value++);
  }

  py::tuple args;
  py::dict kwargs;
};

/// Calls the class as Python would, through `__new__` and all overloads of `__init__`.
[[gnu::noinline]] inline py::object call_in_full(PyObject* cls,
                                                 std::span<PyObject* const> positional,
                                                 PyObject* keywords) {
  const SpreadCall call(positional, keywords);
  return checked(hanging_at_exit(
      [&] { return Py_TYPE(cls)->tp_call(cls, call.args.ptr(), call.kwargs.ptr()); }));
}

/// Whether a call of the class would do nothing before it tries the generated constructor.
inline bool comes_first(const Constructor& constructor) {
  PyTypeObject* type = constructor.info->type;
  return find_method(type, interned<"__init__">()) == constructor.function &&
         type->tp_new == type->tp_base->tp_new &&
         constructor.info->is_first_overload(constructor.function, constructor.overload);
}

/// A call of the class itself, which skips pybind11's dispatch when it can.
[[gnu::noinline, gnu::flatten]] inline PyObject* call_class(const Constructor& constructor,
                                                            PyObject* cls,
                                                            std::span<PyObject* const> positional,
                                                            PyObject* keywords) {
  return guarded(
      [&] {
        if (!comes_first(constructor)) return call_in_full(cls, positional, keywords);
        try {
          const bool is_sorted =
              keywords == nullptr && positional.size() == constructor.parameters.size();
          return constructor.info->create(
              is_sorted ? constructor.make(positional.data())
                        : make_from_vector(constructor, positional, keywords));
        } catch (const ConversionError&) {
          if (!constructor.has_overloads) throw;
        }
        return call_in_full(cls, positional, keywords);
      },
      constructor.info);
}

}  // namespace statekit::python::detail
