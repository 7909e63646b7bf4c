// tensor_impl.hpp: Tensor's longer members, and the access that readers and writers need.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "statekit/core/error.hpp"
#include "statekit/core/text.hpp"
#include "statekit/tensor/cast.hpp"
#include "statekit/tensor/element.hpp"
#include "statekit/tensor/layout.hpp"
#include "statekit/tensor/storage.hpp"
#include "statekit/tensor/strided.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit {
namespace detail {

struct TensorAccess {
  static const std::shared_ptr<Storage>& storage(const Tensor& tensor) noexcept {
    return tensor.storage_;
  }
  static std::int64_t byte_offset(const Tensor& tensor) noexcept { return tensor.byte_offset_; }

  /// Checks nothing.
  static Tensor assemble(std::shared_ptr<Storage> storage, DType dtype, Shape shape, Shape strides,
                         std::int64_t byte_offset) noexcept {
    Tensor tensor;
    tensor.storage_ = std::move(storage);
    tensor.shape_ = std::move(shape);
    tensor.strides_ = std::move(strides);
    tensor.byte_offset_ = byte_offset;
    tensor.dtype_ = dtype;
    return tensor;
  }
};

/// Null for an undefined tensor.
inline const std::shared_ptr<Storage>& storage_of(const Tensor& tensor) noexcept {
  return TensorAccess::storage(tensor);
}

/// The address of the element whose indices are all 0, which may be on a device.
inline std::byte* first_element(const Tensor& tensor) noexcept {
  return tensor.defined() ? storage_of(tensor)->data + TensorAccess::byte_offset(tensor) : nullptr;
}

/// From the lowest byte that the tensor touches to the highest; empty if it has no elements.
inline std::span<const std::byte> extent_of(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  const Reach reach = checked_reach(tensor.shape(), tensor.strides(), item_size(tensor.dtype()));
  return {first_element(tensor) + reach.begin, reach.size()};
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_tensor(std::string reason,
                                                                 std::string hint = {}) {
  throw ConversionError(ErrorDetails{.reason = std::move(reason), .hint = std::move(hint)});
}

inline void require_defined(const Tensor& tensor) {
  if (!tensor.defined()) refuse_tensor("expected a tensor with data, found an undefined one");
}

inline void require_host(const Tensor& tensor) {
  require_defined(tensor);
  if (tensor.device() != Device::CPU) {
    refuse_tensor(concat("expected a tensor on the CPU, found one on GPU ", tensor.device_id()),
                  "copy it to the host with the framework that made it");
  }
}

inline void require_dtype(const Tensor& tensor, DType dtype) {
  require_defined(tensor);
  if (tensor.dtype() != dtype) {
    refuse_tensor(concat("expected a tensor of ", dtype_name(dtype), ", found one of ",
                         dtype_name(tensor.dtype())),
                  concat("convert it with to(DType::", dtype_name(dtype), ")"));
  }
}

/// The strides in bytes.
inline Shape byte_steps(const Tensor& tensor) {
  Shape steps = tensor.strides();
  for (std::int64_t& step : steps) step *= static_cast<std::int64_t>(item_size(tensor.dtype()));
  return steps;
}

/// For a host tensor that has elements.
inline StridedBytes strided_bytes_of(const Tensor& tensor) {
  return {first_element(tensor), static_cast<std::int64_t>(item_size(tensor.dtype())),
          tensor.shape(), byte_steps(tensor)};
}

/// A contiguous host tensor whose elements are unspecified until written, unless `zeroed`.
inline Tensor allocate_tensor(DType dtype, const Shape& shape, bool zeroed = false) {
  return TensorAccess::assemble(allocate_storage(checked_nbytes(shape, item_size(dtype)), zeroed),
                                dtype, shape, contiguous_strides(shape), 0);
}

/// Writes a host tensor's `nbytes()` to `out`, in C order.
inline void copy_elements(const Tensor& tensor, std::byte* out) {
  require_host(tensor);
  if (tensor.numel() == 0) return;
  if (tensor.is_contiguous()) {
    std::memcpy(out, first_element(tensor), tensor.nbytes());
  } else {
    gather(strided_bytes_of(tensor), out);
  }
}

/// A copy in aligned memory. It is never larger than the bytes viewed, whatever the strides repeat.
[[gnu::noinline]] inline Tensor realigned(const Tensor& tensor) {
  const std::span<const std::byte> extent = extent_of(tensor);
  if (tensor.nbytes() <= extent.size()) return tensor.clone();
  std::shared_ptr<Storage> storage = allocate_storage(extent.size(), false);
  std::memcpy(storage->data, extent.data(), extent.size());
  return TensorAccess::assemble(std::move(storage), tensor.dtype(), tensor.shape(),
                                tensor.strides(), first_element(tensor) - extent.data());
}

/// A view of `storage`, from any numbers: it is a `ConversionError` if an element lies outside.
/// Host data that is misaligned for its type is copied.
inline Tensor make_tensor(std::shared_ptr<Storage> storage, DType dtype, Shape shape, Shape strides,
                          std::int64_t byte_offset) {
  const Reach reach = checked_reach(shape, strides, item_size(dtype));
  const auto size = static_cast<std::int64_t>(storage->size);
  if (reach.size() == 0) {
    if (byte_offset < 0 || byte_offset > size) byte_offset = 0;
  } else if (byte_offset < -reach.begin || byte_offset > size - reach.end) {
    refuse_tensor(concat("a ", dtype_name(dtype), " tensor of shape ", to_text(shape),
                         " and strides ", to_text(strides), " at byte ", byte_offset,
                         " does not fit in its storage of ", size, " bytes"));
  }
  const auto address = reinterpret_cast<std::uintptr_t>(storage->data + byte_offset);
  const bool usable =
      (address & (item_alignment(dtype) - 1)) == 0 || storage->device != Device::CPU;
  Tensor tensor = TensorAccess::assemble(std::move(storage), dtype, std::move(shape),
                                         std::move(strides), byte_offset);
  if (!usable) tensor = realigned(tensor);
  return tensor;
}

/// The same, in C order.
inline Tensor make_tensor(std::shared_ptr<Storage> storage, DType dtype, Shape shape,
                          std::int64_t byte_offset = 0) {
  Shape strides = contiguous_strides(shape);
  return make_tensor(std::move(storage), dtype, std::move(shape), std::move(strides), byte_offset);
}

/// Passes a host tensor's bytes to `consume` in C order, as non-empty spans of whole elements: all
/// at once and in place if it is contiguous, or else through a buffer of a mebibyte.
template <class Consume>
void for_each_chunk(const Tensor& tensor, Consume&& consume) {
  if (!tensor.defined()) return;
  require_host(tensor);
  if (tensor.numel() == 0) return;
  if (tensor.is_contiguous()) {
    consume(std::span<const std::byte>(first_element(tensor), tensor.nbytes()));
    return;
  }
  ChunkReader reader(strided_bytes_of(tensor));
  for (auto chunk = reader.next(); !chunk.empty(); chunk = reader.next()) consume(chunk);
}

/// `Tensor(shape=(2, 3), dtype=Float32, [the first few values, ...])`.
[[gnu::noinline]] inline std::string to_text(const Tensor& tensor) {
  if (!tensor.defined()) return "Tensor()";
  std::string text =
      concat("Tensor(shape=", to_text(tensor.shape()), ", dtype=", dtype_name(tensor.dtype()));
  if (tensor.device() != Device::CPU) return concat(text, ", device=GPU:", tensor.device_id(), ")");
  constexpr std::int64_t most_shown = 6;
  const auto item = static_cast<std::int64_t>(item_size(tensor.dtype()));
  text += ", [";
  for (std::int64_t index = 0; index < std::min(tensor.numel(), most_shown); ++index) {
    const std::int64_t offset = offset_at(tensor.shape(), tensor.strides(), index) * item;
    if (index != 0) text += ", ";
    text += element_text(first_element(tensor) + offset, tensor.dtype());
  }
  return text + (tensor.numel() > most_shown ? ", ...])" : "])");
}

}  // namespace detail

inline Tensor Tensor::zeros(const TensorProperties& properties) {
  if (properties.device != Device::CPU) {
    detail::refuse_tensor("statekit allocates only on the CPU, but the properties ask for a GPU",
                          "allocate with your framework, and use Tensor::borrow");
  }
  Tensor tensor = detail::allocate_tensor(properties.dtype, properties.shape, true);
  tensor.storage_->device_id = properties.device_id;
  return tensor;
}

template <class T>
// NOLINTNEXTLINE(performance-unnecessary-value-param): all but vector<bool> are moved from.
Tensor Tensor::from(std::vector<T> values, const Shape& shape) {
  const TensorProperties properties{
      .shape = detail::resolve_shape(shape, static_cast<std::int64_t>(values.size())),
      .dtype = dtype_of<T>};
  if constexpr (std::is_same_v<T, bool>) {
    Tensor tensor = detail::allocate_tensor(DType::Bool, properties.shape);
    std::byte* out = tensor.storage_->data;
    for (const bool value : values) *out++ = static_cast<std::byte>(value);
    return tensor;
  } else {
    const auto owner = std::make_shared<std::vector<T>>(std::move(values));
    return borrow(owner->data(), properties, owner);
  }
}

inline Tensor Tensor::borrow_bytes(const void* data, bool read_only,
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

inline std::span<std::byte> Tensor::packed_bytes(bool for_writing) const {
  detail::require_host(*this);
  if (!is_contiguous()) {
    detail::refuse_tensor(
        detail::concat("expected a contiguous tensor, found the shape ", detail::to_text(shape_),
                       " with strides ", detail::to_text(strides_)),
        "call contiguous() first");
  }
  if (for_writing && is_read_only()) {
    detail::refuse_tensor("expected a writable tensor, found a read-only one",
                          "read it with data<const T>(), or clone() it");
  }
  return {detail::first_element(*this), nbytes()};
}

template <class T>
std::span<T> Tensor::span_of() const {
  detail::require_dtype(*this, dtype_of<T>);
  const std::span<std::byte> content = packed_bytes(!std::is_const_v<T>);
  if constexpr (dtype_of<T> == DType::Bool) {
    // Reading any other byte as a `bool` would be undefined behaviour.
    std::byte seen{};
    for (const std::byte value : content) seen |= value;
    if (seen > std::byte{1}) {
      detail::refuse_tensor("expected Bool elements of 0 or 1, found another byte",
                            "to_vector<bool>() reads it as true");
    }
  }
  return {reinterpret_cast<T*>(content.data()), content.size() / sizeof(T)};
}

template <class T>
std::vector<T> Tensor::to_vector() const {
  detail::require_dtype(*this, dtype_of<T>);
  detail::require_host(*this);
  std::vector<T> values;
  values.reserve(static_cast<std::size_t>(numel()));
  detail::for_each_chunk(*this, [&](std::span<const std::byte> chunk) {
    if constexpr (std::is_same_v<T, bool>) {
      for (const std::byte& value : chunk) values.push_back(detail::load_element<bool>(&value));
    } else {
      values.insert(values.end(), reinterpret_cast<const T*>(chunk.data()),
                    reinterpret_cast<const T*>(chunk.data() + chunk.size()));
    }
  });
  return values;
}

inline Tensor Tensor::clone() const {
  if (!defined()) return {};
  detail::require_host(*this);
  Tensor copy = detail::allocate_tensor(dtype_, shape_);
  copy.storage_->device_id = device_id();
  detail::copy_elements(*this, copy.storage_->data);
  return copy;
}

template <class Real>
Tensor Tensor::to(DType dtype) const {
  if (!defined() || dtype == dtype_) return *this;
  detail::require_host(*this);
  Tensor result = detail::allocate_tensor(dtype, shape_);
  result.storage_->device_id = device_id();
  detail::Cast<std::int64_t, Real> cast(dtype_, dtype, result.storage_->data);
  detail::for_each_chunk(*this, [&](std::span<const std::byte> chunk) { cast.append(chunk); });
  return result;
}

inline Tensor Tensor::view(Shape shape, Shape strides, std::int64_t offset) const {
  detail::require_defined(*this);
  std::int64_t byte_offset = 0;
  if (__builtin_mul_overflow(offset, item_step(), &byte_offset)) {
    detail::refuse_tensor(detail::concat("expected an offset within the storage, found ", offset));
  }
  // Elements need not start at a multiple of their size from the storage's start.
  byte_offset += byte_offset_ % item_step();
  return detail::make_tensor(storage_, dtype_, std::move(shape), std::move(strides), byte_offset);
}

inline Tensor Tensor::reshape(const Shape& shape) const {
  detail::require_defined(*this);
  Shape resolved = detail::resolve_shape(shape, numel());
  Tensor packed = contiguous();
  return detail::make_tensor(std::move(packed.storage_), dtype_, std::move(resolved),
                             packed.byte_offset_);
}

inline Tensor Tensor::slice(std::int64_t axis, std::int64_t begin, std::int64_t end) const {
  const std::size_t index = detail::resolve_axis(shape_, axis);
  const std::int64_t first = begin < 0 ? begin + shape_[index] : begin;
  const std::int64_t last = end < 0 ? end + shape_[index] : end;
  if (first < 0 || first > last || last > shape_[index]) {
    throw NotFoundError(detail::concat("a tensor of shape ", detail::to_text(shape_),
                                       " has no indices [", begin, ", ", end, ") on axis ", axis));
  }
  Tensor result = *this;
  result.shape_[index] = last - first;
  if (result.numel() != 0) result.byte_offset_ += first * strides_[index] * item_step();
  return result;
}

inline bool Tensor::equals(const Tensor& other) const {
  if (!defined() || !other.defined()) return defined() == other.defined();
  if (dtype_ != other.dtype_ || shape_ != other.shape_ ||
      !detail::same_device(*storage_, *other.storage_)) {
    return false;
  }
  if (numel() == 0 || (detail::first_element(*this) == detail::first_element(other) &&
                       strides_ == other.strides_)) {
    return true;
  }
  return device() == Device::CPU &&
         detail::same_elements(detail::strided_bytes_of(*this), detail::strided_bytes_of(other));
}

}  // namespace statekit
