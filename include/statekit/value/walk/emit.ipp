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

}  // namespace statekit::detail
