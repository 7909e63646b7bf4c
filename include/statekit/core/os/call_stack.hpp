// call_stack.hpp: how much of the calling thread's stack is left.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <cstdint>

namespace statekit::detail {

/// False if that is unknown, as it is on a fiber. A thread's first call can be slow.
bool stack_is_nearly_full();

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/core/os/call_stack.ipp"
#endif
