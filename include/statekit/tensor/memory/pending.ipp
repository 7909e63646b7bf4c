// pending.ipp: tensors whose storages are pending, and tensors that are made of them later.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <utility>

#include "statekit/core/os/pending_bytes.ipp"
#include "statekit/tensor/memory/access.hpp"

namespace statekit::detail {

STATEKIT_FUNC std::pair<std::size_t, std::size_t> pending_range(const Tensor& tensor) {
  const std::span<const std::byte> extent = extent_of(tensor);
  if (extent.empty()) return {};
  const auto begin =
      static_cast<std::size_t>(extent.data() - storage_of(tensor)->pending->address());
  return {begin, begin + extent.size()};
}

STATEKIT_FUNC Tensor viewing_read(const Tensor& tensor, std::shared_ptr<Storage> read,
                                  std::size_t start) {
  const std::byte* origin = storage_of(tensor)->pending->address() + start;
  Tensor made = make_tensor(std::move(read), tensor.dtype(), tensor.shape(), tensor.strides(),
                            first_element(tensor) - origin);
  TensorAccess::torch_facts(made) = TensorAccess::torch_facts(tensor);
  return made;
}

STATEKIT_FUNC Tensor read_now(const Tensor& tensor) {
  if (!is_pending(tensor)) return tensor;
  const auto [begin, end] = pending_range(tensor);
  return viewing_read(
      tensor, storage_from_file(storage_of(tensor)->pending->read(begin, end - begin)), begin);
}

/// Fills `out` from a pending view, a window of its storage at a time.
// NOLINTNEXTLINE(misc-no-recursion): each level halves the view.
inline void gather_pending(const Tensor& view, Tensor out) {
  if (extent_of(view).size() <= PendingBytes::window_size) return out.copy_from(view);
  const Shape strides = used_strides(view.shape(), view.strides());
  const auto is_nearer = [](std::int64_t left, std::int64_t right) {
    return std::abs(left) < std::abs(right);
  };
  const std::int64_t axis =
      std::max_element(strides.begin(), strides.end(), is_nearer) - strides.begin();
  const std::int64_t length = view.shape()[static_cast<std::size_t>(axis)];
  gather_pending(view.slice(axis, 0, length / 2), out.slice(axis, 0, length / 2));
  gather_pending(view.slice(axis, length / 2, length), out.slice(axis, length / 2, length));
}

STATEKIT_FUNC Tensor read_packed(const Tensor& tensor) {
  if (!is_pending(tensor)) return tensor.clone();
  if (tensor.is_contiguous() ||
      storage_of(tensor)->pending->access() == PendingBytes::Access::Whole) {
    return read_now(tensor).contiguous();
  }
  Tensor packed = allocate_tensor(tensor.dtype(), tensor.shape());
  gather_pending(tensor, packed);
  return packed;
}

STATEKIT_FUNC Tensor pinned(const Tensor& tensor) {
  if (!is_pending(tensor)) return tensor;
  return viewing_read(tensor, storage_from_file(storage_of(tensor)->pending->pin()), 0);
}

STATEKIT_FUNC FileContent content_of_tensor(const Tensor& tensor) {
  const Tensor packed = read_now(tensor).contiguous();
  return {{first_element(packed), packed.nbytes()}, storage_of(packed)};
}

/// The elements [begin, end) of a contiguous tensor, on one axis.
inline Tensor run_of(const Tensor& tensor, std::size_t begin, std::size_t end) {
  return TensorAccess::assemble(storage_of(tensor), tensor.dtype(), {end - begin}, {1},
                                TensorAccess::byte_offset(tensor) +
                                    static_cast<std::int64_t>(begin * item_size(tensor.dtype())));
}

inline bool is_read_in_runs(const Tensor& tensor) {
  return tensor.is_contiguous() &&
         storage_of(tensor)->pending->access() == PendingBytes::Access::Parts;
}

STATEKIT_FUNC Tensor pending_copy(const Tensor& tensor, DType dtype) {
  const bool in_runs = is_read_in_runs(tensor);
  const auto fetch = [tensor, dtype, in_runs](std::size_t offset, std::size_t size) {
    if (!in_runs) return content_of_tensor(read_now(tensor).to(dtype));
    const std::size_t item = item_size(dtype);
    const Tensor run = run_of(tensor, offset / item, (offset + size + item - 1) / item);
    FileContent made = content_of_tensor(read_now(run).to(dtype));
    made.bytes = made.bytes.subspan(offset % item, size);
    return made;
  };
  const auto access = in_runs ? PendingBytes::Access::Parts : PendingBytes::Access::Whole;
  const std::size_t size = checked_nbytes(tensor.shape(), item_size(dtype));
  Tensor copy =
      make_tensor(pending_storage(PendingBytes::make(size, access, fetch)), dtype, tensor.shape());
  TensorAccess::torch_facts(copy) = TensorAccess::torch_facts(tensor);
  return copy;
}

STATEKIT_FUNC std::span<const std::byte> TensorChunks::next() {
  if (reader_) {
    if (const std::span<const std::byte> chunk = reader_->next(); !chunk.empty()) return chunk;
  }
  const auto all = static_cast<std::size_t>(tensor_.numel());
  if (done_ == all) return {};
  window_ = {};
  if (is_pending(tensor_) && is_read_in_runs(tensor_) &&
      tensor_.nbytes() > 2 * PendingBytes::window_size) {
    const std::size_t count = PendingBytes::window_size / item_size(tensor_.dtype());
    window_ = read_now(run_of(tensor_, done_, std::min(all, done_ + count)));
  } else {
    window_ = read_now(tensor_);
  }
  done_ += static_cast<std::size_t>(window_.numel());
  return reader_.emplace(strided_bytes_of(window_)).next();
}

}  // namespace statekit::detail
