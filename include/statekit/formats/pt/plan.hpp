// plan.hpp: decides which storages a torch archive has, and where each tensor lies in them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "statekit/binary/write/tensor_layout.hpp"
#include "statekit/formats/dialects/audit.hpp"

namespace statekit::formats::detail::pt {

using namespace pickle;  // NOLINT(*-using-namespace)

/// Storages are laid out as in a `.sk` file: ties are kept, and a slice leaves its parent behind.
/// But a tensor that remembers a layout from torch is stored in it.
class TorchPlan {
 public:
  struct Stored {
    TensorLayout::StoredStorage content;
    const StorageClass* type;
  };

  explicit TorchPlan(const dialects::TensorList& list) {
    const TensorLayout layout(list.tensors);
    std::vector<std::optional<std::size_t>> keys(layout.storages().size());
    for (std::size_t index = 0; index < list.tensors.size(); ++index) {
      const TensorLayout::View& view = layout.views()[index];
      place(list.tensors[index], list.quantized[index], view, layout.storages()[view.storage],
            keys[view.storage]);
    }
    for (std::size_t index = 0; index < list.tensors.size(); ++index) {
      reorder(list.tensors[index], placements_[index]);
    }
    for (std::size_t index = 0; index < list.tensors.size(); ++index)
      settle(list.tensors[index], index);
    for (const std::size_t index : layout.refused_by_default(list.tensors))
      changes_.emplace_back(index, past_default_budget);
  }

  [[nodiscard]] const std::vector<Placement>& placements() const { return placements_; }
  [[nodiscard]] const std::vector<Stored>& storages() const { return storages_; }

  static dialects::TensorChanges changes(const dialects::TensorList& list) {
    TorchPlan plan(list);
    const auto in_one_storage = [&](std::size_t left, std::size_t right) {
      return plan.placements_[left].storage == plan.placements_[right].storage;
    };
    if (plan.has_separated_) dialects::find_cut_ties(list.tensors, in_one_storage, plan.changes_);
    return std::move(plan.changes_);
  }

 private:
  static bool is_quantized(const StorageClass* type) {
    return type != nullptr && !type->quantized.empty();
  }

  void place(const Tensor& tensor, const StorageClass* quantized, const TensorLayout::View& view,
             const TensorLayout::StoredStorage& content, std::optional<std::size_t>& key) {
    const StorageClass* const type =
        quantized != nullptr ? quantized : torch::storage_class_of(tensor.dtype());
    const std::size_t item = item_size(tensor.dtype());
    // torch counts offsets in whole elements, and has no negative strides.
    bool fits = view.offset % item == 0 && std::none_of(view.strides.begin(), view.strides.end(),
                                                        [](auto step) { return step < 0; });
    // Only its storage's class tells a quantized tensor's dtype.
    if (key && (quantized != nullptr || is_quantized(storages_[*key].type))) {
      fits = fits && storages_[*key].type == type;
    }
    if (quantized != nullptr) {
      fits = fits && content.size % item == 0 &&
             (!quantized->packed || (view.offset == 0 && view.strides.empty()));
    }
    if (!fits) {
      has_separated_ = true;
      placements_.push_back({.storage = storages_.size()});
      return storages_.push_back({{tensor.nbytes(), {{0, tensor}}}, type});
    }
    if (!key) {
      key = storages_.size();
      storages_.push_back({content, type});
    }
    placements_.push_back({.storage = *key, .offset = view.offset, .strides = view.strides});
    Stored& stored = storages_[*key];
    if (stored.type != type || stored.content.size % item != 0) stored.type = nullptr;
  }

  /// Puts the elements in torch's order, if no other view sees them.
  void reorder(const Tensor& tensor, const Placement& placement) {
    const Shape* const wanted = torch_strides_of(tensor);
    if (wanted == nullptr || !placement.strides.empty() || is_c_order(tensor.shape(), *wanted)) {
      return;
    }
    std::vector<TensorLayout::Part>& parts = storages_[placement.storage].content.parts;
    const auto after = std::partition_point(parts.begin(), parts.end(), [&](const auto& part) {
      return part.offset <= placement.offset;
    });
    // The part of a run that several views see is its bytes, which have one axis.
    Tensor& content = (after - 1)->content;
    if (content.shape() != tensor.shape() ||
        !reordered_.try_emplace({placement.storage, placement.offset}, *wanted).second) {
      return;
    }
    Shape shape;
    Shape strides;
    for (const std::int64_t axis : axes_by_stride(*wanted)) {
      shape.push_back(content.shape()[static_cast<std::size_t>(axis)]);
      strides.push_back(content.strides()[static_cast<std::size_t>(axis)]);
    }
    content = TensorAccess::assemble(storage_of(content), content.dtype(), std::move(shape),
                                     std::move(strides), TensorAccess::byte_offset(content));
  }

  void settle(const Tensor& tensor, std::size_t index) {
    Placement& placement = placements_[index];
    const Shape& shape = tensor.shape();
    placement.type = storages_[placement.storage].type;
    const auto order = reordered_.find({placement.storage, placement.offset});
    placement.reordered = order != reordered_.end() && tensor.numel() != 0;
    if (placement.reordered) placement.strides = order->second;
    if (placement.strides.empty()) placement.strides = contiguous_strides(shape);

    const Shape* const wanted = torch_strides_of(tensor);
    if (wanted == nullptr) {
      if (placement.reordered && tensor.is_contiguous())
        changes_.emplace_back(index, dialects::layout_lost);
      return;
    }
    const std::optional<Shape> dense = permuted_strides(shape, placement.strides);
    if (used_strides(shape, *wanted) == used_strides(shape, placement.strides)) {
      placement.strides = *wanted;
    } else if (!dense || used_strides(shape, *wanted) != used_strides(shape, *dense)) {
      changes_.emplace_back(index, dialects::layout_lost);
    }
  }

  std::vector<Placement> placements_;
  std::vector<Stored> storages_;
  std::map<std::pair<std::size_t, std::uint64_t>, Shape> reordered_;  // By storage and offset.
  dialects::TensorChanges changes_;
  bool has_separated_ = false;
};

}  // namespace statekit::formats::detail::pt
