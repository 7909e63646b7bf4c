// value_copy.hpp: a snapshot of a Value, which only the other formats need.
#pragma once

#include "statekit/binary/background/snapshot.hpp"

namespace statekit::detail {

/// `state`, which is within its limits, with tensors that are valid while `snapshot` lives.
Value copy_value(Snapshot& snapshot, const Value& state, DeviceCopier* copier = nullptr);

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/background/value_copy.ipp"
#endif
