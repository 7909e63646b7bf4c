// conversion.hpp: between Python objects and Values. state.cpp compiles the walks, once.
#pragma once

#include <functional>

#include <pybind11/pybind11.h>

#include "objects/walk_options.hpp"
#include "statekit/binary/encoding.hpp"
#include "statekit/python/objects/tensor_object.hpp"
#include "statekit/python/package/interface.hpp"

namespace statekit::python::detail {

struct BuildOptions {
  TensorStyle tensors = TensorStyle::Statekit;
  /// Makes containers and records that refuse writes, as suits a copy of what C++ holds.
  bool frozen = false;
  /// Makes records of bound and registered names into their classes.
  bool classes = true;
  /// Makes the inert records of well-known types into the objects that they stand for.
  bool rebuild = false;
  /// Gives torch views of the memory as it lies, where a load would restore its layouts.
  bool only_views = false;
  /// Makes keys ints where an annotation says that they are, as JSON has only their digits.
  bool digit_keys = false;
  /// The class, or the annotation, that the whole must be.
  py::handle type{};
  LoadOptions load{};
  /// Holds the values of Python's classes, and the whole, to their annotations.
  bool check_types = false;
  /// The `statekit._classes.TypeCheck` of the load that this one is a part of, if it is.
  py::handle type_check{};
  /// Makes the `statekit._devices.Mover` that takes torch's tensors to a device, if they go to one.
  py::handle make_mover{};
};

/// Any Python object as a Value. What has no place in one is a `ConversionError` with its path.
Value value_of(py::handle object, const WalkOptions& options = {}, core::Losses* losses = nullptr);

/// Walks an object, and carries what has no stored form as an opaque one.
void walk_with_opaques(py::handle object, core::ValueBuilder& builder);

/// A Value as Python objects.
py::object object_of(const Value& value, const BuildOptions& options = {});

/// Reads a state message into Python objects. The GIL is released for the checksums of a large one.
py::object read_message(const core::Input& input, const BuildOptions& options);

/// What `walk` shows of `held`, as objects that refuse writes.
py::object frozen_object_of(void (*walk)(FieldSink& sink, const void* held), const void* held);

/// A variable's content as an object whose changes are never lost.
py::object get_object(const Variable& variable);
void set_object(Variable& variable, py::handle object);

/// Makes objects of the parts of one Value, so that they share what it shares.
std::function<py::object(const Value&)> object_maker(const BuildOptions& options);

/// The `statekit._native._Node` for a whole tree, which inspection.cpp defines.
py::object root_node(const Value& root, const BuildOptions& options);

}  // namespace statekit::python::detail
