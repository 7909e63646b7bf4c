// dlpack.hpp: tensors to and from any library that speaks DLPack, with no copy.
//
// The structs are those of your own <dlpack/dlpack.h> or <ATen/dlpack.h>: `DLManagedTensor` or
// `DLManagedTensorVersioned`. This header declares none of their names.
#pragma once

#include <memory>
#include <utility>

#include "statekit/tensor/dlpack/exchange.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit {

/// A view that keeps the tensor's storage alive until the consumer calls its `deleter`. `Managed`
/// is your `DLManagedTensor` or `DLManagedTensorVersioned`. Only the versioned struct can say that
/// memory is read-only, so the other refuses such a tensor.
template <detail::dlpack::ManagedTensor Managed>
[[nodiscard]] Managed* to_dlpack(const Tensor& tensor) {
  detail::require_defined(tensor);
  if (tensor.is_read_only() && !detail::dlpack::HasVersion<Managed>) {
    detail::refuse_tensor("expected a writable tensor, found a read-only one",
                          "ask for a DLManagedTensorVersioned, or clone() it");
  }
  return detail::dlpack::lend<Managed>(tensor,
                                       tensor.is_read_only() ? detail::dlpack::flag_read_only : 0);
}

/// Takes `managed` over, and calls its `deleter` when the last view is gone, or on an error. Host
/// memory that is misaligned for its dtype is copied.
template <detail::dlpack::ManagedTensor Managed>
Tensor from_dlpack(Managed* managed) {
  if (managed == nullptr) detail::refuse_tensor("expected a DLPack tensor, found a null pointer");
  std::shared_ptr<void> owner(managed, &detail::dlpack::release<Managed>);
  const detail::dlpack::View view = detail::dlpack::view_in(*managed);
  return detail::dlpack::to_tensor(view, detail::dlpack::is_read_only(*managed), std::move(owner));
}

}  // namespace statekit
