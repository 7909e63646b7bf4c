// names.ipp: the compiled part of names.hpp.
#pragma once

#include <array>
#include <cmath>

#include "statekit/value/tree/names.hpp"
#include "statekit/value/walk/quantized.hpp"

namespace statekit::detail {

STATEKIT_FUNC std::optional<std::size_t> parse_index(std::string_view text) {
  std::size_t index = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), index);
  const bool plain = error == std::errc() && end == text.data() + text.size();
  return plain && (text[0] != '0' || text.size() == 1) ? std::optional(index) : std::nullopt;
}

STATEKIT_FUNC bool repeats_entry(const Value& field, const Value& entry, std::size_t* effort) {
  const Value& ours = ValueAccess::target(field);
  const Value& theirs = ValueAccess::target(entry);
  if (ValueAccess::same_bits(ours, theirs) || field.same_ref(entry)) return true;
  if (ours.kind() != theirs.kind() || includes(keyed_kinds, ours.kind())) return false;
  if (ours.kind() == Kind::Tensor)
    return same_view(ValueAccess::boxed<Tensor>(ours), ValueAccess::boxed<Tensor>(theirs));
  const bool has_elements = includes(element_kinds, ours.kind());
  const bool is_text = ours.kind() == Kind::Str || ours.kind() == Kind::Bytes;
  const std::size_t size = has_elements ? ours.size() : is_text ? ours.size() / 64 : 0;
  std::size_t in_ref = 256;
  if (effort == nullptr && (field.is_ref() || entry.is_ref())) effort = &in_ref;
  if (effort != nullptr && size >= *effort) return false;
  if (effort != nullptr) *effort -= size + 1;
  if (!has_elements) return ours == theirs;
  return std::equal(ours.elements().begin(), ours.elements().end(), theirs.elements().begin(),
                    theirs.elements().end(), [&](const Value& left, const Value& right) {
                      return repeats_entry(left, right, effort);
                    });
}

STATEKIT_FUNC Value entries_or_self(const Value& value) {
  const Value* entries = value.kind() == Kind::Record ? entries_of(value) : nullptr;
  if (entries == nullptr) return value;
  Value merged = *entries;
  for (const auto& [name, field] : value.items()) {
    if (&field == entries) continue;
    const Value* entry = entries->find(name);
    if (entry != nullptr && !repeats_entry(field, *entry)) return value;
    if (entry == nullptr) merged.set(name, field);
  }
  return merged;
}

STATEKIT_FUNC std::string member_in_key(const Value& member) {
  const Value* value = value_of_member(member);
  if (value != nullptr && value->kind() == Kind::Int)
    return to_text(ValueAccess::integer(ValueAccess::target(*value)));
  const bool is_text = value != nullptr && value->kind() == Kind::Str;
  return std::string(is_text ? value->as<std::string_view>() : member.member_name());
}

STATEKIT_FUNC bool is_packed_tensor(const Value& value) {
  if (value.kind() != Kind::Record || value.size() < 3 ||
      (value.type_name() != gguf_quantized_type && value.type_name() != "onnx.raw_tensor")) {
    return false;
  }
  const std::span<const Value::Item> fields = value.items();
  const bool has_byte_order = fields.back() == Value::Item("big_endian", true);
  if (fields.size() != (has_byte_order ? 4U : 3U)) return false;
  const Value& shape = fields[1].second;
  const auto is_dimension = [](const Value& part) {
    return part.kind() == Kind::Int && !ValueAccess::on_heap(part) &&
           ValueAccess::integer(part).bits >> 63U == 0;
  };
  return !includes(branch_kinds | kind_set(Kind::Tensor), fields[0].second.kind()) &&
         fields[1].first == "shape" && includes(kind_set(Kind::List, Kind::Tuple), shape.kind()) &&
         shape.size() <= max_rank &&
         std::all_of(shape.elements().begin(), shape.elements().end(), is_dimension) &&
         fields[2].first == "data" && fields[2].second.kind() == Kind::Tensor;
}

STATEKIT_FUNC std::size_t child_count(const Value& node) {
  if (node.kind() == Kind::List || node.kind() == Kind::Tuple) return node.size();
  std::size_t count = 0;
  for_each_child(node, [&](const Value& /*key*/, const Value& /*child*/) { ++count; });
  return count;
}

STATEKIT_FUNC std::vector<Value::Item> children_of(const Value& node) {
  std::vector<Value::Item> children;
  for_each_child(node,
                 [&](const Value& key, const Value& child) { children.emplace_back(key, child); });
  return children;
}

STATEKIT_FUNC std::string key_text(const Value& key) {
  if (key.kind() == Kind::Str) return std::string(key.as<std::string_view>());
  if (key.kind() == Kind::Enum) return member_in_key(key);
  const double number = key.kind() == Kind::Float ? key.as<double>() : 0;
  if (!(std::abs(number) >= 1e-4 && std::abs(number) < 1e16)) return repr(key);
  std::array<char, 32> digits{};  // Python writes these without an exponent.
  const std::string_view text(
      digits.data(),
      std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed).ptr);
  return concat(text, text.find('.') == std::string_view::npos ? ".0" : "");
}

}  // namespace statekit::detail
