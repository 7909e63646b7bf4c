// storage.hpp: the memory that tensors view.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "statekit/core/os/file_image.hpp"
#include "statekit/core/os/memory.hpp"
#include "statekit/core/os/pending_bytes.hpp"
#include "statekit/tensor/device.hpp"

namespace statekit::detail {

/// A range of memory, and whatever keeps it valid. Tensors hold one by `shared_ptr`.
struct Storage {
  std::byte* data = nullptr;
  std::size_t size = 0;
  std::shared_ptr<void> owner{};  ///< Null if the caller keeps the memory valid.
  bool read_only = false;
  Device device = Device::CPU;
  int device_id = 0;
  std::int32_t dlpack_device = 0;  ///< DLPack's number for the kind of GPU, or 0 if not known.
  /// Whether `data` names a device's buffer, rather than being an address.
  bool is_handle = false;
  bool is_fleeting = false;  ///< See the function of that name.
  /// If set, the bytes are in no memory yet, and `data` is one of its addresses.
  std::shared_ptr<PendingBytes> pending{};
};

inline std::shared_ptr<Storage> owning_storage(std::shared_ptr<std::byte> memory,
                                               std::size_t size) {
  std::byte* data = memory.get();
  return std::make_shared<Storage>(Storage{.data = data, .size = size, .owner = std::move(memory)});
}

inline std::shared_ptr<Storage> allocate_storage(std::size_t size, bool zeroed) {
  return owning_storage(allocate_aligned(size, zeroed), size);
}

inline std::shared_ptr<Storage> pending_storage(std::shared_ptr<PendingBytes> bytes) {
  return std::make_shared<Storage>(
      Storage{.data = bytes->address(), .size = bytes->size(), .pending = std::move(bytes)});
}

/// A storage for a part of a file, which does not keep the rest in memory. It is pending if that
/// is.
inline std::shared_ptr<Storage> storage_from_file(FileContent part) {
  if (is_pending(part)) return pending_storage(pending_bytes_of(part));
  part = FileImage::keep(std::move(part));
  return std::make_shared<Storage>(Storage{
      .data = part.bytes.data(), .size = part.bytes.size(), .owner = std::move(part.owner)});
}

inline bool same_device(const Storage& left, const Storage& right) noexcept {
  return left.device == right.device &&
         (left.device == Device::CPU || left.device_id == right.device_id);
}

/// The handle that the storage's bytes are counted from, or 0 if they have addresses.
inline std::uintptr_t handle_of(const Storage& storage) noexcept {
  return storage.is_handle ? reinterpret_cast<std::uintptr_t>(storage.data) : 0;
}

/// Whether equal pointers into the two mean the same byte.
inline bool same_address_space(const Storage& left, const Storage& right) noexcept {
  return same_device(left, right) && handle_of(left) == handle_of(right);
}

inline bool overlap(const Storage& left, const Storage& right) noexcept {
  const auto left_begin = reinterpret_cast<std::uintptr_t>(left.data);
  const auto right_begin = reinterpret_cast<std::uintptr_t>(right.data);
  return same_address_space(left, right) && left.size != 0 && right.size != 0 &&
         left_begin < right_begin + right.size && right_begin < left_begin + left.size;
}

}  // namespace statekit::detail
