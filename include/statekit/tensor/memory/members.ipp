// members.ipp: the compiled part of members.hpp.
#pragma once

#include "statekit/tensor/elements/cast.hpp"
#include "statekit/tensor/memory/members.hpp"

namespace statekit {

namespace detail {

inline Tensor allocate_as(const TensorProperties& properties, bool zeroed) {
  if (properties.device != Device::CPU) {
    refuse_tensor("statekit allocates only on the CPU, but the properties ask for a GPU",
                  "allocate with your framework, and use Tensor::borrow");
  }
  Tensor tensor = allocate_tensor(properties.dtype, properties.shape, zeroed);
  storage_of(tensor)->device_id = properties.device_id;
  return tensor;
}

}  // namespace detail

STATEKIT_FUNC Tensor Tensor::zeros(const TensorProperties& properties) {
  return detail::allocate_as(properties, true);
}

STATEKIT_FUNC Tensor Tensor::empty(const TensorProperties& properties) {
  return detail::allocate_as(properties, false);
}

STATEKIT_FUNC void* Tensor::data_ptr() const {
  if (storage_ && storage_->is_handle && byte_offset_ != 0) {
    detail::refuse_tensor(
        detail::concat("expected a tensor with an address, found one at byte ", byte_offset_,
                       " of a buffer that its device knows only by a handle"),
        "to_dlpack gives the handle and the offset");
  }
  if (detail::is_pending(*this)) return detail::pinned(*this).data_ptr();
  return detail::first_element(*this);
}

STATEKIT_FUNC void Tensor::copy_from(const Tensor& other) {
  if (detail::is_pending(*this)) return detail::pinned(*this).copy_from(other);
  if (detail::is_pending(other)) return copy_from(detail::read_now(other));
  detail::require_fillable(*this);
  detail::require_dtype(other, dtype_);
  if (other.shape_ != shape_) {
    detail::refuse_tensor(detail::concat("expected a tensor of shape ", detail::to_text(shape_),
                                         ", found one of shape ", detail::to_text(other.shape_)));
  }
  detail::require_host(other);
  if (numel() == 0 || detail::same_view(*this, other)) return;
  const std::span<const std::byte> to = detail::extent_of(*this);
  const std::span<const std::byte> from = detail::extent_of(other);
  const auto address = [](auto bytes) { return reinterpret_cast<std::uintptr_t>(bytes.data()); };
  const bool overlaps =
      address(to) < address(from) + from.size() && address(from) < address(to) + to.size();
  const Tensor source = overlaps ? other.clone() : other;
  detail::copy_strided(detail::strided_bytes_of(source), detail::first_element(*this),
                       detail::byte_steps(*this));
}

STATEKIT_FUNC Tensor Tensor::borrow_bytes(const void* data, bool read_only,
                                          const TensorProperties& properties,
                                          const std::shared_ptr<const void>& owner) {
  const std::size_t size = detail::checked_nbytes(properties.shape, item_size(properties.dtype));
  if (data == nullptr && size != 0) {
    detail::refuse_tensor(detail::concat("expected a pointer to ", size, " bytes, found null"));
  }
  auto storage = std::make_shared<detail::Storage>(
      detail::Storage{.data = static_cast<std::byte*>(const_cast<void*>(data)),
                      .size = size,
                      .owner = std::const_pointer_cast<void>(owner),
                      .read_only = read_only,
                      .device = properties.device,
                      .device_id = properties.device_id});
  return detail::make_tensor(std::move(storage), properties.dtype, properties.shape);
}

STATEKIT_FUNC std::span<std::byte> Tensor::packed_bytes(bool for_writing) const {
  detail::require_host(*this);
  if (detail::is_pending(*this)) return detail::pinned(*this).packed_bytes(for_writing);
  if (!is_contiguous()) {
    detail::refuse_tensor(
        detail::concat("expected a contiguous tensor, found the shape ", detail::to_text(shape_),
                       " with strides ", detail::to_text(strides_)),
        "call contiguous() first");
  }
  if (for_writing) detail::require_writable(*this);
  return {detail::first_element(*this), nbytes()};
}

STATEKIT_FUNC Tensor Tensor::clone() const {
  if (!defined()) return {};
  detail::require_host(*this);
  if (detail::is_pending(*this)) return detail::pending_copy(*this, dtype_);
  Tensor copy = detail::allocate_tensor(dtype_, shape_);
  copy.storage_->device_id = device_id();
  copy.torch_facts_ = torch_facts_;
  detail::copy_elements(*this, copy.storage_->data);
  return copy;
}

STATEKIT_FUNC Tensor Tensor::to(DType dtype) const {
  if (!defined() || dtype == dtype_) return *this;
  detail::require_host(*this);
  if (detail::is_pending(*this) && detail::dtype_info(dtype).kind == detail::NumberKind::Float) {
    return detail::pending_copy(*this, dtype);
  }
  Tensor result = detail::allocate_tensor(dtype, shape_);
  result.storage_->device_id = device_id();
  result.torch_facts_ = torch_facts_;
  if (!detail::is_pending(*this) && static_cast<std::size_t>(numel()) > detail::elements_a_job) {
    detail::cast_in_jobs(detail::strided_bytes_of(*this), dtype_, dtype, result.storage_->data);
    return result;
  }
  detail::Cast<> cast(dtype_, dtype, result.storage_->data);
  detail::for_each_chunk(*this, [&](std::span<const std::byte> chunk) { cast.append(chunk); });
  return result;
}

STATEKIT_FUNC Tensor Tensor::view(Shape shape, Shape strides, std::int64_t offset) const {
  detail::require_defined(*this);
  std::int64_t byte_offset = 0;
  if (__builtin_mul_overflow(offset, item_step(), &byte_offset)) {
    detail::refuse_tensor(detail::concat("expected an offset within the storage, found ", offset));
  }
  // Elements need not start at a multiple of their size from the storage's start.
  byte_offset += byte_offset_ % item_step();
  return detail::make_tensor(storage_, dtype_, std::move(shape), std::move(strides), byte_offset);
}

STATEKIT_FUNC Tensor Tensor::reshape(const Shape& shape) const {
  detail::require_defined(*this);
  Shape resolved = detail::resolve_shape(shape, numel());
  Tensor packed = contiguous();
  return detail::make_tensor(std::move(packed.storage_), dtype_, std::move(resolved),
                             packed.byte_offset_);
}

STATEKIT_FUNC Tensor Tensor::slice(std::int64_t axis, std::int64_t begin, std::int64_t end) const {
  const std::size_t index = detail::resolve_axis(shape_, axis);
  const std::int64_t first = begin < 0 ? begin + shape_[index] : begin;
  const std::int64_t last = end < 0 ? end + shape_[index] : end;
  if (first < 0 || first > last || last > shape_[index]) {
    throw NotFoundError(detail::concat("a tensor of shape ", detail::to_text(shape_),
                                       " has no indices [", begin, ", ", end, ") on axis ", axis));
  }
  Tensor result = *this;
  result.torch_facts_.reset();
  result.shape_[index] = last - first;
  if (result.numel() != 0) result.byte_offset_ += first * strides_[index] * item_step();
  return result;
}

STATEKIT_FUNC bool Tensor::equals(const Tensor& other) const {
  if (!defined() || !other.defined()) return defined() == other.defined();
  if (dtype_ != other.dtype_ || shape_ != other.shape_ ||
      !detail::same_device(*storage_, *other.storage_)) {
    return false;
  }
  if (numel() == 0 ||
      (detail::first_element(*this) == detail::first_element(other) &&
       detail::same_address_space(*storage_, *other.storage_) && strides_ == other.strides_)) {
    return true;
  }
  if (detail::is_pending(*this) || detail::is_pending(other)) {
    return detail::read_now(*this) == detail::read_now(other);
  }
  return device() == Device::CPU &&
         detail::same_elements(detail::strided_bytes_of(*this), detail::strided_bytes_of(other));
}

}  // namespace statekit
