// construction.hpp: how instances of a bound class get their C++ objects.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/python/attributes.hpp"
#include "statekit/python/detached.hpp"

namespace statekit::python::detail {

/// Makes `object` the instance's. One that has an object already keeps its address, since members
/// and C++ may point into it.
template <class T>
void give_object(PyObject* instance, std::shared_ptr<T> object) {
  const auto part = part_of(instance, *find_bound<T>()->info);
  if (part.value_ptr() == nullptr) return install(part, std::move(object));
  require_writable(instance);
  if constexpr (std::is_move_assignable_v<T>) {
    *part.template value_ptr<T>() = std::move(*object);
  } else {
    throw ConversionError(
        core::concat("cannot initialise a ", core::type_name<T>, " a second time"));
  }
}

/// The generated constructor: the fields in order, or by keyword; the rest keep their defaults.
template <class T>
void construct(PyObject* instance, [[maybe_unused]] PyObject* const* given) {
  auto object = std::make_shared<T>();
  core::Fitting fitting(core::Activity::Converting, argument_options, 0);
  [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    core::Step step(fitting);
    step.name_by(core::field_names<T>.data());
    PythonSource source(fitting, Py_None);
    ((given[Index] != nullptr
          ? (step.at(Index), source.stand_at(given[Index]), core::fit_field<Index>(source, *object))
          : void()),
     ...);
  }(core::FieldIndices<T>());
  fitting.finish();
  core::validate(fitting, *object);
  give_object(instance, std::move(object));
}

/// The same for a type that has no default value, which is made from the fields that are given.
template <class T>
void construct_from_parts(PyObject* instance, PyObject* const* given) {
  const py::dict fields;
  for (const std::string_view name : core::field_names<T>) {
    if (PyObject* value = *given++) fields[str_of(name)] = py::handle(value);
  }
  core::Fitting fitting(core::Activity::Converting, argument_options, 0);
  PythonSource source(fitting, fields);
  give_object(instance, std::make_shared<T>(core::make_whole<T>(source)));
}

template <class T>
void restore(PyObject* instance, core::Reader& reader) {
  const auto part = part_of(instance, *find_bound<T>()->info);
  if constexpr (!std::is_move_assignable_v<T> && !core::In<T, core::Category::Adapted>) {
    if (part.value_ptr() != nullptr) return core::fit(reader, *part.template value_ptr<T>());
  }
  auto object = core::make_pointee<std::shared_ptr<T>>(reader);
  reader.fitting().finish();
  give_object(instance, std::move(object));
}

template <class T, class Source>
py::object read_instance(Source& source) {
  std::shared_ptr<T> object;
  if (source.kind() == Kind::None) core::refuse(source, core::type_name<T>);
  core::fit(source, object);
  return py::cast(std::move(object));
}

template <class T>
const T& object_at(const void* address) {
  return *static_cast<const T*>(address);
}

template <class T>
BoundType make_bound_type(const ClassInfo& info) {
  BoundType bound{.info = &info};
  bound.has_shared_parts = !Copyable<T> || core::holds<T, ~0U> ||
                           !core::In<T, core::Category::Record> ||
                           !(std::is_aggregate_v<T> || std::is_trivially_copyable_v<T>);
  bound.write = [](core::Writer& writer, const void* object) {
    core::emit(writer, object_at<T>(object));
  };
  bound.build = [](core::ValueBuilder& builder, const void* object) {
    core::emit(builder, object_at<T>(object));
  };
  bound.repr = [](const void* object) { return statekit::repr(object_at<T>(object)); };
  bound.equal = [](const void* left, const void* right) {
    return statekit::equal(object_at<T>(left), object_at<T>(right));
  };
  bound.holder = [](PyObject* instance) -> std::shared_ptr<void> {
    const auto part = part_of(instance, *find_bound<T>()->info);
    return part.holder_constructed() ? part.template holder<std::shared_ptr<T>>() : nullptr;
  };
  bound.wrap = [](const std::shared_ptr<const void>& object) {
    return py::cast(std::static_pointer_cast<T>(std::const_pointer_cast<void>(object)));
  };
  bound.emit_shared = &core::emit_erased_pointer<T>;
  bound.read = &read_instance<T, core::Reader>;
  bound.read_value = &read_instance<T, core::ValueSource>;
  bound.outline = &core::outline_of<T>;
  if constexpr (core::Concrete<T>) {
    bound.restore = &restore<T>;
    bound.copy = [](PyObject* instance, const void* original) {
      give_object(instance, copy_of<std::shared_ptr<T>>(object_at<T>(original)));
    };
    if constexpr (core::is_default_constructible<T> &&
                  (std::is_move_assignable_v<T> || !core::In<T, core::Category::Adapted>)) {
      bound.reset = [](PyObject* instance) { give_object(instance, std::make_shared<T>()); };
    }
  }
  return bound;
}

}  // namespace statekit::python::detail
