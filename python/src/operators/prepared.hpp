// prepared.hpp: an overload, checked against its signature and made ready for calls.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "objects/descriptions.hpp"
#include "statekit/python/operators/overload.hpp"

namespace statekit::python::detail {

/// Adds what the table takes from `source` without changing a value.
inline void add_shortcuts(Shortcuts& shortcuts, ArgType source, ArgType type) {
  using enum core::CastRule;
  const core::CastRule rule = core::rule_for(source == type ? core::no_cast : source, type);
  const ArgType element = core::element_arg_type(source);
  if (rule == ToTensor || rule == FromTensor || element == ArgType::Any) return;
  const core::KindSet kinds =
      source == ArgType::Type ? core::kind_set(Kind::Enum) : core::kinds_taken_by(element);
  if (const Kind container = core::sequence_kind(source); container != Kind::None) {
    (container == Kind::Tuple ? shortcuts.in_tuple : shortcuts.in_list) |=
        kinds | (rule == ToFloat ? core::kind_set(Kind::Float) : 0);
  } else {
    (core::sequence_kind(type) == Kind::None ? shortcuts.alone : shortcuts.as_sequence) |= kinds;
  }
}

inline Shortcuts shortcuts_of(const Arg& parameter, bool with_casts) {
  Shortcuts shortcuts{.length = parameter.length, .is_any = parameter.type == ArgType::Any};
  if (shortcuts.is_any) {
    shortcuts.alone = shortcuts.in_tuple = shortcuts.in_list = ~core::kind_set(Kind::None);
  }
  if (parameter.optional) shortcuts.alone |= core::kind_set(Kind::None);
  add_shortcuts(shortcuts, parameter.type, parameter.type);
  if (with_casts) {
    for (const ArgType cast : parameter.casts) add_shortcuts(shortcuts, cast, parameter.type);
  }
  return shortcuts;
}

/// Whether something that `type` takes is of the `kinds`.
inline bool can_give(ArgType type, core::KindSet kinds) {
  if (type == ArgType::Type) return core::includes(kinds, Kind::Enum);
  const Kind container = core::sequence_kind(type);
  if (container != Kind::None) return core::includes(kinds, container);
  return (kinds & core::kinds_taken_by(type)) != 0;
}

inline void require_suited(const core::OperatorSpec& spec, std::size_t index,
                           const ParameterType& type) {
  const Arg& parameter = spec.parameters[index];
  const auto fail = [&](std::string_view given, std::string hint = {}) {
    throw ConversionError(ErrorDetails{
        .reason =
            core::concat("the signature gives ", given, ", but the function takes ", type.name,
                         type.length != 0 ? core::concat(" of length ", type.length) : ""),
        .path = spec.place(index),
        .hint = std::move(hint)});
  };
  const bool is_sequence = core::sequence_kind(parameter.type) != Kind::None;
  if (!can_give(parameter.type, type.kinds) ||
      (is_sequence && !can_give(core::element_arg_type(parameter.type), type.element_kinds))) {
    fail(core::arg_type_text(parameter.type));
  }
  if (parameter.optional && !core::includes(type.kinds, Kind::None))
    fail("None too", "take a std::optional");
  if (type.length != 0 && parameter.length != 0 && parameter.length != type.length)
    fail(core::concat(parameter.length, " elements"));
  for (const ArgType cast : parameter.casts) {
    if (type.length > 1 && parameter.length == 0 && core::sequence_kind(cast) == Kind::None &&
        core::rule_for(cast, parameter.type) != core::CastRule::FromTensor) {
      fail(core::concat("one element for ", core::arg_type_text(cast)), "set its length");
    }
  }
  if (parameter.default_value) {
    core::converting_argument([&] { return spec.place(index) + "'s default"; },
                              [&] { type.check(*parameter.default_value); });
  }
}

struct PreparedOverload {
  explicit PreparedOverload(std::unique_ptr<Overload> given)
      : overload(std::move(given)),
        spec(core::OperatorSpec::of(overload->signature)),
        size(spec.parameters.size()),
        positional(spec.positional) {
    if (overload->types.size() != size) {
      throw ConversionError(ErrorDetails{
          .reason = core::concat("the signature has ", size, size == 1 ? " argument" : " arguments",
                                 ", but the function takes ", overload->types.size(),
                                 overload->is_method ? " after the object" : ""),
          .path = spec.name + "()"});
    }
    for (std::size_t index = 0; index < size; ++index) {
      const Arg& parameter = spec.parameters[index];
      require_suited(spec, index, overload->types[index]);
      names.push_back(checked(PyUnicode_InternFromString(keyword_for(index).c_str())));
      defaults.push_back(parameter.default_value
                             ? package().plain_object_of(*parameter.default_value)
                             : py::object());
      exact.push_back(shortcuts_of(parameter, false));
      with_casts.push_back(shortcuts_of(parameter, true));
    }
  }

  std::unique_ptr<Overload> overload;
  const core::OperatorSpec& spec;
  std::size_t size;
  std::size_t positional;
  // These have an entry for each parameter.
  std::vector<py::object> names;     ///< As Python spells them: `from_` for `from`.
  std::vector<py::object> defaults;  ///< Null where there is none.
  std::vector<Shortcuts> exact;
  std::vector<Shortcuts> with_casts;
  std::unique_ptr<PreparedOverload> next;

 private:
  [[nodiscard]] std::string keyword_for(std::size_t index) const {
    const std::string& name = spec.parameters[index].name;
    std::string keyword = name == "self" && !overload->is_method ? name : python_name(name);
    if (PyUnicode_IsIdentifier(py::str(keyword).ptr()) != 1)
      spec.fail(index, "expected a name that Python can spell");
    if (keyword != name && spec.find(keyword) != size)
      spec.fail(index, core::concat("Python spells it ", keyword, ", which is declared too"));
    return keyword;
  }
};

}  // namespace statekit::python::detail
