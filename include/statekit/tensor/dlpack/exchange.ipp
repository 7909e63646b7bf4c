// exchange.ipp: the compiled part of exchange.hpp.
#pragma once

#include <algorithm>
#include <limits>
#include <optional>
#include <span>
#include <utility>

#include "statekit/tensor/dlpack/exchange.hpp"

namespace statekit::detail::dlpack {

STATEKIT_FUNC Place place_of(const Tensor& tensor) {
  if (tensor.device() == Device::CPU) return {cpu, 0};
  const std::int32_t known = storage_of(tensor)->dlpack_device;
  return {known != 0 ? known : cuda, tensor.device_id()};
}

STATEKIT_FUNC View view_of(const Tensor& tensor) {
  // Consumers often ignore `byte_offset`, so it is used only beside a handle.
  const Storage& storage = *storage_of(tensor);
  std::byte* first = tensor.numel() != 0 ? first_element(tensor) : nullptr;
  std::byte* data = storage.is_handle && first != nullptr ? storage.data : first;
  return {.data = data,
          .device = place_of(tensor),
          .ndim = static_cast<std::int32_t>(tensor.shape().rank()),
          .dtype = element_type(tensor.dtype()),
          .shape = const_cast<std::int64_t*>(tensor.shape().data()),
          .strides = const_cast<std::int64_t*>(tensor.strides().data()),
          .byte_offset = static_cast<std::uint64_t>(first - data)};
}

STATEKIT_FUNC Tensor to_tensor(const View& view, bool read_only, std::shared_ptr<void> owner) {
  const std::optional<DType> dtype = find_dtype(view.dtype);
  if (!dtype) {
    refuse_tensor(concat("expected elements of a DType, found DLPack's type code ", view.dtype.code,
                         " with ", view.dtype.bits, " bits and ", view.dtype.lanes, " lanes"));
  }
  const auto rank = static_cast<std::size_t>(view.ndim);
  if (rank > max_rank || (rank != 0 && view.shape == nullptr)) {
    refuse_tensor(
        concat("expected a shape of 0 to 64 dimensions, found none for rank ", view.ndim));
  }
  Shape shape(std::span(view.shape, rank));
  Shape strides =
      view.strides != nullptr ? Shape(std::span(view.strides, rank)) : contiguous_strides(shape);
  const Reach reach = checked_reach(shape, strides, item_size(*dtype));
  if (view.data == nullptr && reach.size() != 0) {
    refuse_tensor("expected a tensor with data, found one whose memory is not allocated");
  }
  if (view.byte_offset > static_cast<std::uint64_t>(std::numeric_limits<std::int64_t>::max()) -
                             static_cast<std::uint64_t>(reach.end)) {
    refuse_tensor(concat("expected an offset within memory, found ", view.byte_offset));
  }

  // The storage starts at the lowest byte in use, unless `data` is a handle, which must stay whole.
  const std::int32_t device = view.device.device_type;
  const auto first = static_cast<std::int64_t>(view.data != nullptr ? view.byte_offset : 0);
  const std::int64_t start = has_addresses(device) ? first + reach.begin : 0;
  auto storage = std::make_shared<Storage>();
  storage->data = static_cast<std::byte*>(view.data) + start;
  storage->size = static_cast<std::size_t>(first + reach.end - start);
  storage->read_only = read_only;
  storage->owner = std::move(owner);
  if (!is_host(device)) {
    storage->device = Device::GPU;
    storage->device_id = view.device.device_id;
    storage->dlpack_device = device;
    storage->is_handle = !has_addresses(device);
  }
  return make_tensor(std::move(storage), *dtype, std::move(shape), std::move(strides),
                     first - start);
}

STATEKIT_FUNC bool has_negative_stride(const Tensor& tensor) {
  const Shape& strides = tensor.strides();
  return std::any_of(strides.begin(), strides.end(), [](auto stride) { return stride < 0; });
}

STATEKIT_FUNC bool suits_torch(const Tensor& tensor) {
  if (has_negative_stride(tensor)) return false;
  const auto address = reinterpret_cast<std::uintptr_t>(first_element(tensor));
  return tensor.device() != Device::CPU ||
         (!tensor.is_read_only() && address % item_size(tensor.dtype()) == 0);
}

}  // namespace statekit::detail::dlpack
