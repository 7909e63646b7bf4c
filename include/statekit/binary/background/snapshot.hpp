// snapshot.hpp: a copy of state, in memory that later saves use again.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "statekit/binary/messages/in_files.hpp"
#include "statekit/core/os/save_queue.hpp"

namespace statekit::detail {

class TensorLayout;

/// Brings device tensors into a snapshot. Only a host framework can, so C++ alone has none.
class DeviceCopier {
 public:
  DeviceCopier() = default;
  DeviceCopier(const DeviceCopier&) = delete;
  DeviceCopier& operator=(const DeviceCopier&) = delete;
  virtual ~DeviceCopier() = default;

  /// Empty if the copy of this tensor gains nothing by pinned memory.
  virtual PinMemory pinning_for(const Tensor& source) = 0;
  /// `target` is in C order. The copy may go on until `finish`.
  virtual void start(const Tensor& source, const Tensor& target) = 0;
  virtual void finish() = 0;
};

/// Holds one message or one Value. Its tensors lie as they do in a `.sk` file, so their ties and
/// layouts stay, and a slice leaves its parent behind. It refers to nothing of the state.
class Snapshot {
 public:
  /// Waits while two others exist.
  explicit Snapshot(const Poll& poll = {}) : slot_(poll) {}

  /// Copies the message that `writer` has finished, whose structure is in `buffer`.
  void copy_message(const Writer& writer, const Bytes& buffer, DeviceCopier* copier = nullptr);

  /// Writes that message, with the checksums of its tensors, which are computed only now.
  void commit_message(Output&& output, bool durable) const;

  /// Copies the storages of `layout`, after room for `start` bytes.
  void copy_storages(const TensorLayout& layout, std::size_t start, DeviceCopier* copier);

  [[nodiscard]] const std::vector<std::span<std::byte>>& storages() const { return storages_; }
  [[nodiscard]] bool has_device_tensors() const { return has_device_tensors_; }

 private:
  SnapshotSlot slot_;
  std::span<std::byte> bytes_;
  std::vector<std::span<std::byte>> storages_;
  bool has_device_tensors_ = false;
};

/// As `save_message`, up to where that opens its output.
template <class T>
std::shared_ptr<const Snapshot> snapshot_message(const T& state, const Limits& limits,
                                                 Losses& losses) {
  auto snapshot = std::make_shared<Snapshot>();
  Bytes buffer;
  WalkContext context(Activity::Encoding, limits.max_depth, &losses);
  Writer writer(context, buffer);
  emit(writer, as_state(state));
  writer.finish();
  snapshot->copy_message(writer, buffer);
  return snapshot;
}

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/background/snapshot.ipp"
#endif
