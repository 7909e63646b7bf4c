// eigen.hpp: Eigen's dense matrices and arrays as fields, and as views to and from tensors.
//
// A type that is a vector at compile time is a tensor of shape (size,). Any other has the shape
// (rows, columns), whatever its storage order.
#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <Eigen/Core>

#include "statekit/adapters/common/copies.hpp"
#include "statekit/adapters/eigen/layout.hpp"
#include "statekit/reflect/describe.hpp"
#include "statekit/tensor/reflection.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit {

/// Views a matrix, an array, a `Map`, a `Ref` or a block, whose memory the caller keeps valid. The
/// tensor is read-only if they are const. A matrix or an array that is an rvalue is taken over.
template <class Dense>
  requires detail::EigenExpression<std::remove_cvref_t<Dense>>
Tensor as_tensor(Dense&& dense) {
  using Plain = std::remove_cvref_t<Dense>;
  static_assert((Plain::Flags & Eigen::DirectAccessBit) != 0,
                "statekit: this expression has no memory to view; call eval() on it");
  if constexpr (!std::is_reference_v<Dense> && detail::OwnsElements<Plain>) {
    const auto owner = std::make_shared<Plain>(std::forward<Dense>(dense));
    return detail::view_eigen(*owner, false, owner);
  } else {
    return detail::view_eigen(dense,
                              std::is_const_v<std::remove_pointer_t<decltype(dense.data())>>);
  }
}

/// An `Eigen::Map` of a host tensor, whose storage the caller keeps alive. `Dense` is a matrix or
/// an array, which must be const for a read-only tensor. By default any strides are taken; Eigen is
/// faster with `Eigen::OuterStride<>`, which needs a tensor in the storage order of `Dense`.
template <class Dense, class Stride = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>
  requires detail::EigenPlain<std::remove_const_t<Dense>>
auto as_eigen(const Tensor& tensor) {
  const detail::EigenLayout layout = detail::layout_for<std::remove_const_t<Dense>>(tensor);
  if constexpr (!std::is_const_v<Dense>) detail::require_writable(tensor);
  const auto stride = detail::stride_for<Dense, Stride>(layout, tensor);
  return Eigen::Map<Dense, Eigen::Unaligned, std::remove_const_t<decltype(stride)>>(
      static_cast<typename Dense::Scalar*>(tensor.data_ptr()), layout.rows, layout.columns, stride);
}

/// Their `adapt`, unless you specialise that. The state is a view, through which `load_into` and
/// `for_each_tensor` write. A `Map` owns no memory, so it can be saved and be filled, but not be
/// made.
template <detail::EigenField T>
struct detail::BuiltInAdapter<T> {
  static constexpr bool state_is_view = true;

  static Tensor get_state(const T& dense) {
    Tensor view = detail::view_eigen(dense, (T::Flags & Eigen::LvalueBit) == 0);
    detail::storage_of(view)->is_fleeting = true;
    return view;
  }

  static T from_state(const Tensor& tensor)
    requires detail::EigenPlain<T>
  {
    const detail::EigenLayout layout = detail::layout_for<T>(tensor);
    T dense;
    dense.resize(layout.rows, layout.columns);
    Tensor view = detail::view_eigen(dense, false);
    // A vector is contiguous, so it takes the shape of a row or a column with no copy.
    (T::IsVectorAtCompileTime ? view.reshape(tensor.shape()) : view).copy_from(tensor);
    return dense;
  }

  static void charge_for_state(detail::ReadContext& context, const Tensor& tensor) {
    detail::charge_for_copy(context, tensor);
  }
};

}  // namespace statekit
