// arrays.hpp: tensors to and from nanobind's arrays, with no copy.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "statekit/nanobind/objects/errors.hpp"
#include "statekit/tensor/dlpack.hpp"

namespace statekit::nanobind::detail {

template <class Array>
Tensor tensor_over(nb::handle object) {
  const auto array = std::make_shared<Array>();
  if (!nb::try_cast(object, *array, false)) return {};
  // NOLINTBEGIN(*-const-cast): DLPack's struct has no const.
  const core::dlpack::View view{.data = array->data_handle(),
                                .device = {array->device_type(), array->device_id()},
                                .ndim = static_cast<std::int32_t>(array->ndim()),
                                .dtype = std::bit_cast<core::dlpack::ElementType>(array->dtype()),
                                .shape = const_cast<std::int64_t*>(array->shape_ptr()),
                                .strides = const_cast<std::int64_t*>(array->stride_ptr()),
                                .byte_offset = array->byte_offset()};
  // NOLINTEND(*-const-cast)
  return core::dlpack::to_tensor(view, Array::ReadOnly, array);
}

/// Undefined if the object is no array.
inline Tensor tensor_in(nb::handle object) {
  if (!nb::hasattr(object, "__dlpack__")) return {};
  // nanobind sees only the memory, and neither a mask nor a sign that torch has yet to apply.
  if (nb::hasattr(object, "recordmask")) {
    throw ConversionError(ErrorDetails{.reason = "expected a plain array, found a masked one",
                                       .hint = "use filled(), or keep data and mask apart"});
  }
  const nb::object array = nb::hasattr(object, "resolve_neg")
                               ? object.attr("resolve_conj")().attr("resolve_neg")()
                               : nb::borrow(object);
  Tensor writable = tensor_over<nb::ndarray<>>(array);
  return writable.defined() ? writable : tensor_over<nb::ndarray<nb::ro>>(array);
}

template <class... Traits>
nb::object array_over(const Tensor& tensor, const core::dlpack::View& view) {
  auto held = std::make_unique<Tensor>(tensor);
  const nb::capsule owner(held.get(),
                          [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
  static_cast<void>(held.release());  // NOLINT(*-unused-return-value): the capsule has it.
  const std::vector<std::size_t> shape(tensor.shape().begin(), tensor.shape().end());
  return nb::ndarray<Traits...>(view.data, shape.size(), shape.data(), owner, view.strides,
                                std::bit_cast<nb::dlpack::dtype>(view.dtype),
                                view.device.device_type, view.device.device_id, '\0',
                                view.byte_offset)
      .cast(nb::rv_policy::reference);
}

/// NumPy's array where NumPy has the dtype and can reach the memory; else a DLPack producer.
inline nb::object array_of(const Tensor& tensor, bool read_only = false) {
  if (!tensor.defined()) return nb::none();
  const core::dlpack::View view = core::dlpack::view_of(tensor);
  const auto code = static_cast<nb::dlpack::dtype_code>(view.dtype.code);
  const bool suits_numpy = view.device.device_type == core::dlpack::cpu &&
                           code <= nb::dlpack::dtype_code::Bool &&
                           code != nb::dlpack::dtype_code::Bfloat;
  if (read_only || tensor.is_read_only()) {
    return suits_numpy ? array_over<nb::numpy, nb::ro>(tensor, view)
                       : array_over<nb::array_api, nb::ro>(tensor, view);
  }
  return suits_numpy ? array_over<nb::numpy>(tensor, view)
                     : array_over<nb::array_api>(tensor, view);
}

}  // namespace statekit::nanobind::detail
