// host_conversion.hpp: what a DataConverter adds to the walk that turns Python objects into Values.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include <pybind11/pybind11.h>

#include "host/host_values.hpp"
#include "objects/held_objects.hpp"
#include "operators/definition.hpp"

namespace statekit::python::detail {

/// The `finish` of one walk: makes a record or an enum member remember its class.
class ClassTagger {
 public:
  Value operator()(Value value, py::handle object) {
    const py::handle type = py::type::handle_of(object);
    const auto [id, is_new] = entries_.meet({type.ptr()});
    if (is_new) {
      py::object entry = attribute<"entry_for">(classes_module())(type);
      if (!entry.is_none()) entries_[id] = keep_alive(std::move(entry));
    }
    return entries_[id] ? with_class(std::move(value), entries_[id]) : value;
  }

 private:
  core::IdentityMap<std::shared_ptr<void>> entries_;
};

/// One conversion. The walker deals with exact built-in types before any of this runs.
class HostConversion {
 public:
  /// All three must outlive the walk.
  HostConversion(const SharedSetup& setup, py::handle root, const ConvertOptions& options)
      : setup_(setup), host_(setup->host), root_(root), options_(options) {}

  Value run(bool waits) {
    WalkOptions walk{.opaque = true, .limits = {.max_depth = host_.max_depth}, .notes = false};
    walk.substitute = [this](py::handle object) { return substitute(object); };
    walk.intercept = [this](py::handle object) { return intercept(object); };
    walk.finish = std::ref(tagger_);
    Value value = value_of(root_, walk);
    if (waits && may_be_pending_) value = wait_unlocked(value);
    const bool is_number = value.kind() == Kind::Int || value.kind() == Kind::Float;
    return options_.dtype && is_number ? core::number_in_dtype(value, *options_.dtype) : value;
  }

 private:
  static bool is_exact_array(py::handle object) {
    const py::handle type = py::type::handle_of(object);
    return is_tensor_object(object.ptr()) || type.is(ndarray_type()) ||
           type.is(torch_tensor_type());
  }

  /// Null unless another object stands for this one.
  py::object substitute(py::handle object) {
    if (!setup_->converters.empty()) {
      for (const py::handle base : py::handle(Py_TYPE(object.ptr())->tp_mro)) {
        const py::handle found = PyDict_GetItem(setup_->converters.ptr(), base.ptr());
        if (!found) continue;
        py::object result = py::reinterpret_borrow<py::object>(found)(object);
        if (!result.is(object)) return result;
        break;
      }
    }
    if (is_exact_array(object) || PyType_Check(object.ptr())) return {};
    const AttributeProbe probe(object);
    if (probe.has<"__cell_as_dict__">()) return py::dict(attribute<"items">(object)());
    if (probe.has<"__cell_as_list__">()) return checked(PySequence_Tuple(object.ptr()));
    if (is_stub(object, probe) && attribute<"stub">(object).is_none()) {
      return probe.has<"tensor">() ? attribute<"tensor">(object) : attribute<"stub_sync">(object)();
    }
    return {};
  }

  /// An object that is met twice gives one Value.
  std::optional<Value> intercept(py::handle object) {
    if (is_exact_array(object) || is_numpy_scalar(object.ptr())) return std::nullopt;
    const auto [id, is_new] = met_.meet({object.ptr()});
    if (is_new) {
      met_[id].object = py::reinterpret_borrow<py::object>(object);
      try {
        met_[id].value = special(object);
      } catch (const py::error_already_set& error) {
        // The walker gives a path only to the C++ form of the error.
        if (!error.matches(attribute<"ConversionError">(converter_module()))) throw;
        throw ConversionError(std::string(py::str(error.value())));
      }
    }
    return met_[id].value;
  }

  std::optional<Value> special(py::handle object) {
    if (const Value* wrapped = value_in(object.ptr())) {
      may_be_pending_ = may_be_pending_ || core::ValueAccess::on_heap(*wrapped);
      return *wrapped;
    }
    if (PyType_Check(object.ptr())) return opaque_of(allowed(object));
    if (PyCFunction_Check(object.ptr()) || is_operator(object)) return builtin(allowed(object));
    const AttributeProbe probe(object);
    if (is_future(object) || is_stub(object, probe)) {
      may_be_pending_ = true;
      return std::make_shared<PythonDeferred>(setup_, object, options_.use_signature);
    }
    const bool renews = probe.has<"__function_forbid_reuse__">();
    if (is_one_of(object, host_.cell_types)) return cell(object, probe, renews);
    if (is_primitive(host_, object, probe)) return primitive(object, renews);
    if (is_python_function(object) || PyMethod_Check(object.ptr()) ||
        probe.has<"__parse_method__">()) {
      return function_for(allowed(object), renews || (options_.forbid_reuse && object.is(root_)),
                          [&] { return graph(object, {}); });
    }
    // A file would hold a path as text and a deque as a list; here they return as themselves.
    if (probe.has<"__ms_class__">() || probe.has<"__fspath__">() ||
        PyMemoryView_Check(object.ptr()) ||
        is_instance(object.ptr(), if_imported<"collections", "deque">())) {
      return opaque_of(object);
    }
    return dtype_value(object, false);
  }

  [[nodiscard]] py::handle allowed(py::handle object) const {
    if (!is_forbidden(host_, object)) return object;
    throw ConversionError(
        core::concat("expected something that may be compiled, found the forbidden ",
                     core::printable(name_of_callable(object))));
  }

  [[nodiscard]] Value graph(py::handle object, std::span<const Value> args) const {
    if (!host_.graph_builder) return python_function(setup_, object);
    return core::require_kind(host_.graph_builder(object, args), core::kind_set(Kind::Function),
                              "a function from the graph builder");
  }

  Value cell(py::handle object, const AttributeProbe& probe, bool renews) {
    return function_for(object, renews, [&] {
      Value function = graph(object, object.is(root_) ? options_.args : std::span<const Value>());
      const bool adds_bprop = probe.has<"bprop">() && !attribute<"bprop">(object).is_none() &&
                              backward_of(function).is_none();
      return adds_bprop ? with_bprop(setup_, function, object) : function;
    });
  }

  /// It has no source to build a graph from. A method is a new object each time, so is not cached.
  Value builtin(py::handle object) {
    PyObject* owner = is_operator(object) ? nullptr : PyCFunction_GET_SELF(object.ptr());
    const bool is_method = owner != nullptr && !PyModule_Check(owner);
    return function_for(object, is_method, [&] { return python_function(setup_, object); }, false);
  }

  Value primitive(py::handle object, bool renews) {
    Value function =
        function_for(object, renews, [&] { return python_function(setup_, object); }, false);
    if (!options_.use_signature) return function;
    if (host_.apply_signature) return host_.apply_signature(function, object);
    return std::make_shared<PythonFunction>(
        setup_, core::function_of(function)->name(), object,
        attribute<"with_signature">(converter_module())(object));
  }

  /// The cached function, or else what `build` gives, which is then cached unless `renews`.
  Value function_for(py::handle object, bool renews, const std::function<Value()>& build,
                     bool is_graph = true) {
    const py::object cache = setup_->cache ? setup_->cache() : py::none();
    if (renews || cache.is_none()) return build();
    py::object known = attribute<"function">(cache)(object);
    if (known.is_none()) {
      known = attribute<"add_function">(cache)(object, wrap_value(build(), setup_), is_graph);
    }
    return *value_in(known.ptr());
  }

  struct Met {
    py::object object;
    std::optional<Value> value;
  };

  const SharedSetup& setup_;
  const Host& host_;
  py::handle root_;
  const ConvertOptions& options_;
  core::IdentityMap<Met> met_;
  ClassTagger tagger_;
  bool may_be_pending_ = false;
};

inline Value convert_object(const SharedSetup& setup, py::handle object, bool waits,
                            const ConvertOptions& options) {
  return HostConversion(setup, object, options).run(waits);
}

}  // namespace statekit::python::detail
