// access.ipp: the compiled part of access.hpp.
#pragma once

#include "statekit/tensor/memory/access.hpp"
#include "statekit/tensor/memory/pending.ipp"

namespace statekit::detail {

STATEKIT_FUNC Tensor TensorAccess::assemble(std::shared_ptr<Storage> storage, DType dtype,
                                            Shape shape, Shape strides,
                                            std::int64_t byte_offset) noexcept {
  Tensor tensor;
  tensor.storage_ = std::move(storage);
  tensor.shape_ = std::move(shape);
  tensor.strides_ = std::move(strides);
  tensor.byte_offset_ = byte_offset;
  tensor.dtype_ = dtype;
  return tensor;
}

STATEKIT_FUNC Tensor with_torch_strides(Tensor tensor, const Shape& strides) {
  std::optional<Shape> dense = permuted_strides(tensor.shape(), strides);
  TensorAccess::torch_facts(tensor) =
      dense ? std::make_shared<const TorchFacts>(TorchFacts{std::move(*dense)}) : nullptr;
  return tensor;
}

STATEKIT_FUNC Shape torch_order_of(const Tensor& tensor) {
  const Shape* strides = torch_strides_of(tensor);
  return used_strides(tensor.shape(),
                      strides != nullptr ? *strides : contiguous_strides(tensor.shape()));
}

STATEKIT_FUNC bool same_view(const Tensor& left, const Tensor& right) {
  return first_element(left) == first_element(right) && left.dtype() == right.dtype() &&
         left.shape() == right.shape() &&
         used_strides(left.shape(), left.strides()) == used_strides(right.shape(), right.strides());
}

STATEKIT_FUNC std::span<const std::byte> extent_of(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  const Reach reach = checked_reach(tensor.shape(), tensor.strides(), item_size(tensor.dtype()));
  return {first_element(tensor) + reach.begin, reach.size()};
}

[[gnu::noinline]] STATEKIT_FUNC void refuse_tensor(std::string reason, std::string hint) {
  throw ConversionError(ErrorDetails{.reason = std::move(reason), .hint = std::move(hint)});
}

STATEKIT_FUNC bool is_fillable(const Tensor& tensor) {
  return tensor.defined() && tensor.device() == Device::CPU && !tensor.is_read_only() &&
         !repeats_elements(tensor.shape(), tensor.strides());
}

STATEKIT_FUNC void require_fillable(const Tensor& tensor) {
  if (is_fillable(tensor)) return;
  require_host(tensor);
  require_writable(tensor);
  throw_bad_strides("a tensor whose elements each have their own memory", tensor.shape(),
                    tensor.strides());
}

STATEKIT_FUNC Shape byte_steps(const Tensor& tensor) {
  Shape steps = tensor.strides();
  for (std::int64_t& step : steps) step *= static_cast<std::int64_t>(item_size(tensor.dtype()));
  return steps;
}

STATEKIT_FUNC void copy_elements(const Tensor& tensor, std::byte* out) {
  require_host(tensor);
  if (tensor.numel() == 0) return;
  if (is_pending(tensor)) {
    copy_elements(read_now(tensor), out);
  } else if (tensor.is_contiguous()) {
    std::memcpy(out, first_element(tensor), tensor.nbytes());
  } else {
    gather(strided_bytes_of(tensor), out);
  }
}

STATEKIT_FUNC Tensor clone_in_strides(const Tensor& tensor, const Shape& strides) {
  Shape shape;
  Shape steps;
  for (const std::int64_t axis : axes_by_stride(strides)) {
    shape.push_back(tensor.shape()[static_cast<std::size_t>(axis)]);
    steps.push_back(tensor.strides()[static_cast<std::size_t>(axis)]);
  }
  const Tensor permuted =
      TensorAccess::assemble(storage_of(tensor), tensor.dtype(), std::move(shape), std::move(steps),
                             TensorAccess::byte_offset(tensor));
  return TensorAccess::assemble(storage_of(permuted.clone()), tensor.dtype(), tensor.shape(),
                                strides, 0);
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

STATEKIT_FUNC Tensor make_tensor(std::shared_ptr<Storage> storage, DType dtype, Shape shape,
                                 Shape strides, std::int64_t byte_offset) {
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
  const bool usable = (address & (item_alignment(dtype) - 1)) == 0 ||
                      storage->device != Device::CPU || storage->pending != nullptr;
  Tensor tensor = TensorAccess::assemble(std::move(storage), dtype, std::move(shape),
                                         std::move(strides), byte_offset);
  if (!usable) tensor = realigned(tensor);
  return tensor;
}

[[gnu::noinline]] STATEKIT_FUNC std::string to_text(const Tensor& tensor) {
  if (!tensor.defined()) return "Tensor()";
  std::string text =
      concat("Tensor(shape=", to_text(tensor.shape()), ", dtype=", dtype_name(tensor.dtype()));
  if (tensor.device() != Device::CPU) return concat(text, ", device=GPU:", tensor.device_id(), ")");
  if (is_pending(tensor)) return text + ")";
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

}  // namespace statekit::detail
