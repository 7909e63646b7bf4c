// layout.hpp: Eigen's scalars, sizes and strides as a tensor's dtype, shape and strides.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include <Eigen/Core>

#include "statekit/reflect/describe.hpp"
#include "statekit/reflect/types/aggregate.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit::detail {

#ifdef __clang__
/// A matrix takes any `const T&`, as a size, a pointer or a matrix. See `HiddenScalar`.
template <class Aggregate>
void hide_scalars(MemberProbe<Aggregate>);
#endif

template <class Derived>
void takes_dense(const Eigen::DenseBase<Derived>&);

template <class T>
concept EigenExpression = requires(const T& object) { detail::takes_dense(object); };

template <class Derived>
void takes_plain(const Eigen::PlainObjectBase<Derived>&);

template <class T>
concept OwnsElements = requires(const T& object) { detail::takes_plain(object); };

/// A `Matrix` or an `Array` itself: a class that derives from one may hold more.
template <class T>
concept EigenPlain = OwnsElements<T> && std::is_same_v<T, typename T::PlainObject>;

template <class T>
inline constexpr bool is_eigen_map = false;

template <class Plain, int Options, class Stride>
inline constexpr bool is_eigen_map<Eigen::Map<Plain, Options, Stride>> =
    EigenPlain<std::remove_const_t<Plain>>;

template <class T>
concept EigenField = !requires { describe<T>::fields; } && (EigenPlain<T> || is_eigen_map<T>);

template <class Scalar>
constexpr DType eigen_dtype() {
  if constexpr (std::is_same_v<Scalar, Eigen::half>) {
    return DType::Float16;
  } else if constexpr (std::is_same_v<Scalar, Eigen::bfloat16>) {
    return DType::BFloat16;
  } else {
    return dtype_of<Scalar>;
  }
}

template <class Dense>
Tensor view_eigen(const Dense& dense, bool read_only, std::shared_ptr<void> owner = nullptr) {
  using Scalar = std::remove_const_t<typename Dense::Scalar>;
  constexpr bool is_vector = Dense::IsVectorAtCompileTime;
  Shape shape = is_vector ? Shape{dense.size()} : Shape{dense.rows(), dense.cols()};
  Shape strides =
      is_vector ? Shape{dense.innerStride()} : Shape{dense.rowStride(), dense.colStride()};
  const Reach reach = checked_reach(shape, strides, sizeof(Scalar));
  auto* first = reinterpret_cast<std::byte*>(const_cast<Scalar*>(dense.data()));
  if (first == nullptr && reach.size() != 0) {
    refuse_tensor("expected a Map of memory, found one of a null pointer");
  }
  return make_tensor(std::make_shared<Storage>(Storage{.data = first + reach.begin,
                                                       .size = reach.size(),
                                                       .owner = std::move(owner),
                                                       .read_only = read_only}),
                     eigen_dtype<Scalar>(), std::move(shape), std::move(strides), -reach.begin);
}

struct EigenLayout {
  Eigen::Index rows;
  Eigen::Index columns;
  Eigen::Index row_stride;
  Eigen::Index column_stride;
};

/// The sizes that a type allows along one axis.
struct EigenAxis {
  Eigen::Index fixed;
  Eigen::Index most;

  [[nodiscard]] bool takes(Eigen::Index size) const {
    return fixed != Eigen::Dynamic ? size == fixed : most == Eigen::Dynamic || size <= most;
  }
  [[nodiscard]] std::string text() const {
    if (fixed != Eigen::Dynamic) return concat(fixed);
    return most != Eigen::Dynamic ? concat("at most ", most) : "any";
  }
};

inline EigenLayout checked_layout(const Tensor& tensor, DType dtype, EigenAxis rows,
                                  EigenAxis columns) {
  require_host(tensor);
  if (tensor.dtype() != dtype) {
    refuse_tensor(concat("expected a tensor of ", dtype_name(dtype), ", found one of ",
                         dtype_name(tensor.dtype())),
                  "convert it with Tensor::to, or floats with LoadOptions::dtype");
  }
  // This refuses the bytes that are no `bool`.
  if (dtype == DType::Bool) static_cast<void>(tensor.contiguous().data<const bool>());
  const Shape& shape = tensor.shape();
  const Shape& strides = tensor.strides();
  const bool is_column = columns.fixed == 1;
  const bool is_vector = is_column || rows.fixed == 1;
  if (shape.rank() == 2 || (shape.rank() == 1 && is_vector)) {
    const EigenLayout layout = shape.rank() == 2
                                   ? EigenLayout{shape[0], shape[1], strides[0], strides[1]}
                               : is_column ? EigenLayout{shape[0], 1, strides[0], 0}
                                           : EigenLayout{1, shape[0], 0, strides[0]};
    if (rows.takes(layout.rows) && columns.takes(layout.columns)) return layout;
  }
  const std::string wanted = is_vector ? (is_column ? rows : columns).text() + ","
                                       : concat(rows.text(), ", ", columns.text());
  refuse_tensor(
      concat("expected a tensor of shape (", wanted, "), found one of shape ", to_text(shape)));
}

/// Refuses a tensor whose elements a `Plain` cannot hold.
template <class Plain>
EigenLayout layout_for(const Tensor& tensor) {
  return checked_layout(tensor, eigen_dtype<typename Plain::Scalar>(),
                        {Plain::RowsAtCompileTime, Plain::MaxRowsAtCompileTime},
                        {Plain::ColsAtCompileTime, Plain::MaxColsAtCompileTime});
}

/// Refuses a layout that `Stride` cannot express. To Eigen, a fixed stride of 0 means no gaps.
template <class Dense, class Stride>
auto stride_for(const EigenLayout& layout, const Tensor& tensor) {
  constexpr int fixed_inner = Stride::InnerStrideAtCompileTime;
  constexpr int fixed_outer = Stride::OuterStrideAtCompileTime;
  const auto resolve = [&](int fixed, Eigen::Index packed, Eigen::Index size, Eigen::Index found) {
    const Eigen::Index wanted = fixed == Eigen::Dynamic || fixed == 0 ? packed : fixed;
    if (size == 1 || tensor.numel() == 0) return wanted;  // No step uses it.
    if (fixed != Eigen::Dynamic && found != wanted) {
      throw_bad_strides(Dense::IsRowMajor ? "the strides of this row-major Map"
                                          : "the strides of this column-major Map",
                        tensor.shape(), tensor.strides());
    }
    return found;
  };
  const auto [inner_size, outer_size, found_inner, found_outer] =
      Dense::IsRowMajor
          ? EigenLayout{layout.columns, layout.rows, layout.column_stride, layout.row_stride}
          : layout;
  const Eigen::Index inner = resolve(fixed_inner, 1, inner_size, found_inner);
  const Eigen::Index outer = resolve(fixed_outer, inner * inner_size, outer_size, found_outer);
  return Eigen::Stride<fixed_outer, fixed_inner>(fixed_outer == 0 ? 0 : outer,
                                                 fixed_inner == 0 ? 0 : inner);
}

}  // namespace statekit::detail
