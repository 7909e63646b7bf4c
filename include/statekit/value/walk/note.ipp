// note.ipp: the compiled part of note.hpp.
#pragma once

#include "statekit/value/walk/note.hpp"

namespace statekit::detail {

STATEKIT_FUNC std::span<const Value::Item> attributes_of(const Value& value) {
  const Value* attributes = find_in_note(value, note_key::attributes);
  if (attributes == nullptr || attributes->kind() != Kind::Dict) return {};
  return attributes->items();
}

STATEKIT_FUNC const Value* value_of_member(const Value& member) {
  const Value* is_value = find_in_note(member, note_key::is_value);
  if (is_value == nullptr || *is_value != true) return nullptr;
  const Value* value = find_in_note(member, note_key::value);
  const bool is_scalar =
      value != nullptr && includes(kind_set(Kind::Int, Kind::Float, Kind::Str), value->kind());
  return is_scalar ? value : nullptr;
}

STATEKIT_FUNC Tensor with_torch_attributes(Tensor tensor, Value attributes) {
  const Shape* strides = torch_strides_of(tensor);
  TensorAccess::torch_facts(tensor) = std::make_shared<const TorchFacts>(
      TorchFacts{strides != nullptr ? *strides : Shape(),
                 std::make_shared<const Value>(std::move(attributes))});
  return tensor;
}

}  // namespace statekit::detail
