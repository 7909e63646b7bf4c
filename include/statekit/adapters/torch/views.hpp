// views.hpp: tensors to and from libtorch, around the ways in which its DLPack goes wrong.
#pragma once

#include <ATen/DLConvertor.h>

#include <cstddef>
#include <string>
#include <utility>

#include "statekit/tensor/dlpack.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit::detail {

/// Refuses the tensors whose values are not simply what their memory holds.
inline void require_dense(const at::Tensor& tensor) {
  if (tensor.layout() != at::kStrided || tensor.is_nested() || tensor.is_quantized()) {
    refuse_tensor("expected a dense torch tensor, found a sparse, nested or quantized one",
                  "convert it with to_dense(), unbind() or dequantize()");
  }
  if (tensor.is_meta()) {
    refuse_tensor("expected a tensor with data, found one on torch's meta device");
  }
  if (!tensor.has_storage() || tensor.numel() == 0) return;
  // torch lets a storage be freed or shrunk under its views, and exports them as ever.
  const std::size_t needed =
      static_cast<std::size_t>(tensor.storage_offset()) * tensor.itemsize() +
      checked_reach(Shape(tensor.sizes()), Shape(tensor.strides()), tensor.itemsize()).size();
  if (needed > tensor.storage().nbytes()) {
    refuse_tensor(concat("expected a storage of ", needed, " bytes, found ",
                         tensor.storage().nbytes(), ": the rest is not allocated"));
  }
}

inline Tensor view_torch(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  require_dense(tensor);
  DLManagedTensor* managed = nullptr;
  try {
    // DLPack holds the tensor and not its storage, which `module.to(...)` replaces. It would
    // also drop a pending conjugation or negation.
    managed = at::toDLPack(tensor.detach().resolve_conj().resolve_neg());
  } catch (const c10::Error& error) {
    refuse_tensor(concat("expected a tensor that torch can lend, found one of ",
                         c10::toString(tensor.scalar_type()), ": ",
                         error.what_without_backtrace()));
  }
  Tensor view = from_dlpack(managed);
  // What is written to a copy would be lost.
  storage_of(view)->read_only = view.numel() != 0 && first_element(view) != tensor.const_data_ptr();
  return with_torch_strides(std::move(view), Shape(tensor.strides()));
}

inline Tensor host_view(const at::Tensor& tensor) {
  require_dense(tensor);
  return view_torch(tensor.detach().cpu());
}

inline at::Tensor lend_to_torch(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  const Tensor lent = dlpack::suits_torch(tensor) ? tensor : tensor.clone();
  return at::fromDLPack(dlpack::lend<DLManagedTensor>(lent));
}

}  // namespace statekit::detail
