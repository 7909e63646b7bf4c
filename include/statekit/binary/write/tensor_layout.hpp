// tensor_layout.hpp: decides which bytes a message stores for its tensors, and where.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "statekit/binary/wire/constants.hpp"
#include "statekit/core/base/budget.hpp"
#include "statekit/reflect/walk/identity.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit::detail {

/// Tensors whose bytes overlap form one run, which is stored as it lies in memory. A run that only
/// one view sees is stored as that view's elements in C order. Runs that came from one storage
/// share a stored one, without the gaps between them. Nothing depends on addresses or on unused
/// bytes outside the runs, so equal state is laid out alike.
class TensorLayout {
 public:
  struct View {
    std::size_t storage = 0;
    std::uint64_t offset = 0;  ///< Of the first element, in bytes.
    Shape strides;             ///< Empty in C order.
    /// Whether torch could have its order only by a copy, which would cut it from its ties.
    bool loses_torch_order = false;
  };

  /// The elements of `content` in C order, at `offset` in the storage.
  struct Part {
    std::uint64_t offset;
    Tensor content;
  };

  struct StoredStorage {
    std::uint64_t size = 0;
    std::vector<Part> parts;
  };

  TensorLayout() = default;
  [[gnu::noinline]] explicit TensorLayout(std::span<const Tensor> tensors)
      : views_(tensors.size()) {
    const std::vector<std::size_t> run_of = find_runs(tensors);
    join_runs_of_one_storage(tensors, run_of);
    storages_.reserve(runs_.size());
    for (std::size_t index = 0; index < tensors.size(); ++index) {
      Run& run = runs_[run_of[index]];
      if (run.offset == unplaced) place(run, tensors[index]);
      views_[index] = view_of(run, tensors[index]);
    }
  }

  [[nodiscard]] const std::vector<View>& views() const { return views_; }
  [[nodiscard]] const std::vector<StoredStorage>& storages() const { return storages_; }

  /// Those of the layout's tensors whose repeats a reader with the default limits would refuse. The
  /// rest of the file is taken to use up its own share of the budget.
  [[nodiscard]] std::vector<std::size_t> refused_by_default(std::span<const Tensor> tensors) const {
    std::uint64_t size = 0;
    for (const StoredStorage& storage : storages_) size += storage.size;
    Budget budget({}, size);
    budget.charge(size);
    std::vector<std::size_t> refused;
    for (std::size_t index = 0; index < tensors.size(); ++index) {
      const std::uint64_t stored = storages_[views_[index].storage].size;
      if (!budget.try_charge(budget.cost_of_repeats(tensors[index].nbytes(), stored))) {
        refused.push_back(index);
      }
    }
    return refused;
  }

 private:
  static constexpr std::size_t unplaced = ~std::size_t{0};

  struct Run {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    std::size_t alignment = 1;
    bool one_view = true;
    bool one_torch_order = true;
    const Tensor* whole = nullptr;  ///< The longest contiguous view that starts where the run does.
    std::size_t leader = 0;  ///< A run of the same stored storage; itself in the one that decides.
    std::size_t storage = unplaced;
    std::uint64_t offset = unplaced;
  };

  /// Where a byte of the tensor lies: its address, or its offset in a device's buffer.
  static std::uintptr_t position_of(const Tensor& tensor, const std::byte* byte) {
    return reinterpret_cast<std::uintptr_t>(byte) - handle_of(*storage_of(tensor));
  }

  /// The tensor without the repeats that zero strides make.
  static Tensor without_repeats(const Tensor& tensor) {
    Shape shape = tensor.shape();
    for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
      if (tensor.strides()[axis] == 0 && shape[axis] > 1) shape[axis] = 1;
    }
    return TensorAccess::assemble(storage_of(tensor), tensor.dtype(), std::move(shape),
                                  tensor.strides(), TensorAccess::byte_offset(tensor));
  }

  std::vector<std::size_t> find_runs(std::span<const Tensor> tensors) {
    // Device, handle, first byte, end and index. An empty tensor overlaps nothing, so it sorts
    // apart.
    std::vector<std::array<std::uintptr_t, 5>> extents;
    extents.reserve(tensors.size());
    for (const Tensor& tensor : tensors) {
      const std::span<const std::byte> extent = extent_of(tensor);
      const std::uintptr_t begin = extent.empty() ? 0 : position_of(tensor, extent.data());
      const auto device =
          static_cast<std::uintptr_t>(tensor.device() == Device::CPU ? 0 : tensor.device_id() + 1L);
      extents.push_back(
          {device, handle_of(*storage_of(tensor)), begin, begin + extent.size(), extents.size()});
    }
    std::sort(extents.begin(), extents.end());
    std::vector<std::size_t> run_of(tensors.size());
    runs_.reserve(tensors.size());
    for (std::size_t at = 0; at < extents.size(); ++at) {
      const auto [device, handle, begin, end, index] = extents[at];
      if (at == 0 || device != extents[at - 1][0] || handle != extents[at - 1][1] ||
          begin >= runs_.back().end) {
        runs_.push_back({.begin = begin, .leader = runs_.size()});
      } else if (!same_view(tensors[index], tensors[extents[at - 1][4]])) {
        runs_.back().one_view = false;
      } else if (torch_order_of(tensors[index]) != torch_order_of(tensors[extents[at - 1][4]])) {
        runs_.back().one_torch_order = false;
      }
      Run& run = runs_.back();
      run.end = std::max(run.end, end);
      if (begin == run.begin && tensors[index].is_contiguous()) run.whole = &tensors[index];
      run.alignment = std::max(run.alignment, item_alignment(tensors[index].dtype()));
      run_of[index] = runs_.size() - 1;
    }
    return run_of;
  }

  std::size_t leader_of(std::size_t run) {
    while (runs_[run].leader != run) run = runs_[run].leader = runs_[runs_[run].leader].leader;
    return run;
  }

  void join_runs_of_one_storage(std::span<const Tensor> tensors,
                                std::span<const std::size_t> run_of) {
    IdentityMap<std::size_t> first_run;
    for (std::size_t index = 0; index < tensors.size(); ++index) {
      const auto [id, is_new] = first_run.meet({storage_of(tensors[index]).get()});
      if (is_new) first_run[id] = run_of[index];
      runs_[leader_of(run_of[index])].leader = leader_of(first_run[id]);
    }
  }

  static Tensor bytes_of_run(const Run& run, const Tensor& view) {
    const std::size_t extent = run.end - run.begin;
    // The library that made a device tensor can copy it to the host, but not bare memory.
    if (view.device() != Device::CPU && run.whole != nullptr && run.whole->nbytes() == extent) {
      return *run.whole;
    }
    auto bytes = std::make_shared<Storage>(*storage_of(view));
    const std::size_t offset = bytes->is_handle ? run.begin : 0;
    if (!bytes->is_handle) {
      bytes->data = first_element(view) - (position_of(view, first_element(view)) - run.begin);
    }
    bytes->size = offset + extent;
    return make_tensor(std::move(bytes), DType::UInt8, {extent}, static_cast<std::int64_t>(offset));
  }

  void place(Run& run, const Tensor& first_view) {
    Tensor content = without_repeats(first_view);
    const std::size_t extent = run.end - run.begin;
    // Sliding windows overlap themselves, and would grow if they were gathered.
    run.one_view = run.one_view && content.nbytes() <= extent;
    if (!run.one_view) content = bytes_of_run(run, first_view);
    Run& leader = runs_[leader_of(run.leader)];
    if (leader.storage == unplaced) {
      leader.storage = storages_.size();
      storages_.emplace_back();
    }
    run.storage = leader.storage;
    StoredStorage& storage = storages_[run.storage];
    run.offset = wire::storage_start(storage.size, content.nbytes()) + run.begin % run.alignment;
    storage.size = run.offset + content.nbytes();
    storage.parts.push_back({run.offset, std::move(content)});
  }

  static View view_of(const Run& run, const Tensor& tensor) {
    View view{run.storage, run.offset, {}};
    view.loses_torch_order = has_other_torch_order(tensor) &&
                             (run.one_view ? !run.one_torch_order : tensor.is_contiguous());
    if (!run.one_view) view.offset += position_of(tensor, first_element(tensor)) - run.begin;
    if (tensor.numel() == 0 || tensor.is_contiguous()) return view;
    const Shape shape = run.one_view ? without_repeats(tensor).shape() : tensor.shape();
    if (run.one_view && shape == tensor.shape()) return view;
    view.strides = used_strides(shape, run.one_view ? contiguous_strides(shape) : tensor.strides());
    return view;
  }

  std::vector<Run> runs_;
  std::vector<View> views_;
  std::vector<StoredStorage> storages_;
};

}  // namespace statekit::detail
