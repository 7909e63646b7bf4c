// host.hpp: what a host framework tells a DataConverter.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/python/objects/tensor_object.hpp"
#include "statekit/python/package/interface.hpp"

namespace statekit::python {

/// What an object is to a compiler that resolves a name. It is also `statekit::ResolveType`.
enum class ResolveType : std::uint8_t {
  None,               ///< Python's `None`.
  Function,           ///< A function.
  Method,             ///< A bound method.
  ClassType,          ///< A class.
  ClassInstance,      ///< A cell, a primitive, or marked with `__ms_class__` or `__parse_method__`.
  NamespaceInstance,  ///< An instance of the host's `namespace_types`.
  NumpyIntNumber,     ///< An integer scalar of NumPy.
  NumpyFloatNumber,   ///< A floating-point scalar of NumPy.
  NumpyBoolNumber,    ///< A bool scalar of NumPy.
  Tuple,              ///< A tuple, or an instance of a subclass.
  List,               ///< A list, or an instance of a subclass.
  Invalid = 0xFF,     ///< None of these.
};

/// The role that an instance has in the host framework.
enum class ClassInstanceType : std::uint8_t {
  Cell,           ///< A layer or a model.
  Primitive,      ///< An object that stands for one operator.
  NumpyArray,     ///< A NumPy array.
  Invalid = 0xFF  ///< None of these.
};

/// The kind of array that Python code receives: `TensorStyle::Statekit`, `NumPy` or `Torch`.
using TensorStyle = detail::TensorStyle;

/// All that is particular to a framework. Its functions are called with the GIL.
struct Host {
  /// The classes of layers and models: a class, a tuple of classes, or null.
  py::object cell_types{};
  /// The classes whose instances stand for one operator, given in the same way.
  py::object primitive_types{};
  /// The classes of tables of names, which only `obj_type` tells apart, given in the same way.
  py::object namespace_types{};
  /// Makes the function Value for a function, a method or a cell. `args` are the known values of a
  /// cell's arguments. If it is empty, the function calls the Python object.
  std::function<Value(py::handle callable, std::span<const Value> args)> graph_builder{};
  /// What `use_signature` makes of a primitive's function. If it is empty, calls are bound to the
  /// primitive's Python signature.
  std::function<Value(const Value& function, py::handle primitive)> apply_signature{};
  /// Packages whose classes and functions are refused.
  std::vector<std::string> forbidden_modules{};
  /// How Python code receives tensors.
  TensorStyle tensors = TensorStyle::Statekit;
  /// How deeply an object may nest.
  std::size_t max_depth = Limits().max_depth;
};

/// The options of `DataConverter::convert_data`.
struct ConvertOptions {
  /// For a top-level int or float: gives the number that this type would hold.
  std::optional<DType> dtype{};
  /// For primitives at any depth: see `Host::apply_signature`.
  bool use_signature = false;
  /// For a top-level function or method: builds a new graph, and leaves the cache alone.
  bool forbid_reuse = false;
  /// For a top-level cell: passed to the graph builder. They are no part of the cache's key.
  std::vector<Value> args{};
};

namespace detail {

/// What a converter shares with the functions and deferred values that it makes.
struct HostSetup {
  Host host;
  /// From a class to the callable that gives what to convert instead of an instance.
  py::dict converters{};
  /// A weak reference, or null: the cache holds functions, and they hold this.
  py::object cache{};
};

inline py::handle converter_module() {
  return cached([] { return py::module_::import("statekit._converter"); });
}

}  // namespace detail
}  // namespace statekit::python
