// both_ways.hpp: checks that hold alike for bytes and for Values.
#pragma once

#include <string>

#include "statekit/binary/encoding.hpp"
#include "support/conversion.hpp"

/// Reads `stored` as a `T` from a Value and from bytes, which must agree, and prints the result.
template <class T>
std::string read_as(const statekit::Value& stored, const statekit::LoadOptions& options = {}) {
  const T converted = statekit::from_value<T>(stored, options);
  CHECK(statekit::equal(converted, statekit::decode<T>(statekit::encode(stored), options)));
  return statekit::repr(converted);
}

/// The message with which both a Value and bytes are refused.
template <class T>
std::string refusal(const statekit::Value& stored, const statekit::LoadOptions& options = {}) {
  CHECK_THROWS_AS(statekit::decode<T>(statekit::encode(stored), options),
                  statekit::ConversionError);
  return misfit<T>(stored, options);
}

/// Prints `object`, having checked that it comes back from bytes and from a Value.
template <class T>
std::string round_trip(const T& object) {
  CHECK(statekit::equal(object, statekit::decode<T>(statekit::encode(object))));
  CHECK(survives(object));
  return statekit::repr(object);
}
