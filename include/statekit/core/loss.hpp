// loss.hpp: what a save changes or leaves out, and how that is reported.
#pragma once

#include <string>
#include <vector>

#include "statekit/core/base/callback.hpp"

namespace statekit {

/// A part of the state that will not load as it was saved.
struct SaveLoss {
  std::string path;    ///< Such as `layers[2].weight`; empty for the whole.
  std::string change;  ///< What happens to it, such as "a tuple becomes a list".
};

namespace detail {
using LossHandler = Callback<const std::vector<SaveLoss>&>;
}

}  // namespace statekit
