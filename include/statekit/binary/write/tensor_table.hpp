// tensor_table.hpp: writes a message's tensor table, and streams the storages that follow it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "statekit/binary/write/callbacks.hpp"
#include "statekit/binary/write/tensor_layout.hpp"
#include "statekit/core/base/budget.hpp"
#include "statekit/core/base/crc32c.hpp"
#include "statekit/core/base/varint.hpp"
#include "statekit/core/os/output.hpp"
#include "statekit/core/walk/context.hpp"
#include "statekit/value/value.hpp"

namespace statekit::detail {

struct TensorTable {
  std::string bytes;
  std::uint8_t version = wire::first_version;  ///< The lowest that can hold it.
};

/// The tensors of a message. It is abstract so that only code that writes a tensor compiles the
/// rest.
class TensorOutput {
 public:
  TensorOutput() = default;
  TensorOutput(const TensorOutput&) = delete;
  TensorOutput& operator=(const TensorOutput&) = delete;
  virtual ~TensorOutput() = default;

  /// Gives the tensor's number.
  virtual std::size_t add(const Tensor& tensor, const WalkContext& context) = 0;
  /// Lays the tensors out, and tells `context` of the losses. The functions below follow this one.
  virtual TensorTable finish(HostCopier to_host, const WalkContext& context) = 0;
  [[nodiscard]] virtual std::uint64_t total_length(std::uint64_t structure_length) const = 0;
  /// Gives `write` everything after the structure.
  virtual void stream(std::uint64_t structure_length, ChunkWriter write) const = 0;
  /// Appends each storage as a tensor of bytes, which is a view wherever it can be.
  virtual void detach(std::vector<Value>& attachments) const = 0;
};

class LaidOutTensors final : public TensorOutput {
 public:
  std::size_t add(const Tensor& tensor, const WalkContext& context) override {
    const bool may_lose = !tensor.is_contiguous() || has_other_torch_order(tensor);
    if (may_lose && context.losses() != nullptr && context.losses()->are_wanted()) {
      paths_.emplace_back(tensors_.size(), context.path());
    }
    tensors_.push_back(tensor);
    return tensors_.size() - 1;
  }

  TensorTable finish(HostCopier to_host, const WalkContext& context) override {
    to_host_ = to_host;
    layout_ = TensorLayout(tensors_);
    if (!paths_.empty()) find_losses(*context.losses());
    TensorTable table;
    std::string& text = table.bytes;
    const auto put = [&](std::uint64_t number) {
      std::array<char, max_varint_size> digits{};
      text.append(digits.data(), write_varint(digits.data(), number));
    };
    put(layout_.storages().size());
    for (const auto& storage : layout_.storages()) put(storage.size);
    put(tensors_.size());
    for (std::size_t index = 0; index < tensors_.size(); ++index) {
      const Shape& shape = tensors_[index].shape();
      const TensorLayout::View& view = layout_.views()[index];
      const Shape* torch_strides =
          view.loses_torch_order ? nullptr : torch_strides_of(tensors_[index]);
      text += static_cast<char>(static_cast<unsigned>(tensors_[index].dtype()) |
                                (torch_strides == nullptr ? 0 : wire::has_torch_strides));
      text += static_cast<char>(shape.rank() | (view.strides.empty() ? 0 : wire::has_strides));
      for (const std::int64_t dimension : shape) put(static_cast<std::uint64_t>(dimension));
      for (const std::int64_t stride : view.strides) put(zigzag(stride));
      put(view.storage);
      put(view.offset);
      if (torch_strides == nullptr) continue;
      for (const std::int64_t stride : *torch_strides) put(static_cast<std::uint64_t>(stride));
      table.version = 2;
    }
    return table;
  }

  [[nodiscard]] std::uint64_t total_length(std::uint64_t structure_length) const override {
    std::uint64_t length = structure_length;
    for (const auto& storage : layout_.storages()) {
      length = wire::storage_start(length, storage.size) + storage.size;
    }
    return length + wire::checksum_size * layout_.storages().size();
  }

  void stream(std::uint64_t structure_length, ChunkWriter write) const override {
    std::vector<std::uint32_t> checksums;
    checksums.reserve(layout_.storages().size());
    std::uint64_t offset = structure_length;
    const std::shared_ptr<std::byte> block =
        allocate_aligned(std::min<std::uint64_t>(total_length(0), Output::rest_of_block(0)), false);
    for (const auto& storage : layout_.storages()) {
      const std::uint64_t start = wire::storage_start(offset, storage.size);
      write(zeros(start - offset));
      offset = start;
      std::uint32_t checksum = 0;
      for_each_span(storage, [&](std::span<const std::byte> bytes) {
        // Another thread may be changing the tensor, so what is summed and written is one copy.
        while (!bytes.empty()) {
          const auto chunk = bytes.first(std::min(bytes.size(), Output::rest_of_block(offset)));
          checksum = crc32c_of_copy(chunk, block.get(), checksum);
          write({block.get(), chunk.size()});
          bytes = bytes.subspan(chunk.size());
          offset += chunk.size();
        }
      });
      checksums.push_back(checksum);
    }
    write(std::as_bytes(std::span(checksums)));
  }

  void detach(std::vector<Value>& attachments) const override {
    for (const auto& storage : layout_.storages()) {
      const Tensor first = storage.parts.size() == 1 ? on_host(storage.parts[0].content) : Tensor();
      if (first.defined() && first.is_contiguous() && first.nbytes() == storage.size) {
        attachments.emplace_back(make_tensor(storage_of(first), DType::UInt8, {storage.size},
                                             TensorAccess::byte_offset(first)));
        continue;
      }
      const Tensor copy = allocate_tensor(DType::UInt8, {storage.size});
      std::byte* to = first_element(copy);
      for_each_span(storage, [&](std::span<const std::byte> bytes) {
        to = std::copy(bytes.begin(), bytes.end(), to);
      });
      attachments.emplace_back(copy);
    }
  }

  [[nodiscard]] const TensorLayout& layout() const { return layout_; }

 private:
  static std::span<const std::byte> zeros(std::size_t count) {
    static constexpr std::array<std::byte, 128> padding{};
    return {padding.data(), count};
  }

  void find_losses(Losses& losses) const {
    const std::vector<std::size_t> refused = layout_.refused_by_default(tensors_);
    for (const auto& [index, path] : paths_) {
      if (std::binary_search(refused.begin(), refused.end(), index)) {
        losses.add(path, past_default_budget);
      }
      if (layout_.views()[index].loses_torch_order) {
        losses.add(path, "a tensor that other views overlap loses the layout that it had in torch");
      }
    }
  }

  [[nodiscard]] Tensor on_host(const Tensor& tensor) const {
    return tensor.device() == Device::CPU ? tensor : to_host_(tensor);
  }

  template <class Consume>
  void for_each_span(const TensorLayout::StoredStorage& storage, Consume consume) const {
    std::uint64_t offset = 0;
    for (const TensorLayout::Part& part : storage.parts) {
      consume(zeros(part.offset - offset));
      for_each_chunk(on_host(part.content), consume);
      offset = part.offset + part.content.nbytes();
    }
  }

  std::vector<Tensor> tensors_;
  std::vector<std::pair<std::size_t, std::string>> paths_;  ///< Of those that may have a loss.
  TensorLayout layout_;
  HostCopier to_host_ = nullptr;
};

}  // namespace statekit::detail
