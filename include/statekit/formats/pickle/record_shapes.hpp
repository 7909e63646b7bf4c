// record_shapes.hpp: checks that a record has exactly the shape that its type's name promises.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "statekit/value/walk/note.hpp"

namespace statekit::formats::detail::pickle {

using namespace statekit::detail;  // NOLINT(*-using-namespace)

inline bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

struct FieldShape {
  std::string_view name;
  Kind kind;
};

/// Whether `record` has these fields and no others, and no attributes.
inline bool has_fields(const Value& record, std::initializer_list<FieldShape> fields) {
  return record.size() == fields.size() && attributes_of(record).empty() &&
         std::all_of(fields.begin(), fields.end(), [&](const FieldShape& field) {
           const Value* found = record.find(field.name);
           return found != nullptr && found->kind() == field.kind;
         });
}

/// Whether it stands for a class or a constant that is named but not called.
inline bool is_global_record(const Value& record) {
  return has_fields(record, {{"__global__", Kind::Bool}}) && record.at("__global__") == true;
}

inline std::string_view text_of(const Value& text) {
  return ValueAccess::text(ValueAccess::target(text));
}

inline const Tensor& tensor_of(const Value& tensor) {
  return ValueAccess::boxed<Tensor>(ValueAccess::target(tensor));
}

/// Empty unless `value` is an int from `least` to `most`.
inline std::optional<std::int64_t> int_within(const Value& value, std::int64_t least,
                                              std::int64_t most) {
  if (value.kind() != Kind::Int) return std::nullopt;
  const Integer integer = ValueAccess::integer(ValueAccess::target(value));
  const auto number = static_cast<std::int64_t>(integer.bits);
  if (!integer.fits<std::int64_t>() || number < least || number > most) return std::nullopt;
  return number;
}

/// Empty unless `tuple` holds counts, few enough and small enough to be a shape.
inline std::optional<Shape> counts_of(const Value& tuple) {
  constexpr std::int64_t most = std::int64_t{1} << 62U;
  if (tuple.size() > max_rank) return std::nullopt;
  Shape counts;
  for (const Value& element : tuple.elements()) {
    const std::optional<std::int64_t> count = int_within(element, 0, most);
    if (!count) return std::nullopt;
    counts.push_back(*count);
  }
  return counts;
}

/// The product of a shape, which saturates.
inline std::uint64_t element_count(const Shape& shape) {
  std::uint64_t count = 1;
  for (const std::int64_t dim : shape) {
    count = saturating_multiply(count, static_cast<std::uint64_t>(dim));
  }
  return count;
}

/// Empty unless `member` is one of `DType`.
inline std::optional<DType> dtype_of_member(const Value& member) {
  if (member.kind() != Kind::Enum || member.type_name() != "DType") return std::nullopt;
  const std::optional<DType> named = try_parse_dtype(member.member_name());
  return named && dtype_name(*named) == member.member_name() ? named : std::nullopt;
}

}  // namespace statekit::formats::detail::pickle
