// fills.hpp: which tensors are filled where they are, and what keeps their ties.
#pragma once

#include <string>
#include <vector>

#include "statekit/value/value.hpp"

namespace statekit::detail {

/// Whether `stored` can be copied to `target`. A target on a GPU is refused.
bool can_fill(const ReadContext& context, const Tensor& target, const Tensor& stored);

class TensorFills {
 public:
  void announce(const ReadContext& context, const Tensor& target, const Tensor& stored);

  /// Refuses announced fills that would overwrite each other.
  void require_no_conflict();

  /// What takes the place of a `target` that cannot be filled: `stored`, or the equal tensor that
  /// one tied to `target` has been given.
  Tensor replacement(const Tensor& target, const Tensor& stored);

 private:
  struct Fill {
    Tensor target;
    Tensor stored;
    std::string path{};
  };

  std::vector<Fill> fills_;
  IdentityMap<std::vector<Fill>> replaced_;  ///< By the target's storage.
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/value/restore/fills.ipp"
#endif
