// annotations.hpp: an overload as Python's annotations describe it.
#pragma once

#include <cstddef>
#include <string>

#include <pybind11/pybind11.h>

#include "operators/prepared.hpp"

namespace statekit::python::detail {

inline py::handle operators_module() {
  return cached([] { return py::module_::import("statekit._operators"); });
}

/// A `length` of 0 is any length.
inline std::string annotation_of(ArgType type, std::size_t length) {
  constexpr std::size_t most_spelled_out = 8;
  const Kind container = core::sequence_kind(type);
  if (container != Kind::None) {
    const std::string element = annotation_of(core::element_arg_type(type), 0);
    if (container == Kind::List) return core::concat("list[", element, "]");
    if (length == 0 || length > most_spelled_out) return core::concat("tuple[", element, ", ...]");
    std::string text = "tuple[" + element;
    while (--length != 0) text += ", " + element;
    return text + "]";
  }
  // clang-format off
  switch (type) {
    case ArgType::Number: return "bool | int | float";
    case ArgType::Tensor: return "statekit.TensorLike";
    case ArgType::Any: return "typing.Any";
    case ArgType::Type: return "statekit.DType";
    default: return std::string(core::arg_type_text(type));
  }
  // clang-format on
}

/// All that the parameter takes. Of an `Any`, the C++ type says more than the signature.
inline py::list annotations_of(const Arg& parameter, const ParameterType& type) {
  py::list all;
  all.append(parameter.type == ArgType::Any ? type.hint()
                                            : annotation_of(parameter.type, parameter.length));
  for (const ArgType cast : parameter.casts) all.append(annotation_of(cast, parameter.length));
  for (const OwnCast& cast : parameter.own_casts) all.append(annotation_of(cast.from, 0));
  if (parameter.optional) all.append("None");
  return all;
}

/// A `statekit._operators.Overload`. It is made on demand, since classes may be bound after `def`.
inline py::object describe_overload(const PreparedOverload& prepared) {
  const Overload& overload = *prepared.overload;
  py::list parameters;
  for (std::size_t index = 0; index < prepared.size; ++index) {
    const Arg& parameter = prepared.spec.parameters[index];
    py::list defaults;
    if (parameter.default_value)
      defaults.append(package().plain_object_of(*parameter.default_value));
    parameters.append(py::make_tuple(prepared.names[index],
                                     annotations_of(parameter, overload.types[index]),
                                     parameter.keyword_only, defaults));
  }
  return attribute<"Overload">(operators_module())(
      prepared.spec.name, parameters, overload.result_hint(), overload.doc, overload.is_method);
}

}  // namespace statekit::python::detail
