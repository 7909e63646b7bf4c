// type_check.hpp: lends a load's machinery to `statekit._classes.TypeCheck`, and reports for it.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <pybind11/pybind11.h>

#include "objects/class_table.hpp"
#include "objects/containers.hpp"
#include "objects/conversion.hpp"

namespace statekit::python::detail {

class TypeCheck {
 public:
  /// All must outlive it.
  TypeCheck(const core::WalkContext& context, const BuildOptions& options, core::Budget& collisions)
      : context_(context), options_(options), collisions_(collisions) {}
  TypeCheck(const TypeCheck&) = delete;
  TypeCheck& operator=(const TypeCheck&) = delete;
  ~TypeCheck() = default;

  /// What the Python object's method of this name makes. A misfit is a `ConversionError`.
  template <AttributeName Method, class... Arguments>
  py::object run(const Arguments&... arguments) {
    py::object made =
        call_python(context_, [&] { return attribute<Method>(checker())(arguments...); });
    if (is_instance(made.ptr(), attribute<"Misfit">(classes_module()))) refuse(made);
    return made;
  }

 private:
  py::handle checker() {
    if (options_.type_check) return options_.type_check;
    if (!checker_) {
      checker_ = attribute<"TypeCheck">(classes_module())(
          py::cpp_function([this](py::handle value, py::handle cls) { return read(value, cls); }),
          py::cpp_function([this](const py::list& children, bool is_dict) {
            return make_table(children, is_dict ? Kind::Dict : Kind::Set);
          }));
    }
    return checker_;
  }

  /// An instance of `cls`, as the load would have made it from what `value` was stored as.
  [[nodiscard]] py::object read(py::handle value, py::handle cls) const {
    BuildOptions options = options_;
    options.type = cls;
    options.type_check = checker_;
    const WalkOptions walk{.opaque = true, .limits = options.load.limits};
    return object_of(value_of(value, walk), options);
  }

  py::object make_table(const py::list& children, Kind kind) {
    std::vector<py::object> held;
    for (const py::handle child : children) held.push_back(as_object(child));
    const core::WalkContext context(core::Activity::Converting, context_.max_depth());
    return make_container(context, kind, held, collisions_);
  }

  [[noreturn]] void refuse(py::handle misfit) const {
    std::string suffix;
    for (const py::handle step : attribute<"steps">(misfit)) {
      if (PyUnicode_Check(step.ptr())) {
        const std::string path(utf8_of(step.ptr()));
        suffix += path.starts_with('[') ? path : "." + path;
      } else {
        const auto [index, key] = step.cast<std::pair<std::size_t, py::object>>();
        suffix += name_python_key(key.ptr(), index);
      }
    }
    throw ConversionError(ErrorDetails{.reason = attribute<"reason">(misfit).cast<std::string>(),
                                       .path = context_.path(suffix)});
  }

  const core::WalkContext& context_;
  const BuildOptions& options_;
  core::Budget& collisions_;
  py::object checker_;
};

}  // namespace statekit::python::detail
