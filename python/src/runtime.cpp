// runtime.cpp: ParamValue, Property, Variable and Scope in Python.
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "classes/calls.hpp"
#include "classes/protocols.hpp"
#include "objects/conversion.hpp"
#include "own_classes.hpp"
#include "statekit/formats/libraries.hpp"
#include "statekit/python.hpp"

#if STATEKIT_HAS_PROTOZERO
#include "statekit/formats/paddle_meta.hpp"
#endif

namespace statekit::python::detail {
namespace {

/// Whether the content is stored as this kind, which is none of a container.
bool holds_kind(const Variable& variable, Kind kind) {
  const auto content = core::extension<Variable>::content(variable);
  if (!content) return false;
  if (content->untyped) return content->untyped->value().kind() == kind;
  return core::includes(content->type->kinds, kind) && content->state().kind() == kind;
}

/// The object in `self`, unless that is a frozen copy.
template <class T>
T& writable(py::handle self) {
  T& object = *static_cast<T*>(require_object(self.ptr(), *find_bound<T>()->info));
  require_writable(self.ptr());
  return object;
}

/// An argument, by the rules for what fits a type.
template <class T>
T argument(py::handle object) {
  return from_value<T>(value_of(object));
}

/// `__setstate__`, which also takes a tuple of the `Fields`, as the class's ancestor in another
/// framework has for its state.
template <const auto& Fields>
py::object set_state_or_tuple(const BoundClass& bound, py::handle self, py::handle state) {
  PyObject* given = state.ptr();
  if (!PyTuple_Check(given) ||
      (PyTuple_GET_SIZE(given) == 4 && PyBytes_Check(PyTuple_GET_ITEM(given, 0)))) {
    return set_state(bound, self, state);
  }
  if (py::len(state) != Fields.size()) {
    std::string names;
    for (const char* name : Fields) names += core::concat(names.empty() ? "" : ", ", name);
    throw DecodeError(core::concat("expected the state that __getstate__ gives, or (", names,
                                   "), found a tuple of length ", py::len(state)));
  }
  py::dict keywords;
  for (std::size_t at = 0; at < Fields.size(); ++at) keywords[Fields[at]] = state[py::int_(at)];
  py::object made;
  try {
    made = bound.info->create(make_object(*bound.constructor, py::tuple(), keywords, false));
  } catch (const ConversionError& error) {
    throw core::MisfitError(error.details());
  }
  return set_state(bound, self, get_state(bound, made));
}

template <class T, const auto& Fields>
void take_tuple_as_state() {
  const BoundClass* bound = find_bound<T>();
  const py::handle cls = bound->info->cls();
  const py::object function = raw_function(
      "__setstate__",
      core::concat("(self: ", package().qualified_name(cls), ", state: object) -> None"),
      &call_method<set_state_or_tuple<Fields>>, bound);
  cls.attr("__setstate__") = checked(PyInstanceMethod_New(function.ptr()));
}

constexpr std::array param_value_tuple{"name", "requires_grad", "layerwise_parallel"};
constexpr std::array tensor_properties_tuple{"shape", "device", "dtype", "device_id"};

void define_param_value(py::module_& module) {
  const auto clone = [](py::handle self) {
    const std::shared_ptr<ParamValue> state = writable<ParamValue>(self).clone();
    py::object copy = self.attr("__copy__")();
    writable<ParamValue>(copy) = std::move(*state);
    return copy;
  };
  bind_own<ParamValue>(
      module, "ParamValue", py::dynamic_attr(),
      "A model's parameter: its name, its flags, an optional tensor and its lineage.")
      .def("clone", clone, "A copy with a tensor of its own. Both sides record the clone's index.")
      .def_property_readonly("cloned", &ParamValue::cloned, "Whether this is a clone.")
      .def_property_readonly("cloned_index", &ParamValue::cloned_index,
                             "This clone's index, or 0 if it is no clone.")
      .def_property_readonly("be_cloned", &ParamValue::be_cloned, "Whether this has been cloned.")
      .def_property_readonly(
          "be_cloned_index",
          [](const ParamValue& self) { return field_object(self.be_cloned_index()); },
          "The indices of this parameter's clones, oldest first.");
  take_tuple_as_state<ParamValue, param_value_tuple>();
}

using PropertyClass = py::class_<Property, std::shared_ptr<Property>>;
using Name = std::optional<std::string_view>;
using Key = std::variant<std::int64_t, std::string_view>;

core::EntryKey entry_key(const Key& key) {
  return std::visit([](auto either) { return core::EntryKey(either); }, key);
}

py::object get_entry(const Property& property, const core::EntryKey& key) {
  return object_of(property.visit(key, [](const auto& content) { return to_value(content); }),
                   {.frozen = true});
}

/// Sets an entry of the kind that `content` has, or as stored data of that kind would be labelled.
void set_entry(Property& property, Name name, const Value& content) {
  core::EntryTable& table = core::extension<Property>::table(property);
  core::ReadContext context(core::Activity::Converting, argument_options, 0);
  core::PathFrame frame(context);
  if (name) frame.name_by(&*name), frame.at(0);
  core::ValueSource source(context, content);
  core::EntryTable::Entry draft = table.draft(name);
  core::EntryReader(source, table, draft).read();
  table.commit(std::move(draft));
}

/// `object` as an entry of this kind. An array counts as a list of its numbers.
Value entry_content(py::handle object, PropertyKind kind) {
  const bool has_numbers = kind == PropertyKind::Floats || kind == PropertyKind::Int64s;
  const Value value = has_numbers && py::hasattr(object, "tolist")
                          ? value_of(object.attr("tolist")())
                          : value_of(object);
  switch (kind) {
    case PropertyKind::Float:
      return value.as<float>();
    case PropertyKind::Int64:
      return value.as<std::int64_t>();
    case PropertyKind::String:
      return value.as<std::string>();
    case PropertyKind::Tensor:
      return value.as<Tensor>();
    default:
      return Value::record(core::alternative_name,
                           {{"type", core::entry_label(kind)}, {"value", value}});
  }
}

void define_accessors(PropertyClass& cls, const std::string& word, PropertyKind kind) {
  const std::string setter = "set_" + word;
  const auto set_named = [kind](py::handle self, std::string_view name, py::handle value) {
    const Value content = entry_content(value, kind);
    set_entry(writable<Property>(self), name, content);
  };
  const auto set_unnamed = [kind](py::handle self, py::handle value) {
    const Value content = entry_content(value, kind);
    set_entry(writable<Property>(self), std::nullopt, content);
  };
  const auto get = [kind](const Property& self, const Key& key) {
    core::extension<Property>::require_kind(self, entry_key(key), kind);
    return get_entry(self, entry_key(key));
  };
  cls.def(setter.c_str(), set_named, py::arg("name"), py::arg("value"),
          "Appends an entry, or replaces in its place the one that has the name.")
      .def(setter.c_str(), set_unnamed, py::arg("value"), "Appends an entry that has no name.")
      .def(setter.c_str(), set_named, py::arg("name"), py::kw_only(),
           py::arg(kind == PropertyKind::Float ? "var" : "val"), "With Paddle's keyword.")
      .def(("get_" + word).c_str(), get, py::arg("key"),
           "The entry of this name, or at this position. Another kind is a ConversionError.");
}

/// The name that a mapping's key stands for.
std::string name_in(const Property& property, py::handle key) {
  if (py::isinstance<py::str>(key) || py::isinstance<py::bytes>(key)) {
    auto name = argument<std::string>(key);
    if (property.contains(name)) return name;
  }
  throw NotFoundError("no entry is named " + core::printable(py::repr(key).cast<std::string>()));
}

py::list list_of(const std::vector<std::string>& names) {
  py::list all;
  for (const std::string& name : names) all.append(field_object(name));
  return all;
}

void define_mapping(PropertyClass& cls) {
  const auto set_item = [](py::handle self, std::string_view name, py::handle value) {
    const Value content = value_of(value);
    set_entry(writable<Property>(self), name, content);
  };
  const auto variable = [](const Property& self, py::handle name) {
    return self.visit(name_in(self, name),
                      [](auto content) { return std::make_shared<Variable>(std::move(content)); });
  };
  const auto values = [](py::handle self) {
    return py::module_::import("statekit._runtime").attr("PropertyValues")(self);
  };
  cls.def("__setitem__", set_item, "Sets an entry of the value's kind; an empty list is of floats.")
      .def(
          "__getitem__",
          [](const Property& self, py::handle key) { return get_entry(self, name_in(self, key)); },
          "The entry of this name. A list comes as a frozen copy.")
      .def(
          "__delitem__",
          [](py::handle self, py::handle key) {
            auto& property = writable<Property>(self);
            property.erase(name_in(property, key));
          },
          "Removes the entry of this name.")
      .def(
          "__iter__", [](const Property& self) { return py::iter(list_of(self.names())); },
          "The names, in order.")
      .def(
          "__len__", [](const Property& self) { return self.names().size(); },
          "The number of entries that have a name.")
      .def("_variable", variable, py::arg("name"), "What values()[name] gives.")
      .def("values", values,
           "The mapping's view of the values. Indexed by a name, it gives a Variable that holds a "
           "copy.")
      .def(
          "clear", [](py::handle self) { writable<Property>(self).clear(); },
          "Removes all entries, also those without a name.");
  const py::object mapping = py::module_::import("collections.abc").attr("MutableMapping");
  for (const char* name : {"__contains__", "get", "keys", "items", "pop", "popitem", "setdefault",
                           "update", "_MutableMapping__marker"}) {
    cls.attr(name) = mapping.attr(name);
  }
  mapping.attr("register")(cls);
}

Property parse_paddle_bytes([[maybe_unused]] const std::shared_ptr<Bytes>& content) {
#if STATEKIT_HAS_PROTOZERO
  const formats::Document document =
      formats::detail::read_paddle_meta({{content->data(), content->size()}, content}, {});
  return from_value<Property>(document.content);
#else
  throw DecodeError(core::missing_library("a Paddle property file", core::protobuf_library));
#endif
}

void define_paddle_bytes(PropertyClass& cls) {
  const auto serialize = [](py::handle self) {
    require_object(self.ptr(), *find_bound<Property>()->info);
    return py::bytes(py::module_::import("statekit._runtime").attr("paddle_bytes")(self));
  };
  const auto parse = [](py::handle self, py::handle data) {
    if (PyObject_CheckBuffer(data.ptr()) == 0)
      throw ConversionError("expected bytes, found " + type_name_of(data.ptr()));
    const py::object bytes = checked(PyBytes_FromObject(data.ptr()));
    const auto content = std::make_shared<Bytes>();
    content->append(core::bytes_of(bytes_in(bytes.ptr())));
    Property parsed = parse_paddle_bytes(content);
    auto& property = writable<Property>(self);
    parsed.set_original_id(property.original_id());
    property = std::move(parsed);
  };
  cls.def("serialize_to_string", serialize, "The entries as the bytes of a Paddle .meta file.")
      .def("parse_from_string", parse, py::arg("data"),
           "Replaces all entries with those in the bytes of a Paddle .meta file. After an error "
           "nothing has changed.");
}

void define_property(py::module_& module) {
  PropertyClass cls = bind_own<Property>(
      module, "Property",
      "An ordered bag of 32-bit floats, 64-bit ints, strs, tensors and lists of one of these. Its "
      "named entries are a mutable mapping.");
  const auto make = [](py::handle entries) {
    auto property = std::make_shared<Property>();
    if (entries.is_none()) return property;
    if (py::isinstance<Property>(entries))
      return std::make_shared<Property>(entries.cast<const Property&>());
    for (const auto [name, value] : py::dict(py::reinterpret_borrow<py::object>(entries))) {
      set_entry(*property, argument<std::string>(name), value_of(value));
    }
    return property;
  };
  cls.def(py::init(make), py::arg("entries") = py::none(), "From a mapping, or pairs.")
      .def("size", &Property::size, "The number of entries, with or without a name.")
      .def(
          "names", [](const Property& self) { return list_of(self.names()); },
          "The names, in the order of their entries.")
      .def(
          "variables", [](const Property& self) { return self.values(); },
          "A Variable that holds a copy, for each name.")
      .def("id", &Property::id, "A number that no other Property has. It is not saved.")
      .def("original_id", &Property::original_id,
           "The id of the Property that this one descends from by copying; at first its own.")
      .def(
          "set_original_id",
          [](py::handle self, std::uint64_t id) { writable<Property>(self).set_original_id(id); },
          py::arg("id"), "Replaces the original id.");
  std::uint8_t kind = 0;
  for (const char* word :
       {"float", "floats", "int64", "int64s", "string", "strings", "tensor", "tensors"}) {
    define_accessors(cls, word, static_cast<PropertyKind>(kind++));
  }
  define_accessors(cls, "int", PropertyKind::Int64);
  define_accessors(cls, "ints", PropertyKind::Int64s);
  define_mapping(cls);
  define_paddle_bytes(cls);
}

using VariableClass = py::class_<Variable, std::shared_ptr<Variable>>;

template <class T>
void define_accessors(VariableClass& cls, const std::string& word, Kind kind) {
  const auto set = [kind](py::handle self, py::handle object) {
    const Value value = value_of(object);
    writable<Variable>(self).set(value.kind() == kind ? value : Value(value.as<T>()));
  };
  const auto get = [kind](const Variable& self) {
    return holds_kind(self, kind) ? get_object(self) : field_object(self.as<T>());
  };
  cls.def(("is_" + word).c_str(), [kind](const Variable& self) { return holds_kind(self, kind); },
          "Whether the content is of this kind, whichever language set it.")
      .def(("set_" + word).c_str(), set, py::arg("value"),
           "Replaces the content with a value that fits this kind.")
      .def(("get_" + word).c_str(), get, "The content, which must fit this kind.");
}

void define_variable(py::module_& module) {
  VariableClass cls =
      bind_own<Variable>(module, "Variable", "A slot for one value of any Python or C++ type.");
  const auto make = [](py::handle value) {
    auto variable = std::make_shared<Variable>();
    set_object(*variable, value);
    return variable;
  };
  cls.def(py::init<>(), "An empty variable.")
      .def(py::init(make), py::arg("value"), "A variable that is set to the value.")
      .def("get", &get_object,
           "The content. A change to it changes the variable, except that one which C++ holds as a "
           "type that is not bound comes as a frozen copy. NotFoundError if empty.")
      .def(
          "set",
          [](py::handle self, py::handle value) { set_object(writable<Variable>(self), value); },
          py::arg("value"),
          "Replaces the content. Containers and records are copied; arrays, bound objects and "
          "objects that have no stored form are shared.")
      .def("empty", &Variable::empty, "Whether it holds nothing, not even None.")
      .def(
          "clear", [](py::handle self) { writable<Variable>(self).clear(); }, "Drops the content.");
  define_accessors<bool>(cls, "bool", Kind::Bool);
  define_accessors<std::int64_t>(cls, "int", Kind::Int);
  define_accessors<double>(cls, "float", Kind::Float);
  define_accessors<std::string>(cls, "string", Kind::Str);
  define_accessors<Tensor>(cls, "tensor", Kind::Tensor);
}

using ScopeClass = py::class_<Scope, std::shared_ptr<Scope>>;

/// Defines a method that changes the scope.
template <class Result, class... Arguments, class... Extra>
void define_edit(ScopeClass& cls, const char* name, Result (Scope::*edit)(Arguments...),
                 const Extra&... extra) {
  const auto call = [edit](py::handle self, Arguments... arguments) {
    return (writable<Scope>(self).*edit)(std::move(arguments)...);
  };
  cls.def(name, call, extra...);
}

void define_scope_edits(ScopeClass& cls) {
  const py::arg name("name");
  define_edit(cls, "create_var", &Scope::create_var, name,
              "The variable that get_var finds, or else a new, empty, local one.");
  define_edit(cls, "create_local_var", &Scope::create_local_var, name,
              "The local variable of this name, or else a new one, which shadows an ancestor's.");
  define_edit(cls, "create_temp_var", &Scope::create_temp_var,
              "A name that is made up, and a new local variable that has it.");
  define_edit(cls, "erase", py::overload_cast<std::string_view>(&Scope::erase), name,
              "Removes a local variable. False if there was none.");
  define_edit(cls, "erase", py::overload_cast<const std::vector<std::string>&>(&Scope::erase),
              py::arg("names"), "Removes local variables, and gives their number.");
  define_edit(cls, "erase_except", &Scope::erase_except, py::arg("variables"),
              "Removes all local variables but these, and gives the number removed.");
  define_edit(cls, "rename", py::overload_cast<std::string_view, std::string_view>(&Scope::rename),
              name, py::arg("new_name"), "Renames a local variable. The new name must be free.");
  define_edit(cls, "rename", py::overload_cast<std::string_view>(&Scope::rename), name,
              "Renames a local variable to a name that is made up, and gives that name.");
}

void define_scope(py::module_& module) {
  ScopeClass cls =
      bind_own<Scope>(module, "Scope",
                      "Named variables, with a parent in which lookups continue. A child "
                      "keeps its parent alive. It is thread-safe.");
  const py::arg name("name");
  const auto copy = [](py::handle self) {
    const auto& scope = self.cast<const Scope&>();
    const BoundClass& bound = *find_bound<Scope>();
    py::object made = instance_like(self.ptr(), *bound.info, std::make_shared<Scope>());
    core::extension<Scope>::share(scope, writable<Scope>(made));
    set_python_state(made, python_state(bound, self));
    return made;
  };
  cls.attr("__copy__") = py::cpp_function(copy, py::name("__copy__"), py::is_method(cls),
                                          "A scope with the very same variables and parent.");
  cls.def(py::init<std::shared_ptr<Scope>>(), py::arg("parent") = py::none(),
          "A child of the parent, or a root.")
      .def_property_readonly("parent", &Scope::parent, "The parent; None for a root.")
      .def("root", &Scope::root, "The top ancestor, or this scope.")
      .def("new_scope", &Scope::new_scope, "A child, which lives for as long as it is held.")
      .def("get_var", &Scope::get_var, name,
           "The nearest variable of this name, here or in an ancestor; None if there is none.")
      .def("get_local_var", &Scope::get_local_var, name,
           "The local variable of this name, or None.")
      .def("has_var", &Scope::has_var, name, "Whether get_var finds the name.")
      .def("find_scope", py::overload_cast<std::string_view>(&Scope::find_scope, py::const_), name,
           "The nearest scope, this one included, that has the name; None if none has.")
      .def("find_scope", py::overload_cast<const Variable*>(&Scope::find_scope, py::const_),
           py::arg("variable"), "The same for a variable.")
      .def("size", &Scope::size, "The number of local variables.")
      .def("local_vars", &Scope::local_vars, py::arg("prefix") = "",
           "The local variables whose names start with the prefix, sorted by name.")
      .def(
          "local_var_names",
          [](const Scope& self, std::string_view prefix) {
            return list_of(self.local_var_names(prefix));
          },
          py::arg("prefix") = "", "The local names that start with the prefix, sorted.");
  define_scope_edits(cls);
  cls.attr("var") = cls.attr("__dict__")["create_local_var"];
  cls.attr("find_var") = cls.attr("__dict__")["get_var"];
}

void define_runtime(py::module_& module) {
  define_param_value(module);
  define_variable(module);
  define_property(module);
  define_scope(module);
}

void define_tensor_enums(py::module_& module) {
  bind<DType>(module, "DType", "The type of a tensor's elements.");
  bind<Device>(module, "Device", "Where a tensor's memory lives.");
}

/// The form that has no dtype. It assigns the attributes, so that their rules of what fits hold.
TensorProperties properties_on_device(py::handle shape, py::handle device, py::handle device_id) {
  if (PyIndex_Check(device_id.ptr()) == 0) throw py::reference_cast_error();
  const py::object made = py::cast(TensorProperties());
  made.attr("shape") = shape;
  made.attr("device") = device;
  made.attr("device_id") = device_id;
  return made.cast<TensorProperties>();
}

void define_tensor_properties(py::module_& module) {
  bind_own<TensorProperties>(module, "TensorProperties",
                             "What describes a tensor, apart from its data.")
      .def(py::init(&properties_on_device), py::arg("shape"), py::arg("device"),
           py::arg("device_id"));
  take_tuple_as_state<TensorProperties, tensor_properties_tuple>();
}

STATEKIT_PYBIND_DEFINE(tensor_enums, define_tensor_enums);
STATEKIT_PYBIND_DEFINE(tensor_properties, define_tensor_properties, "tensor");

STATEKIT_PYBIND_DEFINE(runtime, define_runtime, "tensor_properties");

}  // namespace
}  // namespace statekit::python::detail
