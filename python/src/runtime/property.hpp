// property.hpp: `statekit.Property`.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "objects/conversion.hpp"
#include "runtime/own_classes.hpp"
#include "statekit/formats/libraries.hpp"

#if STATEKIT_HAS_PROTOZERO
#include "statekit/formats/paddle_meta.hpp"
#endif

namespace statekit::python::detail {

using PropertyClass = py::class_<Property, std::shared_ptr<Property>>;
using Name = std::optional<std::string_view>;
using Key = std::variant<std::int64_t, std::string_view>;

/// An argument, by the rules for what fits a type.
template <class T>
T argument(py::handle object) {
  return from_value<T>(value_of(object));
}

inline core::EntryKey entry_key(const Key& key) {
  return std::visit([](auto either) { return core::EntryKey(either); }, key);
}

inline py::object get_entry(const Property& property, const core::EntryKey& key) {
  return object_of(property.visit(key, [](const auto& content) { return to_value(content); }),
                   {.frozen = true});
}

/// Sets an entry of the kind that `content` has, or as stored data of that kind would be labelled.
inline void set_entry(Property& property, Name name, const Value& content) {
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
inline Value entry_content(py::handle object, PropertyKind kind) {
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

inline void define_accessors(PropertyClass& cls, const std::string& word, PropertyKind kind) {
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
inline std::string name_in(const Property& property, py::handle key) {
  if (py::isinstance<py::str>(key) || py::isinstance<py::bytes>(key)) {
    auto name = argument<std::string>(key);
    if (property.contains(name)) return name;
  }
  throw NotFoundError("no entry is named " + core::printable(py::repr(key).cast<std::string>()));
}

inline void define_mapping(PropertyClass& cls) {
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

inline Property parse_paddle_bytes([[maybe_unused]] const std::shared_ptr<Bytes>& content) {
#if STATEKIT_HAS_PROTOZERO
  const formats::Document document =
      formats::detail::read_paddle_meta({{content->data(), content->size()}, content}, {});
  return from_value<Property>(document.content);
#else
  throw DecodeError(core::missing_library("a Paddle property file", core::protobuf_library));
#endif
}

inline void define_paddle_bytes(PropertyClass& cls) {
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

inline void define_property(py::module_& module) {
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

}  // namespace statekit::python::detail
