// converter.cpp: `statekit.DataConverter`, `statekit.Value` and their enums.
#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <pybind11/native_enum.h>
#include <pybind11/pybind11.h>

#include "classes/raw_function.hpp"
#include "host/host_conversion.hpp"
#include "objects/held_objects.hpp"
#include "statekit/python/data_converter.hpp"
#include "statekit/python/registry.hpp"

namespace statekit::python::detail {
namespace {

void define_enums(py::module_& module) {
  py::native_enum<ResolveType>(module, "ResolveType", "enum.IntEnum",
                               "What an object is to a compiler that resolves a name.")
      .value("NONE", ResolveType::None)
      .value("FUNCTION", ResolveType::Function)
      .value("METHOD", ResolveType::Method)
      .value("CLASS_TYPE", ResolveType::ClassType)
      .value("CLASS_INSTANCE", ResolveType::ClassInstance)
      .value("NAMESPACE_INSTANCE", ResolveType::NamespaceInstance)
      .value("NUMPY_INT_NUMBER", ResolveType::NumpyIntNumber)
      .value("NUMPY_FLOAT_NUMBER", ResolveType::NumpyFloatNumber)
      .value("NUMPY_BOOL_NUMBER", ResolveType::NumpyBoolNumber)
      .value("TUPLE", ResolveType::Tuple)
      .value("LIST", ResolveType::List)
      .value("INVALID", ResolveType::Invalid)
      .finalize();
  py::native_enum<ClassInstanceType>(module, "ClassInstanceType", "enum.IntEnum",
                                     "The role that an instance has in the host framework.")
      .value("CELL", ClassInstanceType::Cell)
      .value("PRIMITIVE", ClassInstanceType::Primitive)
      .value("NUMPY_ARRAY", ClassInstanceType::NumpyArray)
      .value("INVALID", ClassInstanceType::Invalid)
      .finalize();
}

const SharedSetup& setup_of(const ValueObject& self) {
  return self.setup ? self.setup : default_setup();
}

py::object call_function(const ValueObject& self, const py::args& args, const py::kwargs& kwargs) {
  const SharedSetup& setup = setup_of(self);
  const Value arguments = convert_object(setup, args, false);
  const Value keywords = kwargs.empty() ? Value() : convert_object(setup, kwargs, false);
  std::optional<WithoutGil> released;
  if (!held_object(self.value)) released.emplace();  // C++ may wait for another thread.
  const Value result = call(self.value, arguments.elements(), keywords);
  released.reset();
  return restore_object(*setup, result);
}

py::object equals(const ValueObject& self, py::handle other) {
  if (const py::handle held = held_object(self.value); held && held.is(other)) {
    return py::bool_(true);
  }
  try {
    // With no cache and no graph builder, so that comparing has no effects.
    return py::bool_(self.value == convert_object(default_setup(), other, false));
  } catch (const ConversionError&) {
    return py::reinterpret_borrow<py::object>(Py_NotImplemented);
  }
}

py::object show_value(py::handle /*cls*/, py::handle self) {
  return lenient_str(core::concat("Value(", repr(self.cast<const ValueObject&>().value), ")"));
}

void define_value(py::module_& module) {
  const auto only_from_cpp = py::custom_type_setup(
      [](PyHeapTypeObject* type) { type->ht_type.tp_flags |= Py_TPFLAGS_DISALLOW_INSTANTIATION; });
  py::class_<ValueObject>(module, "Value", py::is_final(), only_from_cpp,
                          "An immutable C++ Value, as a DataConverter gives it. It is accepted "
                          "wherever C++ takes a Value.")
      .def_property_readonly(
          "kind",
          [](const ValueObject& self) {
            return py::str(enum_name(self.value.kind())).attr("lower")();
          },
          "Such as 'none', 'int', 'tuple', 'enum', 'record', 'tensor', 'function', 'deferred' or "
          "'opaque'.")
      .def_property_readonly(
          "type_name", [](const ValueObject& self) { return self.value.type_name(); },
          "The class of a record, an enum member or an opaque object; for the rest, the kind.")
      .def_property_readonly(
          "dtype",
          [](const ValueObject& self) -> py::object {
            const std::optional<DType> dtype = self.value.dtype();
            return dtype ? enum_member(*dtype) : py::none();
          },
          "A tensor's dtype, or the one that a number was converted under; otherwise None.")
      .def_property_readonly(
          "name",
          [](const ValueObject& self) -> py::object {
            if (self.value.kind() != Kind::Function) return py::none();
            return lenient_str(core::function_of(self.value)->name());
          },
          "A function's name; None for the other kinds.")
      .def_property_readonly(
          "backward",
          [](const ValueObject& self) -> py::object {
            Value backward =
                self.value.kind() == Kind::Function ? backward_of(self.value) : Value();
            return backward.is_none() ? py::none() : wrap_value(std::move(backward), self.setup);
          },
          "A function's backward(inputs..., out, dout), or None.")
      .def(
          "to_python",
          [](const ValueObject& self) { return restore_object(*setup_of(self), self.value); },
          "The plain Python objects that it stands for.")
      .def(
          "ready",
          [](const ValueObject& self) {
            return self.value.kind() != Kind::Deferred || core::deferred_of(self.value)->ready();
          },
          "False only for a deferred value whose result is still pending.")
      .def(
          "wait",
          [](const ValueObject& self) {
            return restore_object(*setup_of(self), wait_unlocked(self.value));
          },
          "As to_python, once everything deferred in it has a result. It releases the GIL, and "
          "raises a producer's error.")
      .def("__call__", &call_function, "Calls a function, and gives plain Python objects.")
      .def("__eq__", &equals, py::arg("other"), py::pos_only(),
           "Compares kinds and content with a Value or a plain object.");
  define_repr<show_value>(module.attr("Value"), "statekit.Value");
}

TensorStyle to_style(std::string_view name) {
  constexpr std::array<std::string_view, 3> names{"statekit", "numpy", "torch"};
  const auto* found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return static_cast<TensorStyle>(found - names.begin());
  throw py::value_error("tensors: expected 'statekit', 'numpy' or 'torch', found " +
                        core::quote(name));
}

py::object helper(const char* name) { return converter_module().attr(name); }

py::object to_classes(py::handle given) {
  return given.is_none() ? py::object() : helper("classes")(given);
}

DataConverter make_converter(py::handle cell_types, py::handle primitive_types,
                             py::handle namespace_types, const py::object& graph_builder,
                             const py::object& converters, py::handle forbidden_modules,
                             std::string_view tensors, std::size_t max_depth) {
  Host host{.cell_types = to_classes(cell_types),
            .primitive_types = to_classes(primitive_types),
            .namespace_types = to_classes(namespace_types),
            .tensors = to_style(tensors),
            .max_depth = max_depth};
  for (const py::handle name : helper("module_names")(forbidden_modules)) {
    host.forbidden_modules.push_back(name.cast<std::string>());
  }
  // The builder is part of the setup, so it must not own it.
  const auto own_setup = std::make_shared<std::weak_ptr<const HostSetup>>();
  if (!graph_builder.is_none()) {
    helper("require_callable")(graph_builder, "graph_builder");
    host.graph_builder = [graph_builder, own_setup](py::handle object,
                                                    std::span<const Value> args) {
      const SharedSetup setup = own_setup->lock();
      const py::object graph = graph_builder(object, restore_tuple(*setup, args));
      helper("require_callable")(graph, "the graph builder's result");
      return python_function(setup, graph);
    };
  }
  DataConverter converter(std::move(host));
  *own_setup = converter.wrap({}).cast<const ValueObject&>().setup;
  if (!converters.is_none()) {
    for (const auto [type, convert] : py::dict(converters)) converter.add_converter(type, convert);
  }
  return converter;
}

py::object convert_data(const DataConverter& self, py::handle object, py::handle dtype,
                        bool use_signature, bool forbid_reuse, const py::object& args) {
  ConvertOptions options{.use_signature = use_signature, .forbid_reuse = forbid_reuse};
  if (!dtype.is_none()) options.dtype = to_dtype(dtype.ptr());
  if (!args.is_none()) {
    const Value known = self.convert_data(py::tuple(args));
    options.args.assign(known.elements().begin(), known.elements().end());
  }
  return self.wrap(self.convert_data(object, options));
}

py::object wrap_optional(const DataConverter& self, std::optional<Value> value) {
  return value ? self.wrap(std::move(*value)) : py::none();
}

/// A str is an id or a key already; any other object stands for its id.
std::string id_of(const DataConverter& self, py::handle key) {
  if (py::isinstance(key, helper("ObjKey"))) return key.attr("id").cast<std::string>();
  return PyUnicode_Check(key.ptr()) ? key.cast<std::string>() : self.obj_key(key).id;
}

py::dict obj_graphs(const DataConverter& self) {
  py::dict all;
  for (const auto& [key, graphs] : self.obj_graphs()) {
    py::list list;
    for (const Value& graph : graphs) list.append(self.wrap(graph));
    all[py::str(key)] = list;
  }
  return all;
}

py::object make_proper_name(const DataConverter& self, py::handle function, py::handle name) {
  if (PyUnicode_Check(function.ptr()) && name.is_none()) {
    return py::str(DataConverter::make_proper_name(function.cast<std::string>()));
  }
  const Value value = self.convert_data(function);
  return self.wrap(DataConverter::make_proper_name(
      value, name.is_none() ? core::function_of(value)->name() : std::string(py::str(name))));
}

void define_conversions(py::class_<DataConverter>& cls) {
  using Self = const DataConverter&;
  const py::arg obj("obj");
  cls.def(py::init(&make_converter), py::kw_only(), py::arg("cell_types") = py::none(),
          py::arg("primitive_types") = py::none(), py::arg("namespace_types") = py::none(),
          py::arg("graph_builder") = py::none(), py::arg("converters") = py::none(),
          py::arg("forbidden_modules") = py::tuple(), py::arg("tensors") = "statekit",
          py::arg("max_depth") = Limits().max_depth,
          "The *_types are the host's classes. graph_builder(callable, args) gives the callable "
          "that stands for a function, a method or a cell. converters maps classes to what "
          "add_converter takes. tensors is how Python code receives them: 'statekit', 'numpy' or "
          "'torch'.")
      .def("add_converter", &DataConverter::add_converter<py::handle>, py::arg("cls"),
           py::arg("convert"),
           "Converts convert(obj) in place of each instance of cls or of a subclass.")
      .def("convert_data", &convert_data, obj, py::arg("dtype") = py::none(),
           py::arg("use_signature") = false, py::arg("forbid_reuse") = false,
           py::arg("args") = py::none(),
           "Any object as a Value, waiting for pending results. A top-level number becomes what "
           "dtype would hold, and remembers it. use_signature binds calls of primitives to their "
           "signatures. "
           "forbid_reuse builds a top-level function afresh. args are a top-level cell's known "
           "arguments, for the graph builder.")
      .def(
          "convert_deferred",
          [](Self self, py::handle object) { return self.wrap(self.convert_deferred(object)); },
          obj, "As convert_data, but pending results stay deferred.")
      .def(
          "convert_tensor",
          [](Self self, py::handle it) { return wrap_optional(self, self.convert_tensor(it)); },
          obj, "A tensor or a deferred Value, without waiting; None for anything else.")
      .def(
          "convert_tensor_value",
          [](Self self, py::handle object) {
            return wrap_optional(self, self.convert_tensor_value(object));
          },
          obj, "A tensor Value, waiting if it is pending; None for anything else.")
      .def(
          "to_python",
          [](Self self, py::handle value, py::handle tensors) {
            std::optional<TensorStyle> style;
            if (!tensors.is_none()) style = to_style(std::string(py::str(tensors)));
            return self.to_python(self.convert_deferred(value), style);
          },
          py::arg("value"), py::arg("tensors") = py::none(),
          "The Python objects for a Value. What was not data returns as the same object.")
      .def("make_proper_name", &make_proper_name, py::arg("function"), py::arg("name") = py::none(),
           "The function under name (by default its own), with < and > replaced by corner "
           "brackets. Given only a str, gives that name.")
      .def(
          "convert_to_bprop_cut",
          [](DataConverter& self, py::handle cell) {
            return self.wrap(self.convert_to_bprop_cut(cell));
          },
          obj, "A function that runs the cell, with its bprop(inputs..., out, dout) as backward.");
}

void define_queries(py::class_<DataConverter>& cls) {
  const py::arg obj("obj");
  cls.def("obj_type", &DataConverter::obj_type, obj, "The object's ResolveType.")
      .def("class_instance_type", &DataConverter::class_instance_type, obj,
           "Whether it is a cell, a primitive, a NumPy array or none of them.")
      .def("is_cell_instance", &DataConverter::is_cell_instance, obj,
           "Whether it is an instance of cell_types.")
      .def("is_numpy_array_instance", &DataConverter::is_numpy_array_instance, obj,
           "Whether it is a NumPy array.")
      .def("is_jit_forbidden", &DataConverter::is_jit_forbidden, obj,
           "Whether it has __jit_forbidden__, or comes from one of forbidden_modules.")
      .def_static("is_jit_class_instance", &DataConverter::is_jit_class_instance, obj,
                  "Whether it has __ms_class__.")
      .def_static("is_class_type", &DataConverter::is_class_type, obj, "Whether it is a class.")
      .def_static("create_python_object", &DataConverter::create_python_object, py::arg("cls"),
                  py::arg("args") = py::tuple(),
                  "An instance of cls. Each dict among args gives keyword arguments.")
      .def_static(
          "call_python_script",
          [](py::handle script, const py::object& args, const py::object& locals) {
            const bool is_pair =
                (PyTuple_Check(args.ptr()) || PyList_Check(args.ptr())) && locals.is_none();
            return DataConverter::call_python_script(
                script, is_pair ? args : py::object(py::make_tuple(args, locals)));
          },
          py::arg("script"), py::arg("args") = py::none(), py::arg("locals") = py::none(),
          "Runs one expression with eval and NO SANDBOX: never pass it text that you do not "
          "trust. args is (globals, locals), or the globals alone.")
      .def_static(
          "script_id_attrs",
          [](py::handle text) { return py::set(helper("script_id_attrs")(text)); },
          py::arg("script"),
          "The names and attribute chains in a script, which is not run: a.b gives a and a.b.");
}

void define_caches(py::class_<DataConverter>& cls) {
  using Self = DataConverter&;
  cls.def(
         "obj_key",
         [](Self self, py::handle object) {
           const auto [id, key] = self.obj_key(object);
           return helper("ObjKey")(id, key);
         },
         py::arg("obj"),
         "(id, key). The converter holds obj until clear_object_cache, so no other object gets "
         "its id. The key is shared by cells with equal cell_init_args, and otherwise empty.")
      .def(
          "cache_object_value",
          [](Self self, py::handle key, py::handle value) {
            Value converted = self.convert_deferred(value);
            self.cache_object_value(id_of(self, key), std::move(converted));
          },
          py::arg("key"), py::arg("value"),
          "Stores a Value under a str, or under an object's id, replacing any earlier one.")
      .def(
          "get_object_value",
          [](Self self, py::handle key) {
            return wrap_optional(self, self.get_object_value(id_of(self, key)));
          },
          py::arg("key"), "What cache_object_value stored, or None.")
      .def(
          "add_obj_graph",
          [](Self self, py::handle key, py::handle graph) {
            Value converted = self.convert_deferred(graph);
            self.add_obj_graph(id_of(self, key), std::move(converted));
          },
          py::arg("key"), py::arg("graph"), "Appends a graph to those of the key.")
      .def("obj_graphs", &obj_graphs, "A new dict of each key's graphs, in the order added.")
      .def("clear_object_cache", &DataConverter::clear_object_cache,
           "Forgets all cached values, graphs and functions, and releases their objects.");
}

void define_converter(py::module_& module) {
  define_enums(module);
  define_value(module);
  py::class_<DataConverter> cls(module, "DataConverter",
                                "Turns any Python object into a C++ Value, and back.");
  backend::guard_against_blanks<DataConverter>();
  define_conversions(cls);
  define_queries(cls);
  define_caches(cls);
}

STATEKIT_PYBIND_DEFINE(converter, &define_converter);

}  // namespace
}  // namespace statekit::python::detail
