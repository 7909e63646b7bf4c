// property.ipp: the compiled part of property.hpp.
#pragma once

#include "statekit/runtime/property.hpp"

namespace statekit {

STATEKIT_FUNC std::vector<std::string> Property::names() const {
  std::vector<std::string> all;
  for (const Entry& each : table().entries()) {
    if (each.named) all.emplace_back(table().name(each));
  }
  return all;
}

STATEKIT_FUNC std::map<std::string, std::shared_ptr<Variable>, std::less<>> Property::values()
    const {
  std::map<std::string, std::shared_ptr<Variable>, std::less<>> all;
  for (const std::string& key : names()) {
    visit(key, [&](auto value) { all.emplace(key, std::make_shared<Variable>(std::move(value))); });
  }
  return all;
}

STATEKIT_FUNC bool Property::erase(Key key) {
  const std::size_t position = position_of(key);
  if (position >= size()) return false;
  state_.entries.erase(position);
  return true;
}

STATEKIT_FUNC std::vector<std::string> Property::strings(const Entry& found) const {
  std::vector<std::string> all;
  all.reserve(found.count);
  for (std::string_view rest = table().content(found); !rest.empty();) {
    all.emplace_back(Table::take_string(rest));
  }
  return all;
}

[[gnu::noinline]] STATEKIT_FUNC void Property::refuse_key(const Key& key) const {
  throw NotFoundError(
      key.name ? detail::concat("no entry is named ", detail::quote(*key.name))
               : detail::concat("expected a position below ", size(), ", found ", key.position));
}

[[gnu::noinline]] STATEKIT_FUNC void Property::refuse_kind(const Key& key, PropertyKind wanted,
                                                           PropertyKind found) {
  throw ConversionError(ErrorDetails{
      .reason = detail::concat("expected ", detail::entry_label(wanted), ", found ",
                               detail::entry_label(found)),
      .path = key.name ? detail::printable(*key.name) : detail::concat("[", key.position, "]")});
}

}  // namespace statekit
