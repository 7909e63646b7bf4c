// value_copy.ipp: the compiled part of value_copy.hpp.
#pragma once

#include <utility>

#include "statekit/binary/background/value_copy.hpp"
#include "statekit/binary/write/tensor_layout.hpp"

namespace statekit::detail {

/// Rebuilds a Value so that nothing else holds its tensors' nodes, which can then be overwritten.
/// Unlike `LeafReplacer`, it reaches into keys, and refs keep their identities.
class TensorFinder : public ValueBuilder {
 public:
  using ValueBuilder::ValueBuilder;

  bool takes_whole(const Value& value) {
    constexpr KindSet searched = keyed_kinds | element_kinds | kind_set(Kind::Tensor);
    const bool is_searched = includes(searched, value.kind()) || ValueAccess::is_wrapped(value);
    return !is_searched && ValueBuilder::takes_whole(value);
  }

  void tensor(const Tensor& value) {
    if (!value.defined()) return ValueBuilder::tensor(value);
    tensors.push_back(value);
    push(nodes.emplace_back(ValueAccess::box(Kind::Tensor, value)));
    if (value.device() != Device::CPU && !takes_devices) {
      context().fail(concat("expected a tensor on the CPU, found one on GPU ", value.device_id()),
                     "copy it to the host first");
    }
  }

  bool takes_devices = false;
  std::vector<Tensor> tensors;
  std::vector<Value> nodes;
};

STATEKIT_FUNC Value copy_value(Snapshot& snapshot, const Value& state, DeviceCopier* copier) {
  WalkContext context(Activity::Encoding, any_depth);
  TensorFinder finder(context);
  finder.takes_devices = copier != nullptr;
  emit_value(finder, state);
  const TensorLayout layout(finder.tensors);
  snapshot.copy_storages(layout, 0, copier);

  std::vector<std::shared_ptr<Storage>> storages;
  storages.reserve(snapshot.storages().size());
  for (const std::span<std::byte> bytes : snapshot.storages()) {
    storages.push_back(
        std::make_shared<Storage>(Storage{.data = bytes.data(), .size = bytes.size()}));
  }
  for (std::size_t index = 0; index < finder.tensors.size(); ++index) {
    const Tensor& source = finder.tensors[index];
    const TensorLayout::View& view = layout.views()[index];
    Shape strides = source.is_contiguous() ? source.strides() : view.strides;
    if (strides.empty()) strides = contiguous_strides(source.shape());
    Tensor copy =
        TensorAccess::assemble(storages[view.storage], source.dtype(), source.shape(),
                               std::move(strides), static_cast<std::int64_t>(view.offset));
    TensorAccess::torch_facts(copy) = TensorAccess::torch_facts(source);
    const_cast<Tensor&>(ValueAccess::boxed<Tensor>(finder.nodes[index])) = std::move(copy);
  }
  return finder.take();
}

}  // namespace statekit::detail
