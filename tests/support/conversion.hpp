// conversion.hpp: what the tests of reflection and of Value share.
#pragma once

#include <string>

#include "statekit/value/value.hpp"
#include "support/catch.hpp"

/// `object` after a trip through a Value.
template <class T>
T through_value(const T& object) {
  return statekit::from_value<T>(statekit::to_value(object));
}

template <class T>
bool survives(const T& object) {
  return statekit::equal(object, through_value(object));
}

/// The message of the `ConversionError` that reading a `T` throws, or "it fits".
template <class T>
std::string misfit(const statekit::Value& value, const statekit::LoadOptions& options = {}) {
  try {
    statekit::from_value<T>(value, options);
  } catch (const statekit::ConversionError& error) {
    return error.what();
  }
  return "it fits";
}
