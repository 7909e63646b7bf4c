// arg.hpp: one parameter of an operator, as a Signature lists it.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "statekit/convert/arg_type.hpp"
#include "statekit/value/value.hpp"

namespace statekit {

/// A cast of your own.
struct OwnCast {
  /// The type that it casts from.
  ArgType from = ArgType::Any;
  /// Is given only what `from` takes. It gives something that the parameter takes without its own
  /// casts, or nothing to let the next cast try.
  std::function<std::optional<Value>(const Value&)> convert{};
  /// What it takes, for messages; by default, the name of `from`.
  std::string description{};
};

/// One parameter of a `Signature`.
struct Arg {
  /// The keyword by which a call may pass it.
  std::string name;
  /// What it takes without a cast.
  ArgType type = ArgType::Any;
  /// The other types that it takes, tried in this order and cast to `type`.
  std::vector<ArgType> casts{};
  /// Converted as an argument would be. A default of None makes the parameter optional.
  std::optional<Value> default_value{};
  /// Whether it takes None, which is then its default unless there is another.
  bool optional = false;
  /// Whether a call must pass it by its name.
  bool keyword_only = false;
  /// How many elements a tuple or a list must have, unless 0. A single element is then taken too,
  /// and repeated: 2 gives (2, 2).
  std::size_t length = 0;
  /// Casts of your own, tried in this order after `casts`.
  std::vector<OwnCast> own_casts{};
};

}  // namespace statekit
