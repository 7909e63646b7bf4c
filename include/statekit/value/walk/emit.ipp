// emit.ipp: the compiled part of emit.hpp.
#pragma once

#include "statekit/value/walk/emit.hpp"

namespace statekit::detail {

STATEKIT_FUNC std::string name_value_key(const void* subject, std::size_t index) {
  const Value& key = ValueAccess::target(*static_cast<const Value*>(subject));
  if (key.kind() == Kind::Str) return name_in_path(ValueAccess::text(key));
  if (key.kind() == Kind::Int) return concat("[", to_text(ValueAccess::integer(key)), "]");
  return concat("[entry ", index, "]");
}

[[gnu::noinline]] STATEKIT_FUNC std::string pack_record_symbol(const RecordNode& record) {
  std::vector<std::string_view> names;
  for (const Value::Item& field : record.table.items()) {
    names.push_back(ValueAccess::text(field.first));
  }
  return pack_symbol(ValueAccess::text(record.type_name),
                     static_cast<std::uint64_t>(record.version), names);
}

STATEKIT_FUNC std::string describe_foreign(const Value& value) {
  using Access = ValueAccess;
  if (value.kind() == Kind::Deferred) return "deferred value";
  if (value.kind() == Kind::Function) {
    return concat("function ",
                  printable(Access::boxed<std::shared_ptr<const Function>>(value)->name()));
  }
  return concat("opaque ",
                printable(Access::boxed<std::shared_ptr<const Opaque>>(value)->type_name()));
}

[[gnu::noinline]] STATEKIT_FUNC std::string sort_key_of(const Value& value, std::size_t max_depth) {
  WalkContext context(Activity::Converting, max_depth);
  // Shared children are spelled out each time, so a small Value can have a vast key.
  constexpr std::size_t max_size = std::size_t{1} << 20U;
  SortKey key(context, max_size);
  emit_value(key, value);
  return key.take();
}

[[gnu::noinline]] STATEKIT_FUNC std::vector<Value> sorted_distinct(std::vector<Value> elements,
                                                                   std::size_t max_depth) {
  std::vector<std::string> keys;
  keys.reserve(elements.size());
  for (const Value& element : elements) keys.push_back(sort_key_of(element, max_depth));
  std::vector<Value> sorted;
  sorted.reserve(elements.size());
  const std::string* previous = nullptr;
  for (const std::size_t at : sorted_positions(keys)) {
    if (previous == nullptr || *previous != keys[at]) sorted.push_back(std::move(elements[at]));
    previous = &keys[at];
  }
  return sorted;
}

}  // namespace statekit::detail
