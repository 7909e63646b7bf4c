// writer.hpp: the pickle and the storages of a torch archive.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "statekit/formats/pt/plan.hpp"
#include "statekit/formats/zip/writer.hpp"

namespace statekit::formats::detail::pt {

using namespace pickle;  // NOLINT(*-using-namespace)

class TorchWriter final : public dialects::Writer {
 public:
  explicit TorchWriter(const Value& root)
      : dialects::Writer(true, nullptr), plan_(dialects::DryRun(root, {.for_torch = true}).list()) {
    write(root);
  }

  void write_archive(Output& file) const {
    std::uint64_t size = pickle_.size();
    for (const TorchPlan::Stored& stored : plan_.storages()) size += stored.content.size;
    file.reserve(size);
    zip::Writer archive(file);
    archive.add("archive/data.pkl", pickle_);
    archive.add("archive/byteorder", "little");
    for (std::size_t key = 0; key < plan_.storages().size(); ++key) {
      const TensorLayout::StoredStorage& storage = plan_.storages()[key].content;
      archive.add(concat("archive/data/", key), storage.size, [&] { stream(storage, archive); });
    }
    archive.add("archive/version", "3\n");
    archive.finish();
  }

 private:
  static void stream(const TensorLayout::StoredStorage& storage, zip::Writer& archive) {
    constexpr std::array<std::byte, 16> zeros{};
    std::uint64_t written = 0;
    for (const TensorLayout::Part& part : storage.parts) {
      for (; written < part.offset; written += zeros.size()) {
        archive.write(
            std::span(zeros).first(std::min<std::size_t>(zeros.size(), part.offset - written)));
      }
      for_each_chunk(part.content, [&](std::span<const std::byte> chunk) { archive.write(chunk); });
      written = part.offset + part.content.nbytes();
    }
  }

  void raw(std::string_view bytes) override { pickle_ += bytes; }

  void tensor(const Tensor& tensor) override { torch::spell_torch_tensor(*this, tensor); }

  Placement place(const Tensor& /*tensor*/, const StorageClass* /*quantized*/) override {
    return plan_.placements()[placed_++];
  }

  /// It is tagged if statekit is to load the tensor in C order.
  void storage(const Tensor& tensor, const Placement& placement) override {
    const StorageClass* const type = placement.type;
    const std::uint64_t size = plan_.storages()[placement.storage].content.size;
    op(Op::Mark);
    once("storage", [&] { text("storage"); });
    global(type != nullptr ? concat("torch.", type->stem, "Storage")
                           : "torch.storage.UntypedStorage");
    text(concat(placement.storage));
    once("cpu", [&] { text("cpu"); });
    integer(static_cast<std::int64_t>(size / (type != nullptr ? item_size(tensor.dtype()) : 1)));
    op(Op::Tuple, Op::BinPersId);
    if (placement.reordered) tag();
  }

  TorchPlan plan_;
  std::size_t placed_ = 0;
  std::string pickle_;
};

}  // namespace statekit::formats::detail::pt
