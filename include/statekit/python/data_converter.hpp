// data_converter.hpp: any Python object to a Value and back, as a host framework configures it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/python/cpython/object_owner.hpp"
#include "statekit/python/host.hpp"
#include "statekit/python/objects/arguments.hpp"  // IWYU pragma: export
#include "statekit/python/pybind11/own_class_casters.hpp"
#include "statekit/value/function.hpp"

namespace statekit::python {

/// Turns any Python object into a `Value`, and back. It is also `statekit::DataConverter`.
///
/// Its methods need the GIL. It, and every Value that it makes, may be dropped on any thread and
/// after Python has exited. Copies share their settings and their caches.
class DataConverter {
 public:
  /// The settings that the constructor takes.
  using Host = python::Host;
  /// The options that `convert_data` takes.
  using Options = ConvertOptions;
  /// What `obj_graphs` gives.
  using Graphs = std::vector<std::pair<std::string, std::vector<Value>>>;

  /// What `obj_key` gives.
  struct Key {
    /// No other object has it until the cache is cleared.
    std::string id;
    /// Shared by cells with equal `cell_init_args`; empty for objects that have none.
    std::string key;
  };

  /// A converter for this framework, with empty caches.
  explicit DataConverter(Host host = {})
      : setup_(detail::package().share_setup(std::move(host))),
        cache_(detail::keep_alive(detail::converter_module().attr("Cache")())) {
    setup_->cache = py::weakref(cache());
  }

  /// Converts instances of `type` and of its subclasses; the nearest base's converter is used.
  /// `convert` takes a `py::handle` and gives a Value, or is a Python callable that gives the
  /// object to convert instead.
  template <class Convert>
  void add_converter(py::handle type, Convert convert) {
    py::object callable;
    if constexpr (std::is_base_of_v<py::handle, Convert>) {
      callable = py::reinterpret_borrow<py::object>(convert);
    } else {
      callable = py::cpp_function([convert](py::handle object) {
        return detail::package().wrap_converted(nullptr, convert(object));
      });
    }
    helper("check_converter")(type, callable);
    setup_->converters[type] = callable;
  }

  /// Any object as a Value. Waits for pending results. A cycle or excess depth is a
  /// `ConversionError` with the path.
  [[nodiscard]] Value convert_data(py::handle object, const Options& options = {}) const {
    return detail::package().convert_object(setup_, object, true, options);
  }

  /// As `convert_data`, but pending results stay deferred.
  [[nodiscard]] Value convert_deferred(py::handle object, const Options& options = {}) const {
    return detail::package().convert_object(setup_, object, false, options);
  }

  /// A tensor or a deferred value; empty for anything else.
  [[nodiscard]] std::optional<Value> convert_tensor(py::handle object) const {
    return detail::package().convert_tensor(setup_, object, false);
  }

  /// A tensor, which it waits for; empty for anything else.
  [[nodiscard]] std::optional<Value> convert_tensor_value(py::handle object) const {
    return detail::package().convert_tensor(setup_, object, true);
  }

  /// The Python objects for a Value. What came from Python and was not data returns as the same
  /// object. A function, a deferred value or an opaque object that C++ made becomes a
  /// `statekit.Value`.
  [[nodiscard]] py::object to_python(const Value& value,
                                     std::optional<TensorStyle> tensors = {}) const {
    return detail::package().restore_object(*setup_, value, tensors.value_or(setup_->host.tensors));
  }

  /// `value` as a `statekit.Value`.
  [[nodiscard]] py::object wrap(Value value) const {
    return detail::package().wrap_converted(setup_, std::move(value));
  }

  /// What the object is to a compiler that resolves a name.
  [[nodiscard]] ResolveType obj_type(py::handle object) const {
    return detail::package().resolve_type(setup_->host, object);
  }

  /// Whether it is a cell, a primitive, a NumPy array or none of them.
  [[nodiscard]] ClassInstanceType class_instance_type(py::handle object) const {
    return detail::package().class_instance_type(setup_->host, object);
  }

  /// Whether it is an instance of `Host::cell_types`.
  [[nodiscard]] bool is_cell_instance(py::handle object) const {
    return class_instance_type(object) == ClassInstanceType::Cell;
  }
  /// Whether it is a NumPy array.
  [[nodiscard]] bool is_numpy_array_instance(py::handle object) const {
    return class_instance_type(object) == ClassInstanceType::NumpyArray;
  }
  /// Whether it has `__ms_class__`.
  static bool is_jit_class_instance(py::handle object) {
    return detail::package().is_jit_class_instance(object);
  }
  /// Whether it has `__jit_forbidden__`, or comes from a forbidden module.
  [[nodiscard]] bool is_jit_forbidden(py::handle object) const {
    return detail::package().is_forbidden(setup_->host, object);
  }
  /// Whether it is a class.
  static bool is_class_type(py::handle object) { return PyType_Check(object.ptr()); }

  /// The names under which the caches know `object`. The converter holds `object` from now on, so
  /// that its address cannot be reused.
  Key obj_key(py::handle object) const {
    const py::tuple names = cache().attr("obj_key")(object);
    return {names[0].cast<std::string>(), names[1].cast<std::string>()};
  }

  /// Stores `value` under `id`, in place of any earlier one.
  void cache_object_value(std::string_view id, Value value) {
    cache().attr("values")[py::str(id)] = wrap(std::move(value));
  }

  /// What `cache_object_value` stored under `id`, or nothing.
  [[nodiscard]] std::optional<Value> get_object_value(std::string_view id) const {
    const py::object found = cache().attr("values").attr("get")(id);
    return found.is_none() ? std::nullopt : std::optional(*detail::package().value_in(found.ptr()));
  }

  /// Appends a graph to those of the key, even if the key has this graph already.
  void add_obj_graph(std::string_view key, Value graph) {
    cache().attr("add_graph")(key, wrap(std::move(graph)));
  }

  /// Each key with its graphs, in the order in which they were first added.
  [[nodiscard]] Graphs obj_graphs() const {
    Graphs all;
    for (const auto [key, graphs] : py::dict(cache().attr("graphs").attr("copy")())) {
      std::vector<Value>& list = all.emplace_back(key.cast<std::string>(), 0).second;
      for (const py::handle graph : graphs)
        list.push_back(*detail::package().value_in(graph.ptr()));
    }
    return all;
  }

  /// Forgets the cached values, the graphs and the converted functions, and releases their objects.
  void clear_object_cache() { cache().attr("clear")(); }

  /// An instance of `type`. Each dict among `args` gives keyword arguments.
  static py::object create_python_object(py::handle type, py::handle args = py::tuple()) {
    return helper("instantiate")(type, args);
  }

  /// Runs one Python expression with `eval` AND NO SANDBOX, so never pass it text that you do not
  /// trust. `args` is the tuple `(globals, locals)`. Stubs in the result are waited for.
  static py::object call_python_script(py::handle script, py::handle args) {
    return detail::package().evaluate(script, args);
  }
  static py::object call_python_script(std::string_view script, py::handle args) {
    return call_python_script(py::handle(py::str(script)), args);
  }

  /// The names in `script` and its chains of attributes, sorted. It is parsed, and not run.
  static std::vector<std::string> script_id_attrs(std::string_view script) {
    std::vector<std::string> names;
    for (const py::handle name : helper("script_id_attrs")(script)) {
      names.push_back(name.cast<std::string>());
    }
    return names;
  }

  /// `name` with `<` and `>`, which Graphviz cannot show, replaced by U+300C and U+300D.
  static std::string make_proper_name(std::string_view name) {
    std::string proper;
    for (const char& character : name) {
      const std::string_view other = character == '>' ? "\u300D" : std::string_view(&character, 1);
      proper += character == '<' ? "\u300C" : other;
    }
    return proper;
  }

  /// A function that does what `function` does, under the proper form of `name`.
  static Value make_proper_name(const Value& function, std::string_view name) {
    return detail::package().relabelled(function, make_proper_name(name), backward_of(function));
  }

  /// A function that runs `cell` in Python, whatever the graph builder. Its backward is the cell's
  /// `bprop(inputs..., out, dout)`. It is added to the graphs, under the cell's id.
  Value convert_to_bprop_cut(py::handle cell) {
    Value function = detail::package().bprop_cut(setup_, cell);
    add_obj_graph(obj_key(cell).id, function);
    return function;
  }

 private:
  static py::object helper(const char* name) { return detail::converter_module().attr(name); }
  [[nodiscard]] py::handle cache() const { return detail::kept_object(cache_); }

  std::shared_ptr<detail::HostSetup> setup_;
  std::shared_ptr<void> cache_;  ///< Keeps a `statekit._converter.Cache`.
};

}  // namespace statekit::python

namespace statekit {
using python::DataConverter;  // NOLINT(*-unused-using-decls)
using python::ResolveType;    // NOLINT(*-unused-using-decls)
}  // namespace statekit
