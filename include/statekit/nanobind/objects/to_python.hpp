// to_python.hpp: Values as Python objects.
#pragma once

#include <nanobind/nanobind.h>

#include <complex>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string_view>

#include "statekit/nanobind/objects/arrays.hpp"
#include "statekit/nanobind/objects/bound_types.hpp"

namespace statekit::nanobind::detail {

inline nb::object container_of(Kind kind, const nb::list& children, bool frozen) {
  return support("container")(str_of(kind_name(kind)), children, frozen);
}

inline nb::object bytes_object(std::string_view content) {
  return nb::bytes(content.data(), content.size());
}

inline nb::object int_object(const Value& number) {
  if (const core::Integer found = core::ValueAccess::integer(core::ValueAccess::target(number));
      found.fits<std::int64_t>()) {
    return nb::int_(static_cast<std::int64_t>(found.bits));
  }
  const nb::object bytes = bytes_object(core::chars_of(number.int_to_bytes()));
  return nb::int_(0).attr("from_bytes")(bytes, "little", nb::arg("signed") = true);
}

inline nb::object held_object(const Value& value) {
  const auto opaque =
      value.kind() == Kind::Opaque ? value.as<std::shared_ptr<const Opaque>>() : nullptr;
  if (const auto* held = dynamic_cast<const HeldObject*>(opaque.get()))
    return nb::borrow(held->object());
  throw ConversionError(core::concat("expected data, found a C++ ", kind_name(value.kind())));
}

/// Which writes an object takes. It refuses the others.
enum class Writes : std::uint8_t { None, OnlyToTensors, All };

/// Makes the objects for one Value, which share what it shares.
class [[gnu::visibility("hidden")]] ObjectMaker {
 public:
  explicit ObjectMaker(Writes writes, std::size_t max_depth = Limits().max_depth)
      : writes_(writes), context_(core::Activity::Converting, max_depth) {}

  nb::object operator()(const Value& value) {
    if (!value.is_ref()) return make(value);
    nb::object& made = shared_[core::ValueAccess::node<core::RefNode>(value).token.get()];
    if (!made.is_valid()) made = make(value);
    return made;
  }

 private:
  nb::object make(const Value& value) {
    switch (value.kind()) {
      case Kind::None:
        return nb::none();
      case Kind::Ellipsis:
        return nb::ellipsis();
      case Kind::Bool:
        return nb::bool_(value.as<bool>());
      case Kind::Int:
        return int_object(value);
      case Kind::Float:
        return nb::float_(value.as<double>());
      case Kind::Complex: {
        const auto number = value.as<std::complex<double>>();
        return owned(PyComplex_FromDoubles(number.real(), number.imag()));
      }
      case Kind::Str:
        return str_of(value.as<std::string_view>());
      case Kind::Bytes:
        return bytes_object(value.as<std::string_view>());
      case Kind::Tensor:
        return array_of(value.as<Tensor>(), writes_ == Writes::None);
      case Kind::List:
      case Kind::Tuple:
      case Kind::Set:
      case Kind::Slice:
      case Kind::Dict:
        return container_of(value.kind(), children_of(value), is_frozen());
      case Kind::Enum:
      case Kind::Record:
        return named(value);
      default:
        return held_object(value);
    }
  }

  nb::list children_of(const Value& value) {
    const core::PathFrame frame(context_);
    nb::list children;
    if (value.kind() != Kind::Dict && value.kind() != Kind::Record) {
      for (const Value& element : value.elements())
        children.append(value.kind() == Kind::Set ? key_for(element) : (*this)(element));
      return children;
    }
    for (const auto& [key, item] : value.items()) {
      children.append(key_for(key));
      children.append((*this)(item));
    }
    return children;
  }

  /// Only a frozen record has a hash.
  [[nodiscard]] nb::object key_for(const Value& key) const {
    return ObjectMaker(Writes::None, context_.max_depth() - context_.depth())(key);
  }

  nb::object named(const Value& value) {
    const auto maker = bound_types().makers.find({value.kind(), value.type_name()});
    if (maker != bound_types().makers.end() && maker->second != nullptr)
      return maker->second(value, is_frozen());
    const nb::str name = str_of(value.type_name());
    if (value.kind() == Kind::Enum) return support("EnumMember")(name, str_of(value.member_name()));
    return support(is_frozen() ? "FrozenRecord" : "Record")(
        name, value.version(), container_of(Kind::Dict, children_of(value), false));
  }

  [[nodiscard]] bool is_frozen() const { return writes_ != Writes::All; }

  Writes writes_;
  core::WalkContext context_;
  std::map<const void*, nb::object> shared_;
};

inline nb::object object_of(const Value& value) { return ObjectMaker(Writes::All)(value); }

}  // namespace statekit::nanobind::detail
