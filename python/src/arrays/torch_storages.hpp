// torch_storages.hpp: the tensors of one load as torch's, with their layouts and their ties.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "arrays/torch_tensors.hpp"
#include "statekit/reflect/walk/identity.hpp"
#include "statekit/reflect/walk/read_context.hpp"

namespace statekit::python::detail {

/// torch knows a tie only by its storage object, of which DLPack makes a new one for each tensor.
class TorchStorages {
 public:
  /// A `torch.Tensor` with the torch strides of `tensor`, if it has any. `context` pays for copies.
  [[gnu::noinline]] py::object view(core::ReadContext& context, const Tensor& tensor) {
    if (tensor.device() != Device::CPU || tensor.numel() == 0) return to_torch(tensor);
    const bool reorders = tensor.is_contiguous() && core::has_other_torch_order(tensor);
    const Tensor laid_out = reorders || !dlpack::suits_torch(tensor) ? copy_of(context, tensor)
                                                                     : in_torch_strides(tensor);
    py::object made = to_torch(laid_out);
    share_storage(made, laid_out);
    return made;
  }

 private:
  /// What torch has of one storage. Until a view needs more, that is the extent of the first, so
  /// that a lone slice leaves its parent out of `torch.save`.
  struct Shared {
    std::span<const std::byte> bytes{};
    py::object storage{};
    std::vector<py::object> views{};
    std::size_t moved = 0;  ///< The views that are in `storage`, which only a tie makes.
  };

  struct Copy {
    Tensor source;
    Tensor copy;
  };

  /// The same view, with the strides that torch gave its axes of size 1.
  static Tensor in_torch_strides(const Tensor& tensor) {
    const Shape* strides = core::torch_strides_of(tensor);
    if (strides == nullptr || core::used_strides(tensor.shape(), *strides) !=
                                  core::used_strides(tensor.shape(), tensor.strides())) {
      return tensor;
    }
    return core::TensorAccess::assemble(core::storage_of(tensor), tensor.dtype(), tensor.shape(),
                                        *strides, core::TensorAccess::byte_offset(tensor));
  }

  /// Equal views get one copy, which keeps them tied.
  Tensor copy_of(core::ReadContext& context, const Tensor& tensor) {
    std::vector<Copy>& known = copies_[copies_.meet({core::first_element(tensor)}).first];
    context.charge(known.size(), sizeof(Copy));
    for (const auto& [source, copy] : known) {
      if (core::same_view(source, tensor) &&
          core::torch_order_of(source) == core::torch_order_of(tensor)) {
        return copy;
      }
    }
    context.charge(tensor.nbytes(), 1);
    const Shape* strides = core::torch_strides_of(tensor);
    known.push_back(
        {tensor, strides != nullptr ? core::clone_in_strides(tensor, *strides) : tensor.clone()});
    return known.back().copy;
  }

  void share_storage(const py::object& made, const Tensor& tensor) {
    const std::shared_ptr<core::Storage>& storage = core::storage_of(tensor);
    const std::span<const std::byte> extent = core::extent_of(tensor);
    const auto [id, is_new] = shared_.meet({storage.get(), nullptr, storage});
    Shared& shared = shared_[id];
    if (is_new) {
      shared = {extent, {}, {made}};
      return;
    }
    if (!holds(shared.bytes, extent, item_size(tensor.dtype())) &&
        shared.bytes.size() != storage->size) {
      shared = {{storage->data, storage->size}, {}, std::move(shared.views)};
    }
    if (!shared.storage) shared.storage = storage_of(shared.bytes, tensor);
    shared.views.push_back(made);
    for (; shared.moved < shared.views.size(); ++shared.moved) {
      move_into(shared, shared.views[shared.moved]);
    }
  }

  /// A torch storage of `bytes`, which lie in the storage of `tensor`.
  static py::object storage_of(std::span<const std::byte> bytes, const Tensor& tensor) {
    const std::shared_ptr<core::Storage>& storage = core::storage_of(tensor);
    return attribute<"untyped_storage">(to_torch(
        core::make_tensor(storage, DType::UInt8, {bytes.size()}, bytes.data() - storage->data)))();
  }

  /// torch counts offsets in whole elements.
  static bool holds(std::span<const std::byte> bytes, std::span<const std::byte> part,
                    std::size_t item) {
    return part.data() >= bytes.data() &&
           part.data() + part.size() <= bytes.data() + bytes.size() &&
           static_cast<std::size_t>(part.data() - bytes.data()) % item == 0;
  }

  /// It asks the view where it is, since a class that was given it may have changed that.
  static void move_into(const Shared& shared, py::handle view) {
    const auto item = attribute<"element_size">(view)().cast<std::size_t>();
    const std::uintptr_t offset = attribute<"data_ptr">(view)().cast<std::uintptr_t>() -
                                  reinterpret_cast<std::uintptr_t>(shared.bytes.data());
    if (offset >= shared.bytes.size() || offset % item != 0) return;
    py::setattr(
        view, interned<"data">(),
        attribute<"set_">(attribute<"new_empty">(view)(0))(
            shared.storage, offset / item, attribute<"shape">(view), attribute<"stride">(view)()));
  }

  core::IdentityMap<Shared> shared_;
  core::IdentityMap<std::vector<Copy>> copies_;  ///< By their first element.
};

}  // namespace statekit::python::detail
