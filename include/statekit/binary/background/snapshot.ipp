// snapshot.ipp: the compiled part of snapshot.hpp.
#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

#include "statekit/binary/background/snapshot.hpp"
#include "statekit/binary/write/tensor_table.hpp"
#include "statekit/core/os/parallel.hpp"

namespace statekit::detail {

/// Copies of host tensors, which several threads share if they are large.
class HostCopies {
 public:
  /// `source` must outlive this.
  void add(const Tensor& source, std::byte* to) {
    const std::size_t size = source.nbytes();
    const bool is_plain = source.is_contiguous() && !is_pending(source);
    if (is_plain && size <= least_shared) {
      if (size != 0) std::memcpy(to, first_element(source), size);
      return;
    }
    total_ += size;
    if (!is_plain) return pieces_.push_back({&source, nullptr, to, size});
    for (std::size_t at = 0; at < size; at += piece_size) {
      pieces_.push_back(
          {nullptr, first_element(source) + at, to + at, std::min(piece_size, size - at)});
    }
  }

  void run() const {
    const auto copy = [&](std::size_t index) {
      const Piece& piece = pieces_[index];
      if (piece.strided != nullptr) return copy_elements(*piece.strided, piece.to);
      std::memcpy(piece.to, piece.from, piece.size);
    };
    const std::size_t threads = std::min({most_threads, total_ / piece_size, pieces_.size()});
    run_fallible_jobs(pieces_.size(), threads, copy, [](std::size_t /*index*/) {});
  }

 private:
  static constexpr std::size_t least_shared = std::size_t{64} << 10U;
  static constexpr std::size_t piece_size = std::size_t{16} << 20U;
  static constexpr std::size_t most_threads = 4;

  struct Piece {
    const Tensor* strided;
    const std::byte* from;
    std::byte* to;
    std::size_t size;
  };

  std::vector<Piece> pieces_;
  std::size_t total_ = 0;
};

STATEKIT_FUNC void Snapshot::copy_storages(const TensorLayout& layout, std::size_t start,
                                           DeviceCopier* copier) {
  std::size_t size = start;
  PinMemory pin;
  for (const TensorLayout::StoredStorage& storage : layout.storages()) {
    size = wire::storage_start(size, storage.size) + storage.size;
    for (const TensorLayout::Part& part : storage.parts) {
      if (part.content.device() == Device::CPU) continue;
      has_device_tensors_ = true;
      if (!pin) pin = copier->pinning_for(part.content);
    }
  }
  bytes_ = {slot_.memory(size, pin), size};

  const auto copy_parts = [&] {
    HostCopies on_host;
    storages_.reserve(layout.storages().size());
    std::size_t end = start;
    for (const TensorLayout::StoredStorage& storage : layout.storages()) {
      const std::size_t begin = wire::storage_start(end, storage.size);
      storages_.push_back(bytes_.subspan(begin, storage.size));
      for (const auto& [offset, content] : storage.parts) {
        std::byte* const to = bytes_.data() + begin + offset;
        std::fill(bytes_.data() + end, to, std::byte{0});
        end = begin + offset + content.nbytes();
        if (content.device() == Device::CPU) {
          on_host.add(content, to);
        } else if (content.numel() != 0) {
          const Storage target{.data = to, .size = content.nbytes()};
          copier->start(content, make_tensor(std::make_shared<Storage>(target), content.dtype(),
                                             content.shape()));
        }
      }
    }
    on_host.run();
  };
  try {
    copy_parts();
  } catch (...) {
    if (has_device_tensors_) copier->finish();  // Or the device would write to the next snapshot.
    throw;
  }
  if (has_device_tensors_) copier->finish();
}

STATEKIT_FUNC void Snapshot::copy_message(const Writer& writer, const Bytes& buffer,
                                          DeviceCopier* copier) {
  const TensorLayout none;
  const auto* tensors = static_cast<const LaidOutTensors*>(writer.tensors());
  copy_storages(tensors != nullptr ? tensors->layout() : none, buffer.size(), copier);
  std::memcpy(bytes_.data(), buffer.data(), buffer.size());
}

STATEKIT_FUNC void Snapshot::commit_message(Output&& output, bool durable) const {
  output.reserve(bytes_.size() + wire::checksum_size * storages_.size());
  std::vector<std::uint32_t> checksums;
  checksums.reserve(storages_.size());
  // A block is written right after it is summed, while it is in the cache.
  std::size_t written = 0;
  for (std::span<const std::byte> rest : storages_) {
    std::uint32_t checksum = 0;
    while (!rest.empty()) {
      const auto at = static_cast<std::size_t>(rest.data() - bytes_.data());
      const std::size_t room = Output::rest_of_block(at);
      const std::size_t count = std::min(rest.size(), room);
      checksum = crc32c(rest.first(count), checksum);
      rest = rest.subspan(count);
      if (count != room) break;
      output.write(bytes_.subspan(written, at + count - written));
      written = at + count;
    }
    checksums.push_back(checksum);
  }
  output.write(bytes_.subspan(written));
  output.write(std::as_bytes(std::span(checksums)));
  output.commit(durable);
}

}  // namespace statekit::detail
