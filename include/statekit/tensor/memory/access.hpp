// access.hpp: a tensor's storage and layout, as readers, writers and its own members need them.

// That header includes this one after its class, so it must come before the guard.
#include "statekit/tensor/tensor.hpp"

#ifndef STATEKIT_DETAIL_TENSOR_MEMORY_ACCESS_HPP
#define STATEKIT_DETAIL_TENSOR_MEMORY_ACCESS_HPP

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "statekit/core/base/text.hpp"
#include "statekit/core/error.hpp"
#include "statekit/tensor/elements/element.hpp"
#include "statekit/tensor/elements/strided.hpp"
#include "statekit/tensor/memory/layout.hpp"
#include "statekit/tensor/memory/storage.hpp"

namespace statekit::detail {

/// What torch knew of a tensor besides its elements.
struct TorchFacts {
  Shape strides;                             ///< See `torch_strides_of`; empty if there are none.
  std::shared_ptr<const void> attributes{};  ///< See `torch_attributes_of`.
};

struct TensorAccess {
  static const std::shared_ptr<Storage>& storage(const Tensor& tensor) noexcept {
    return tensor.storage_;
  }
  static std::int64_t byte_offset(const Tensor& tensor) noexcept { return tensor.byte_offset_; }
  static auto& torch_facts(auto& tensor) noexcept { return tensor.torch_facts_; }

  /// Checks nothing.
  static Tensor assemble(std::shared_ptr<Storage> storage, DType dtype, Shape shape, Shape strides,
                         std::int64_t byte_offset) noexcept;
};

/// Null for an undefined tensor.
inline const std::shared_ptr<Storage>& storage_of(const Tensor& tensor) noexcept {
  return TensorAccess::storage(tensor);
}

/// The layout that the tensor had in torch, and is to have there again, whatever its own strides
/// are: dense strides that are not the C ones, or null. Copies, `clone` and `to` keep it, new views
/// and `contiguous` drop it, and equality ignores it.
inline const Shape* torch_strides_of(const Tensor& tensor) noexcept {
  const TorchFacts* facts = TensorAccess::torch_facts(tensor).get();
  return facts != nullptr && !facts->strides.empty() ? &facts->strides : nullptr;
}

/// `tensor`, remembering the dense layout with the axis order of `strides`, which may be any.
Tensor with_torch_strides(Tensor tensor, const Shape& strides);

/// Whether its elements have yet to be read. No user is given such a tensor. Its members and
/// `for_each_chunk` work as on any other: views, `clone` and `to` a dtype of floats are pending
/// too, and those that give out memory, such as `bytes`, pin the whole storage.
inline bool is_pending(const Tensor& tensor) noexcept {
  return tensor.defined() && storage_of(tensor)->pending != nullptr;
}

/// A pending tensor's elements, read now and checked, in memory of their own. Any other is itself.
Tensor read_now(const Tensor& tensor);

/// The same in C order. Of a view that skips elements, it reads few more than it gives.
Tensor read_packed(const Tensor& tensor);

/// As `read_now`, but in the pinned memory of its storage.
Tensor pinned(const Tensor& tensor);

/// The begin and the end of what a pending tensor needs of its `PendingBytes`.
std::pair<std::size_t, std::size_t> pending_range(const Tensor& tensor);

/// A pending tensor as a view of `read`, which holds its `PendingBytes` from `start` on.
Tensor viewing_read(const Tensor& tensor, std::shared_ptr<Storage> read, std::size_t start);

/// A pending copy of a pending tensor, in C order and of this dtype.
Tensor pending_copy(const Tensor& tensor, DType dtype);

/// The elements in C order, which are copied only if they have another.
FileContent content_of_tensor(const Tensor& tensor);

/// The address of the element whose indices are all 0, which may be on a device, or pending.
inline std::byte* first_element(const Tensor& tensor) noexcept {
  return tensor.defined() ? storage_of(tensor)->data + TensorAccess::byte_offset(tensor) : nullptr;
}

/// The torch strides, or else those of C order, with 0 for those that no step uses.
Shape torch_order_of(const Tensor& tensor);

/// Whether torch is to have the elements in another order than C's.
inline bool has_other_torch_order(const Tensor& tensor) noexcept {
  const Shape* strides = torch_strides_of(tensor);
  return strides != nullptr && !is_c_order(tensor.shape(), *strides);
}

/// Whether it is the state of an adapted object that cannot share its memory. A sink keeps what it
/// is given, while that object may be a temporary or be resized, so it is given a copy.
inline bool is_fleeting(const Tensor& tensor) noexcept {
  return tensor.defined() && storage_of(tensor)->is_fleeting;
}

bool same_view(const Tensor& left, const Tensor& right);

/// From the lowest byte that the tensor touches to the highest; empty if it has no elements.
std::span<const std::byte> extent_of(const Tensor& tensor);

[[noreturn, gnu::cold]] void refuse_tensor(std::string reason, std::string hint = {});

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

inline void require_writable(const Tensor& tensor) {
  if (tensor.is_read_only()) {
    refuse_tensor("expected a writable tensor, found a read-only one",
                  "read it with data<const T>(), or clone() it");
  }
}

/// Whether `copy_from` can write to the tensor.
bool is_fillable(const Tensor& tensor);

/// The same, as an error that gives the cause.
void require_fillable(const Tensor& tensor);

/// The strides in bytes.
Shape byte_steps(const Tensor& tensor);

/// For a host tensor that has elements, and is not pending.
inline StridedBytes strided_bytes_of(const Tensor& tensor) {
  return {first_element(tensor), static_cast<std::int64_t>(item_size(tensor.dtype())),
          tensor.shape(), byte_steps(tensor)};
}

/// A contiguous host tensor whose elements are unspecified until written, unless `zeroed`.
inline Tensor allocate_tensor(DType dtype, const Shape& shape, bool zeroed = false) {
  return TensorAccess::assemble(allocate_storage(checked_nbytes(shape, item_size(dtype)), zeroed),
                                dtype, shape, contiguous_strides(shape), 0);
}

/// The same in memory from `allocate_recycled`.
inline Tensor allocate_result(DType dtype, const Shape& shape) {
  const std::size_t size = checked_nbytes(shape, item_size(dtype));
  return TensorAccess::assemble(owning_storage(allocate_recycled(size), size), dtype, shape,
                                contiguous_strides(shape), 0);
}

/// Writes a host tensor's `nbytes()` to `out`, in C order.
void copy_elements(const Tensor& tensor, std::byte* out);

/// A copy of a host tensor that has these dense strides.
Tensor clone_in_strides(const Tensor& tensor, const Shape& strides);

/// A view of `storage`, from any numbers: it is a `ConversionError` if an element lies outside.
/// Host data that is misaligned for its type is copied.
Tensor make_tensor(std::shared_ptr<Storage> storage, DType dtype, Shape shape, Shape strides,
                   std::int64_t byte_offset);

/// The same, in C order.
inline Tensor make_tensor(std::shared_ptr<Storage> storage, DType dtype, Shape shape,
                          std::int64_t byte_offset = 0) {
  Shape strides = contiguous_strides(shape);
  return make_tensor(std::move(storage), dtype, std::move(shape), std::move(strides), byte_offset);
}

/// Yields a host tensor's elements in C order. Of a large pending one it reads a window at a time.
class TensorChunks {
 public:
  explicit TensorChunks(const Tensor& tensor) : tensor_(tensor) {}

  /// Empty at the end. A chunk is valid until the next call.
  std::span<const std::byte> next();

 private:
  const Tensor& tensor_;
  std::size_t done_ = 0;
  Tensor window_;
  std::optional<ChunkReader> reader_;
};

/// Passes a host tensor's bytes to `consume` in C order, as non-empty spans of whole elements: all
/// at once and in place if it is contiguous and in memory, or else through a buffer.
template <class Consume>
void for_each_chunk(const Tensor& tensor, Consume&& consume) {
  if (!tensor.defined()) return;
  require_host(tensor);
  if (tensor.numel() == 0) return;
  if (tensor.is_contiguous() && !is_pending(tensor)) {
    consume(std::span<const std::byte>(first_element(tensor), tensor.nbytes()));
    return;
  }
  TensorChunks reader(tensor);
  for (auto chunk = reader.next(); !chunk.empty(); chunk = reader.next()) consume(chunk);
}

/// `Tensor(shape=(2, 3), dtype=Float32, [the first few values, ...])`.
std::string to_text(const Tensor& tensor);

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/tensor/memory/access.ipp"
#endif

#endif
