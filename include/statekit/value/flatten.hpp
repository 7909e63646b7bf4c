// flatten.hpp: between a tree and one dict with dotted keys, as checkpoints have them.
#pragma once

#include "statekit/core/limits.hpp"
#include "statekit/value/value.hpp"

namespace statekit {

/// The leaves of nested dicts, records, lists and tuples, under keys such as `layers.3.weight`. An
/// empty container is a leaf. Keys that are no str, int or enum member, or that collide, are a
/// `ConversionError`.
Value flatten(const Value& tree, const Limits& limits = {});

/// Nested dicts from dotted keys. Keys that are exactly `0` to `n - 1` make a list.
Value unflatten(const Value& flat, const Limits& limits = {});

}  // namespace statekit

#ifndef STATEKIT_COMPILED
#include "statekit/value/tree/flatten.ipp"
#endif
