// writer.hpp: the pickle and the storages of a torch archive.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/binary/tensor_layout.hpp"
#include "statekit/formats/pickle/known.hpp"
#include "statekit/formats/pickle/writer.hpp"
#include "statekit/formats/zip/writer.hpp"

namespace statekit::formats::detail::pickle {

/// Lists the tensors in the order in which a `TorchWriter` meets them.
class TensorLister final : public Writer {
 public:
  explicit TensorLister(const Value& root) : Writer(true) { write(root); }
  [[nodiscard]] const std::vector<Tensor>& tensors() const { return tensors_; }

 private:
  void raw(std::string_view /*bytes*/) override {}
  void tensor(const Tensor& tensor) override { tensors_.push_back(tensor); }

  std::vector<Tensor> tensors_;
};

/// Storages are laid out as in a `.sk` file: ties are kept, and a slice leaves its parent behind.
class TorchWriter final : public Writer {
 public:
  explicit TorchWriter(const Value& root) : Writer(true) {
    place(TensorLister(root).tensors());
    write(root);
  }

  void write_archive(Output& file) const {
    std::uint64_t size = pickle_.size();
    for (const Stored& stored : storages_) size += stored.content.size;
    file.reserve(size);
    zip::Writer archive(file);
    archive.add("archive/data.pkl", pickle_);
    archive.add("archive/byteorder", "little");
    for (std::size_t key = 0; key < storages_.size(); ++key) {
      const TensorLayout::StoredStorage& storage = storages_[key].content;
      archive.add(concat("archive/data/", key), storage.size, [&] { stream(storage, archive); });
    }
    archive.add("archive/version", "3\n");
    archive.finish();
  }

 private:
  struct Stored {
    TensorLayout::StoredStorage content;
    /// Null if torch has no class for the dtype, or tensors of several dtypes view the storage.
    const StorageClass* type;
  };

  static const StorageClass* class_of(DType dtype) {
    const auto* found = std::find_if(storage_classes.begin(), storage_classes.end(),
                                     [&](const StorageClass& type) { return type.dtype == dtype; });
    return found == storage_classes.end() ? nullptr : found;
  }

  void place(std::span<const Tensor> tensors) {
    const TensorLayout layout(tensors);
    views_ = layout.views();
    std::vector<std::optional<std::size_t>> keys(layout.storages().size());
    for (std::size_t index = 0; index < tensors.size(); ++index) {
      const Tensor& tensor = tensors[index];
      TensorLayout::View& view = views_[index];
      const StorageClass* const type = class_of(tensor.dtype());
      const std::size_t item = item_size(tensor.dtype());
      // torch counts offsets in whole elements, and has no negative strides.
      if (view.offset % item != 0 || std::any_of(view.strides.begin(), view.strides.end(),
                                                 [](auto step) { return step < 0; })) {
        view = {storages_.size(), 0, {}};
        storages_.push_back({{tensor.nbytes(), {{0, tensor}}}, type});
        continue;
      }
      std::optional<std::size_t>& key = keys[view.storage];
      if (!key) {
        key = storages_.size();
        storages_.push_back({layout.storages()[view.storage], type});
      }
      view.storage = *key;
      Stored& stored = storages_[*key];
      if (stored.type != type || stored.content.size % item != 0) stored.type = nullptr;
    }
  }

  static void stream(const TensorLayout::StoredStorage& storage, zip::Writer& archive) {
    constexpr std::array<std::byte, 16> zeros{};
    std::uint64_t written = 0;
    for (const TensorLayout::Part& part : storage.parts) {
      for (; written < part.offset; written += zeros.size()) {
        archive.write(std::span(zeros).first(std::min(zeros.size(), part.offset - written)));
      }
      for_each_chunk(part.content, [&](std::span<const std::byte> chunk) { archive.write(chunk); });
      written = part.offset + part.content.nbytes();
    }
  }

  void raw(std::string_view bytes) override { pickle_ += bytes; }

  void dtype(DType dtype) { global(concat("torch\n", dtype_info(dtype).array_name)); }

  void enum_member(const Value& member) override {
    const std::optional<DType> named =
        member.type_name() == "DType" ? try_parse_dtype(member.member_name()) : std::nullopt;
    named&& dtype_name(*named) == member.member_name() ? dtype(*named) : text(member.member_name());
  }

  void tensor(const Tensor& tensor) override {
    const TensorLayout::View& view = views_[next_view_++];
    const auto& [content, type] = storages_[view.storage];
    const std::size_t item = item_size(tensor.dtype());
    global(type != nullptr ? "torch._utils\n_rebuild_tensor_v2"
                           : "torch._utils\n_rebuild_tensor_v3");
    op(Op::Mark, Op::Mark);
    once("storage", [&] { text("storage"); });
    global(type != nullptr ? concat("torch\n", type->stem, "Storage")
                           : "torch.storage\nUntypedStorage");
    text(concat(view.storage));
    once("cpu", [&] { text("cpu"); });
    integer(static_cast<std::int64_t>(content.size / (type != nullptr ? item : 1)));
    op(Op::Tuple, Op::BinPersId);

    integer(static_cast<std::int64_t>(view.offset / item));
    tuple(tensor.shape());
    tuple(view.strides.empty() ? contiguous_strides(tensor.shape()) : view.strides);
    op(Op::NewFalse);  // requires_grad
    global("collections\nOrderedDict");
    op(Op::EmptyTuple, Op::Reduce);
    if (type == nullptr) dtype(tensor.dtype());
    op(Op::Tuple, Op::Reduce);
  }

  std::string pickle_;
  std::vector<TensorLayout::View> views_;
  std::size_t next_view_ = 0;
  std::vector<Stored> storages_;
};

}  // namespace statekit::formats::detail::pickle
