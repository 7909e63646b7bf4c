// keys.hpp: which keys Python can hash and tell apart.
#pragma once

#include <complex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "statekit/formats/pickle/python_spelling.hpp"
#include "statekit/formats/torch/spelling.hpp"

namespace statekit::formats::detail::dialects {

using namespace pickle;  // NOLINT(*-using-namespace)

/// A Value that is the same for two keys if, once written, they are one key in Python.
inline Value as_python_compares(const Value& given, const WalkContext& context) {
  const Value& key = ValueAccess::target(given);
  if (includes(kind_set(Kind::List, Kind::Tuple, Kind::Set), key.kind())) {
    std::vector<Value> parts;
    for (const Value& part : key.elements()) parts.push_back(as_python_compares(part, context));
    return (key.kind() == Kind::Set ? Value::set_of : Value::tuple)(std::move(parts));
  }
  switch (key.kind()) {
    case Kind::Bool:
      return ValueAccess::payload<bool>(key) ? 1.0 : 0.0;
    case Kind::Int: {
      const std::optional<double> number = exact_double(ValueAccess::integer(key));
      return number ? Value(*number) : key;
    }
    case Kind::Float:
      return ValueAccess::payload<double>(key) + 0.0;  // This makes -0.0 into 0.0.
    case Kind::Complex: {
      const auto number = ValueAccess::boxed<std::complex<double>>(key) + std::complex(0.0, 0.0);
      return number.imag() == 0 ? Value(number.real()) : ValueAccess::box(Kind::Complex, number);
    }
    case Kind::Enum: {
      const Value* const value = value_of_member(given);
      return value != nullptr ? as_python_compares(*value, context) : key.member_name();
    }
    case Kind::Record:
      if (is_well_known_call(given) || is_uuid(given) || torch::TorchSpelling::is_constant(given)) {
        return key;
      }
      [[fallthrough]];
    case Kind::Dict:
    case Kind::Tensor:
    case Kind::Slice:
      context.fail(concat("expected a key that Python can hash, found a ", kind_name(key.kind())),
                   "save as .sk");
    default:
      return key;
  }
}

/// Refuses keys that Python cannot hash, or would take for one.
template <class Entry, class KeyOf>
void require_distinct(std::span<const Entry> entries, const KeyOf& key_of,
                      const WalkContext& context) {
  KindSet kinds = 0;
  for (const Entry& entry : entries) kinds |= kind_set(key_of(entry).kind());
  if ((kinds & ~kind_set(Kind::Str, Kind::Bytes, Kind::Int, Kind::None)) == 0) return;
  Value seen = Value::dict();
  for (const Entry& entry : entries) {
    Value key = as_python_compares(key_of(entry), context);
    if (const Value* other = seen.find(key)) {
      context.fail(concat("expected keys that differ in Python, found ", repr(*other), " and ",
                          repr(key_of(entry))));
    }
    seen.set(std::move(key), key_of(entry));
  }
}

}  // namespace statekit::formats::detail::dialects
