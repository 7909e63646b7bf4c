// variable_content.ipp: the compiled part of variable_content.hpp.
#pragma once

#include "statekit/runtime/sharing/variable_content.hpp"

namespace statekit::detail {

STATEKIT_STRUCTOR Untyped::Untyped(Value value, std::shared_ptr<SharedObjects> objects,
                                   const LoadOptions& options)
    : value_(std::move(value)),
      objects_(objects ? std::move(objects) : std::make_shared<SharedObjects>()),
      options_(options) {
  options_.progress = {};  // What the callback holds must not outlive the load.
}

STATEKIT_FUNC std::shared_ptr<void> Untyped::foreign(const std::type_info& type) const {
  const Value data = value();
  if (data.kind() != Kind::Opaque) return nullptr;
  return data.as<std::shared_ptr<const Opaque>>()->cast(type);
}

STATEKIT_FUNC std::vector<std::shared_ptr<void>> Untyped::viewed() const {
  std::vector<std::shared_ptr<void>> all;
  all.reserve(views_.size());
  for (const View& known : views_) all.push_back(known.object);
  return all;
}

}  // namespace statekit::detail
