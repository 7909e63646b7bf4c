// note.hpp: what only Python needs to know of a dict, a record, an enum member or a tensor.
//
// A note is a dict that hangs on a value. Reads and comparisons see through it, as through a ref,
// and an edit keeps it. docs/format.md specifies its keys.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "statekit/value/value.hpp"

namespace statekit::detail {

namespace note_key {
/// Of a dict: its class, as a str.
inline constexpr std::string_view type = "class";
/// Of a dict or a record: a dict of the attributes that are no items or fields.
inline constexpr std::string_view attributes = "attributes";
/// Of an enum member: its value.
inline constexpr std::string_view value = "value";
/// Of an enum member: true if it is that value, as an `IntEnum`'s is an int.
inline constexpr std::string_view is_value = "is_value";
/// Of a record: true if its fields are what `__getstate__` or its like gave.
inline constexpr std::string_view is_state = "is_state";
/// Of a record: true if it was an object of a well-known type, and so loads as one.
inline constexpr std::string_view rebuild = "rebuild";
}  // namespace note_key

/// In a pickle, where a record is a dict, this attribute stands for `note_key::is_state`.
inline constexpr std::string_view state_attribute = "__is_state__";

/// `value`, which is no ref, with `note` in the place of any that it has.
inline Value with_note(const Value& value, Value note) {
  return ValueAccess::noted(ValueAccess::target(value), std::move(note));
}

/// An entry of the value's note, or null.
inline const Value* find_in_note(const Value& value, std::string_view key) {
  const Value* note = ValueAccess::note(value);
  return note != nullptr ? note->find(key) : nullptr;
}

/// The items of `note_key::attributes`, if any.
std::span<const Value::Item> attributes_of(const Value& value);

/// The int, float or str that an enum member is; null for anything else.
const Value* value_of_member(const Value& member);

/// `tensor`, remembering the dict of attributes that it had in a torch file.
Tensor with_torch_attributes(Tensor tensor, Value attributes);

/// That dict, or null.
inline const Value* torch_attributes_of(const Tensor& tensor) {
  const TorchFacts* facts = TensorAccess::torch_facts(tensor).get();
  return facts != nullptr ? static_cast<const Value*>(facts->attributes.get()) : nullptr;
}

/// No format stores a tensor's attributes.
inline void lose_torch_attributes(const WalkContext& context, const Tensor& tensor) {
  if (torch_attributes_of(tensor) != nullptr) [[unlikely]]
    context.lose("the attributes that it had in its torch file are left out");
}

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/value/walk/note.ipp"
#endif
