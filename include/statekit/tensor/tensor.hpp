// tensor.hpp: Tensor, a strided view of shared storage.
//
//   const Tensor grid = Tensor::from<float>({1, 2, 3, 4, 5, 6}, {2, 3});
//   grid.transpose(0, 1).to(DType::Float16).shape();  // (3, 2)
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "statekit/core/error.hpp"
#include "statekit/tensor/device.hpp"
#include "statekit/tensor/dtype.hpp"
#include "statekit/tensor/memory/layout.hpp"
#include "statekit/tensor/memory/pointee.hpp"
#include "statekit/tensor/memory/storage.hpp"
#include "statekit/tensor/properties.hpp"
#include "statekit/tensor/shape.hpp"

namespace statekit {
namespace detail {

struct TensorAccess;

struct TorchFacts;

}  // namespace detail

/// A strided view of shared storage. Copies alias the same elements; `clone()` makes new ones. A
/// tensor has at most 64 dimensions, and its elements lie within its storage, aligned for their
/// type. What does not fit is a `ConversionError`, as is reading the elements of an undefined
/// tensor or of one on a GPU.
class Tensor {
 public:
  /// An undefined tensor, which has no elements and no storage.
  Tensor() = default;

  /// A new, contiguous tensor of zeros.
  static Tensor zeros(const TensorProperties& properties);
  static Tensor zeros(Shape shape, DType dtype) {
    return zeros({.shape = std::move(shape), .dtype = dtype});
  }

  /// As `zeros`, but the elements are unspecified until they are written.
  static Tensor empty(const TensorProperties& properties);

  /// A tensor of these values, in C order. Takes over the vector's memory. One dimension may be -1,
  /// which stands for the rest.
  template <class T>
  // NOLINTNEXTLINE(performance-unnecessary-value-param): all but vector<bool> are moved from.
  static Tensor from(std::vector<T> values, const Shape& shape = {-1});
  template <class T>
  static Tensor from(std::initializer_list<T> values, const Shape& shape = {-1}) {
    return from(std::vector<T>(values), shape);
  }

  /// Views C-ordered memory, which `owner`, or else the caller, keeps valid. The tensor is
  /// read-only if the pointer is to const. Memory that is misaligned for the dtype is copied.
  /// The dtype must be the pointer's, unless that is to void, to bytes or to integers as wide.
  template <class T>
  static Tensor borrow(T* data, const TensorProperties& properties,
                       const std::shared_ptr<const void>& owner = nullptr) {
    detail::require_pointee<std::remove_cv_t<T>>(properties.dtype);
    return borrow_bytes(data, std::is_const_v<T>, properties, owner);
  }

  /// False for `Tensor()`, which has no storage.
  [[nodiscard]] bool defined() const noexcept { return storage_ != nullptr; }
  /// The dimensions.
  [[nodiscard]] const Shape& shape() const noexcept { return shape_; }
  /// The type of the elements.
  [[nodiscard]] DType dtype() const noexcept { return dtype_; }
  /// Where the memory lives.
  [[nodiscard]] Device device() const noexcept { return storage_ ? storage_->device : Device::CPU; }
  /// Which device of its kind.
  [[nodiscard]] int device_id() const noexcept { return storage_ ? storage_->device_id : 0; }
  /// The shape, the device and the dtype together.
  [[nodiscard]] TensorProperties properties() const {
    return {shape_, device(), dtype_, device_id()};
  }
  /// The step along each axis, in elements. A stride may be zero or negative.
  [[nodiscard]] const Shape& strides() const noexcept { return strides_; }
  /// The elements between the start of the storage and the first element.
  [[nodiscard]] std::int64_t offset() const { return byte_offset_ / item_step(); }
  /// The number of elements; 0 if the tensor is undefined.
  [[nodiscard]] std::int64_t numel() const noexcept {
    std::int64_t count = defined() ? 1 : 0;
    for (const std::int64_t dim : shape_) count *= dim;
    return count;
  }
  /// The size of the elements in C order, whatever the strides.
  [[nodiscard]] std::size_t nbytes() const {
    return static_cast<std::size_t>(numel()) * item_size(dtype_);
  }
  /// Whether the elements lie in C order, with no gaps.
  [[nodiscard]] bool is_contiguous() const noexcept { return detail::is_c_order(shape_, strides_); }
  /// Whether the memory may only be read.
  [[nodiscard]] bool is_read_only() const noexcept { return storage_ && storage_->read_only; }

  /// The elements of a contiguous tensor. `T` must match the dtype. A read-only tensor gives only
  /// const elements: ask for `data<const T>()`.
  template <class T>
  [[nodiscard]] std::span<T> data() {
    return span_of<T>();
  }
  template <class T>
  [[nodiscard]] std::span<const T> data() const {
    return span_of<const T>();
  }

  /// The address of the element whose indices are all 0, with any strides and on any device; null
  /// if the tensor is undefined. Nothing may be written through it if the tensor is read-only.
  [[nodiscard]] void* data_ptr() const;

  /// The bytes of a contiguous tensor.
  [[nodiscard]] std::span<const std::byte> bytes() const { return packed_bytes(false); }
  /// As `bytes`, for writing. A read-only tensor is refused.
  [[nodiscard]] std::span<std::byte> mutable_bytes() { return packed_bytes(true); }

  /// A copy of the elements in C order. `T` must match the dtype.
  template <class T>
  [[nodiscard]] std::vector<T> to_vector() const;

  /// This tensor if it is contiguous, or else a clone.
  [[nodiscard]] Tensor contiguous() const {
    Tensor result = is_contiguous() ? *this : clone();
    result.torch_facts_.reset();
    return result;
  }

  /// A contiguous, writable copy.
  [[nodiscard]] Tensor clone() const;

  /// Overwrites the elements, where they are, with those of a tensor of the same shape and dtype.
  /// The two may have any strides, and may overlap. A tensor that is read-only, or several of whose
  /// elements lie at one address, is refused. After an error nothing has changed.
  void copy_from(const Tensor& other);

  /// This tensor if it has the dtype, or else a converted copy. Floats round to nearest, ties to
  /// even. It is an error to change an integer's value, to leave an integer type's range or to drop
  /// an imaginary part.
  [[nodiscard]] Tensor to(DType dtype) const;

  /// Any view of the same storage. As `offset()` does, `offset` counts from the storage's start.
  [[nodiscard]] Tensor view(Shape shape, Shape strides, std::int64_t offset) const;

  /// A view if this tensor is contiguous, or else a copy. One dimension may be -1.
  [[nodiscard]] Tensor reshape(const Shape& shape) const;

  /// A view of the indices [begin, end) of one axis. Negative numbers count from the end.
  [[nodiscard]] Tensor slice(std::int64_t axis, std::int64_t begin, std::int64_t end) const;

  /// A view with two axes exchanged.
  [[nodiscard]] Tensor transpose(std::int64_t first, std::int64_t second) const {
    const std::size_t left = detail::resolve_axis(shape_, first);
    const std::size_t right = detail::resolve_axis(shape_, second);
    Tensor result = *this;
    result.torch_facts_.reset();
    std::swap(result.shape_[left], result.shape_[right]);
    std::swap(result.strides_[left], result.strides_[right]);
    return result;
  }

  /// Whether the two view one storage, or storages that overlap in memory.
  [[nodiscard]] bool shares_storage(const Tensor& other) const noexcept {
    return storage_ && other.storage_ &&
           (storage_ == other.storage_ || detail::overlap(*storage_, *other.storage_));
  }

  /// Compares dtype, shape and the elements' bits, whatever the strides. A tensor on a GPU equals
  /// only the same view of the same memory.
  friend bool operator==(const Tensor& left, const Tensor& right) { return left.equals(right); }

 private:
  friend struct detail::TensorAccess;

  Tensor(std::shared_ptr<detail::Storage>&& storage, DType dtype, Shape&& shape, Shape&& strides,
         std::int64_t byte_offset) noexcept
      : storage_(std::move(storage)),
        shape_(std::move(shape)),
        strides_(std::move(strides)),
        byte_offset_(byte_offset),
        dtype_(dtype) {}

  static Tensor borrow_bytes(const void* data, bool read_only, const TensorProperties& properties,
                             const std::shared_ptr<const void>& owner);
  [[nodiscard]] std::int64_t item_step() const {
    return static_cast<std::int64_t>(item_size(dtype_));
  }
  [[nodiscard]] bool equals(const Tensor& other) const;
  [[nodiscard]] std::span<std::byte> packed_bytes(bool for_writing) const;
  template <class T>
  [[nodiscard]] std::span<T> span_of() const;

  std::shared_ptr<detail::Storage> storage_;
  Shape shape_;
  Shape strides_;
  std::shared_ptr<const detail::TorchFacts> torch_facts_;  ///< Null if there are none.
  std::int64_t byte_offset_ = 0;
  DType dtype_ = DType::Float32;
};

}  // namespace statekit

#include "statekit/tensor/memory/members.hpp"
