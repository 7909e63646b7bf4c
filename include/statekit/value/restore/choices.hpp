// choices.hpp: whether data is of the subtype or the alternative that an object has. Each function
// leaves the source where it was.
#pragma once

#include <algorithm>
#include <string_view>

#include "statekit/value/value.hpp"

namespace statekit::detail {

template <class Source>
Value peek_value(Source& source) {
  const auto start = source.bookmark();
  Value value = make<Value>(source);
  source.rewind(start);
  return value;
}

/// A dict names no type, so it is taken for any.
template <class T, class Source>
bool is_stored_as(Source& source) {
  if constexpr (In<stored_as_t<T>, Category::Record>) {
    return source.kind() == Kind::Record ? answers_to<stored_as_t<T>>(source.stored_type().name)
                                         : source.kind() == Kind::Dict;
  }
  return true;
}

/// For data that has no alternative's label. Of several records, a dict goes by its keys.
template <class Held, class Source, class... Types>
bool is_stored_alternative(Source& source, TypeList<Types...> /*alternatives*/) {
  const Kind kind = source.kind();
  const std::string_view name =
      kind == Kind::Record || kind == Kind::Enum ? source.stored_type().name : "";
  const int alike = (0 + ... + (is_written_as<Types>(kind, name) ? 1 : 0));
  if (alike != 0 || kind != Kind::Dict) return alike == 1 && is_written_as<Held>(kind, name);
  if constexpr ((0 + ... + (includes(kinds_of<Types>(), Kind::Record) ? 1 : 0)) == 1) {
    return includes(kinds_of<Held>(), Kind::Record);
  } else if constexpr (In<Held, Category::Record>) {
    const Value dict = peek_value(source);
    FieldMatcher matcher(record_info<Held>);
    return std::ranges::all_of(dict.items(), [&](const Value::Item& item) {
      return item.first.kind() == Kind::Str &&
             matcher.match(source.context(), item.first.as<std::string>()) != FieldMatcher::unknown;
    });
  } else {
    return false;
  }
}

}  // namespace statekit::detail
