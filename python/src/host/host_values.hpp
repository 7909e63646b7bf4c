// host_values.hpp: Python callables and pending results as Values that any thread can use.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "host/probes.hpp"
#include "objects/conversion.hpp"
#include "objects/held_objects.hpp"
#include "statekit/value/function.hpp"

namespace statekit::python::detail {

/// See host_conversion.hpp. With `waits`, nothing in the result is deferred.
inline Value convert_object(const SharedSetup& setup, py::handle object, bool waits,
                            const ConvertOptions& options = {});

inline py::object restore_object(const HostSetup& setup, const Value& value, TensorStyle tensors) {
  BuildOptions options{.tensors = tensors, .only_views = true};
  options.load.limits.max_depth = setup.host.max_depth;
  return object_of(value, options);
}

inline py::object restore_object(const HostSetup& setup, const Value& value) {
  return restore_object(setup, value, setup.host.tensors);
}

inline py::object restore_tuple(const HostSetup& setup, std::span<const Value> values) {
  return restore_object(setup, Value::tuple({values.begin(), values.end()}));
}

inline void require_interpreter() {
  if (Py_IsInitialized() == 0) throw Error("expected a running Python, found that it has exited");
}

/// Calls `callable`, and returns to Python as `origin`.
class PythonFunction final : public Function, public HoldsObject {
 public:
  PythonFunction(SharedSetup setup, std::string name, py::handle origin, py::object callable,
                 std::shared_ptr<const Function> backward = nullptr)
      : HoldsObject(origin),
        setup_(std::move(setup)),
        name_(std::move(name)),
        callable_(keep_alive(std::move(callable))),
        backward_(std::move(backward)) {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] std::shared_ptr<const Function> backward() const override { return backward_; }

  [[nodiscard]] Value call(std::span<const Value> arguments, const Value& keywords) const override {
    require_interpreter();
    const py::gil_scoped_acquire gil;
    const py::object named =
        keywords.is_none()
            ? py::object()
            : restore_object(*setup_, core::require_kind(keywords, core::kind_set(Kind::Dict),
                                                         "a dict of keyword arguments"));
    const py::object result = checked(PyObject_Call(
        kept_object(callable_).ptr(), restore_tuple(*setup_, arguments).ptr(), named.ptr()));
    return convert_object(setup_, result, true);
  }

  [[nodiscard]] Value with(std::string name, const Value& backward) const {
    return std::make_shared<PythonFunction>(
        setup_, std::move(name), object(),
        py::reinterpret_borrow<py::object>(kept_object(callable_)),
        backward.is_none() ? nullptr : core::function_of(backward));
  }

 private:
  SharedSetup setup_;
  std::string name_;
  std::shared_ptr<void> callable_;
  std::shared_ptr<const Function> backward_;
};

inline std::string name_of_callable(py::handle object) {
  return std::string(utf8_of(attribute<"name_of">(converter_module())(object).ptr()));
}

/// The function that runs a function, a method, a cell or a primitive in Python.
inline Value python_function(const SharedSetup& setup, py::handle object) {
  if (const Value* wrapped = value_in(object.ptr())) return core::function_of(*wrapped);
  return std::make_shared<PythonFunction>(setup, name_of_callable(object), object,
                                          attribute<"entry_point">(converter_module())(object));
}

/// A function that does what `function` does, under this name and with this backward.
inline Value relabelled(const Value& function, std::string name, const Value& backward) {
  std::shared_ptr<const Function> inner = core::function_of(function);
  if (const auto* python = dynamic_cast<const PythonFunction*>(inner.get())) {
    return python->with(std::move(name), backward);
  }
  const auto forward = [inner](std::span<const Value> arguments, const Value& keywords) {
    return inner->call(arguments, keywords);
  };
  return make_function(std::move(name), forward, backward);
}

inline Value with_bprop(const SharedSetup& setup, const Value& function, py::handle cell) {
  const py::object bprop = attribute<"checked_bprop">(converter_module())(cell);
  return relabelled(function, core::function_of(function)->name(), python_function(setup, bprop));
}

/// A `concurrent.futures.Future` or a stub. Each lets go of the GIL while it blocks.
class PythonDeferred final : public Deferred, public HoldsObject {
 public:
  PythonDeferred(SharedSetup setup, py::handle pending, bool use_signature)
      : HoldsObject(pending), setup_(std::move(setup)), use_signature_(use_signature) {}

  [[nodiscard]] bool ready() const override {
    require_interpreter();
    const py::gil_scoped_acquire gil;
    if (is_future(object())) return py::bool_(attribute<"done">(object())());
    const py::object node = attribute<"stub">(object());
    return node.is_none() || (is_future(node) && py::bool_(attribute<"done">(node)()));
  }

  [[nodiscard]] Value wait() const override {
    require_interpreter();
    const py::gil_scoped_acquire gil;
    const py::object result =
        is_future(object()) ? attribute<"result">(object())() : attribute<"stub_sync">(object())();
    return convert_object(setup_, result, false, {.use_signature = use_signature_});
  }

 private:
  SharedSetup setup_;
  bool use_signature_;
};

inline Value bprop_cut(const SharedSetup& setup, py::handle cell) {
  return with_bprop(setup, python_function(setup, cell), cell);
}

/// The `statekit.Value` for what a converter made.
inline py::object wrap_converted(const SharedSetup& setup, Value value) {
  return held_object(value) ? wrap_value(std::move(value), setup)
                            : wrap_foreign(std::move(value), setup);
}

/// `wait`, for a thread that has the GIL.
inline Value wait_unlocked(const Value& value) {
  const WithoutGil released;
  return statekit::wait(value);
}

}  // namespace statekit::python::detail

// The two are one mutual recursion.
#include "host/host_conversion.hpp"  // IWYU pragma: keep
