// methods.hpp: construction, copying and pickling, written once for all bound classes.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/nanobind/objects/from_python.hpp"
#include "statekit/nanobind/objects/to_python.hpp"

namespace statekit::nanobind::detail {

inline std::string python_name(std::string_view name) {
  return std::string(text_in(support("python_name")(str_of(name))));
}

inline nb::dict fields_given(std::span<const std::string_view> names, const nb::args& positional,
                             const nb::kwargs& keywords) {
  if (positional.size() > names.size()) {
    throw ConversionError(
        core::concat("expected at most ", names.size(), " arguments, found ", positional.size()));
  }
  nb::dict fields;
  for (std::size_t at = 0; at < positional.size(); ++at) fields[str_of(names[at])] = positional[at];
  for (const auto [keyword, value] : keywords) {
    std::string_view name = text_in(keyword);
    if (name.ends_with('_') && python_name(name.substr(0, name.size() - 1)) == name)
      name.remove_suffix(1);
    if (fields.contains(str_of(name)))
      throw ConversionError(core::concat("expected one value for ", name, ", found two"));
    fields[str_of(name)] = value;
  }
  return fields;
}

/// The generated constructor. A misfit passes the call on to any that the user has added to `cls`.
inline void initialise(nb::handle self, nb::handle cls, std::span<const std::string_view> names,
                       const nb::args& positional, const nb::kwargs& keywords) {
  try {
    require_record_type(self).construct(nb::inst_ptr<void>(self),
                                        Given(fields_given(names, positional, keywords)));
  } catch (const ConversionError&) {
    const nb::object overloads = cls.attr("__init__").attr("__nb_signature__");
    if (nb::len(overloads) == 1) throw;
    throw nb::next_overload();
  }
}

/// The detached message that the pybind11 adaptor gives too. If something would have to travel
/// beside that, as tensors do, it is an ordinary one, which holds all.
inline Bytes message_of(const RecordType& type, const void* object, bool is_detached = true) {
  Bytes message;
  core::Attachments beside;
  core::WalkContext context(core::Activity::Encoding, Limits().max_depth);
  core::Writer writer(context, message);
  if (is_detached) writer.attach_to(beside);
  type.write(writer, object);
  if (is_detached) {
    writer.finish();
  } else {
    core::finish_in_memory(writer, message);
  }
  return beside.values.empty() ? std::move(message) : message_of(type, object, false);
}

/// The message, or `(message, (), (), attributes)` if Python has added some.
inline nb::object get_state(nb::handle self) {
  const RecordType& type = require_record_type(self);  // First, as `self` may be anything.
  const Bytes encoded = message_of(type, object_in(self));
  nb::object message = bytes_object(core::chars_of(encoded));
  const nb::object attributes = support("attributes_of")(self);
  if (nb::len(attributes) == 0) return message;
  return nb::make_tuple(message, nb::tuple(), nb::tuple(), attributes);
}

inline void set_state(nb::handle self, nb::handle state) {
  const RecordType& type = require_record_type(self);
  const nb::object parts = support("parts_of_state")(state);
  std::vector<Value> storages;
  for (const nb::handle storage : parts[1]) storages.emplace_back(tensor_in(storage));
  // First, as nanobind would not destroy an object that a failing constructor has made.
  support("set_attributes")(self, parts[2]);
  type.decode(nb::inst_ptr<void>(self), {core::bytes_of(bytes_in(parts[0])), nullptr, storages});
}

inline nb::object shallow_copy(nb::handle self) {
  const RecordType& type = require_record_type(self);
  nb::object copy = new_instance(support("thawed_class")(self), false,
                                 [&](void* place) { type.copy(place, object_in(self)); });
  support("set_attributes")(copy, support("attributes_of")(self));
  return copy;
}

}  // namespace statekit::nanobind::detail
