// torch.hpp: libtorch's tensors as fields and as views, and its modules as state dicts.
//
//   statekit::formats::save("net.pt", statekit::state_dict(*net));
//   statekit::load_state_dict(*net, statekit::formats::load("net.pt"));
#pragma once

#include <ATen/core/Tensor.h>
#include <torch/nn/module.h>

#include "statekit/adapters/common/copies.hpp"
#include "statekit/adapters/torch/modules.hpp"
#include "statekit/adapters/torch/views.hpp"
#include "statekit/reflect/describe.hpp"
#include "statekit/reflect/options.hpp"
#include "statekit/tensor/reflection.hpp"
#include "statekit/value/flatten.hpp"
#include "statekit/value/value.hpp"

namespace statekit {

/// A view on any device, which keeps the memory alive. A pending conjugation or negation gives a
/// read-only copy. Sparse, nested, quantized and meta tensors are a `ConversionError`.
inline Tensor as_tensor(const at::Tensor& tensor) { return detail::view_torch(tensor); }

/// A view that keeps the memory alive. It is a copy if torch could not use the memory: if that is
/// read-only, has negative strides, or is complex and not aligned to a whole element.
inline at::Tensor as_torch(const Tensor& tensor) { return detail::lend_to_torch(tensor); }

/// A dict of the parameters and buffers, with the keys and the order of Python's `state_dict()`.
/// It views those on the CPU, and has copies on the CPU of the others.
inline Value state_dict(const torch::nn::Module& module) {
  Value state = Value::dict();
  for (const detail::ModuleSlot& slot : detail::slots_of(module)) {
    state.set(slot.key, detail::at_key(slot.key, [&] { return detail::host_view(slot.tensor); }));
  }
  return state;
}

/// Copies `state`, which has dotted or nested keys, into the parameters and buffers, on their own
/// devices. Keys that are missing or unknown, and tensors of another shape or dtype, are listed in
/// one `ConversionError` before anything changes. Of `options` it uses `limits`, `strict`,
/// `allow_missing_tensors` and `allow_unknown_tensors`.
inline void load_state_dict(torch::nn::Module& module, const Value& state,
                            const LoadOptions& options = {}) {
  detail::fill_slots(detail::slots_of(module), flatten(state, options.limits), options);
}

/// Its `adapt`, unless you specialise that.
template <>
struct detail::BuiltInAdapter<at::Tensor> {
  static constexpr bool state_is_view = true;

  static Tensor get_state(const at::Tensor& tensor) { return as_tensor(tensor); }
  static at::Tensor from_state(const Tensor& tensor) { return as_torch(tensor); }
  static void charge_for_state(detail::ReadContext& context, const Tensor& tensor) {
    if (!detail::dlpack::suits_torch(tensor)) detail::charge_for_copy(context, tensor);
  }
};

}  // namespace statekit
