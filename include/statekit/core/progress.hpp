// progress.hpp: the callback that follows a save or a load, and when it is called.
#pragma once

#include <cstdint>

#include "statekit/core/base/callback.hpp"

namespace statekit {

/// Holds any callable `(done_bytes, total_bytes)`, which its copies share, or nothing.
///
/// It is called on the thread that saves or loads, every few mebibytes. `done_bytes` never falls,
/// and equals `total_bytes` in the last call only. Until then, `total_bytes` is 0 if it is unknown.
/// An exception from any call cancels the work.
class Progress : public detail::Callback<std::uint64_t, std::uint64_t> {
 public:
  using Callback::Callback;
};

}  // namespace statekit
