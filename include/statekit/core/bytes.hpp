// bytes.hpp: a growable byte buffer, and unaligned access to raw memory.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <new>
#include <span>
#include <string_view>
#include <utility>

#include "statekit/core/base/cpp20.hpp"

namespace statekit {

static_assert(std::endian::native == std::endian::little && sizeof(std::size_t) == 8,
              "statekit supports 64-bit little-endian machines");

/// A contiguous range of bytes. Unlike a vector, it need not fill the room that it makes.
class Bytes {
 public:
  /// The type of an element.
  using value_type = std::byte;
  /// Any growth of the buffer invalidates it.
  using iterator = std::byte*;
  /// As `iterator`, for reading.
  using const_iterator = const std::byte*;

  /// An empty buffer, or a copy of `content`.
  Bytes() = default;
  explicit Bytes(std::span<const std::byte> content) { append(content); }
  Bytes(const Bytes& other) { append(other); }
  Bytes(Bytes&& other) noexcept { swap(other); }
  Bytes& operator=(Bytes other) noexcept {
    swap(other);
    return *this;
  }
  ~Bytes() { std::free(data_); }

  /// The first byte, which may be null if there is none.
  [[nodiscard]] std::byte* data() noexcept { return data_; }
  [[nodiscard]] const std::byte* data() const noexcept { return data_; }
  /// The number of bytes.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// How many bytes fit before the buffer must grow.
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
  /// Whether it has no bytes.
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  /// The start of the bytes.
  [[nodiscard]] iterator begin() noexcept { return data_; }
  /// The place after the last byte.
  [[nodiscard]] iterator end() noexcept { return data_ + size_; }
  [[nodiscard]] const_iterator begin() const noexcept { return data_; }
  [[nodiscard]] const_iterator end() const noexcept { return data_ + size_; }
  /// The byte at `index`, which is not checked.
  std::byte& operator[](std::size_t index) noexcept { return data_[index]; }
  const std::byte& operator[](std::size_t index) const noexcept { return data_[index]; }

  /// Removes all bytes, and keeps the memory.
  void clear() noexcept { size_ = 0; }

  /// Makes room for at least `capacity` bytes.
  void reserve(std::size_t capacity) {
    if (capacity > capacity_) reallocate(capacity);
  }

  /// Sets the size. Bytes past the old size are unspecified until written.
  void resize_for_overwrite(std::size_t size) {
    if (size > capacity_) reallocate(size > 2 * capacity_ ? size : 2 * capacity_);
    size_ = size;
  }

  /// Sets the size. Bytes past the old size are `fill`.
  void resize(std::size_t size, std::byte fill = {}) {
    const std::size_t start = size_;
    resize_for_overwrite(size);
    if (size > start) std::memset(data_ + start, std::to_integer<int>(fill), size - start);
  }

  /// Appends one byte.
  void push_back(std::byte byte) { resize(size_ + 1, byte); }

  /// Appends a copy. `content` must not point into this buffer.
  void append(std::span<const std::byte> content) {
    if (content.empty()) return;
    const std::size_t start = size_;
    resize_for_overwrite(start + content.size());
    std::memcpy(data_ + start, content.data(), content.size());
  }

  /// Compares the content.
  friend bool operator==(const Bytes& left, const Bytes& right) noexcept {
    return left.size_ == right.size_ &&
           (left.empty() || std::memcmp(left.data_, right.data_, left.size_) == 0);
  }

 private:
  void swap(Bytes& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  // realloc, because it moves large buffers by remapping pages.
  [[gnu::noinline]] void reallocate(std::size_t capacity) {
    void* moved = std::realloc(data_, capacity);
    if (moved == nullptr) throw std::bad_alloc();
    data_ = static_cast<std::byte*>(moved);
    capacity_ = capacity;
  }

  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

namespace detail {

template <class T>
T load_raw(const void* from) noexcept {
  T value;
  std::memcpy(static_cast<void*>(&value), from, sizeof value);
  return value;
}

template <class T>
void store_raw(void* to, T value) noexcept {
  std::memcpy(to, static_cast<const void*>(&value), sizeof value);
}

inline std::span<const std::byte> bytes_of(std::string_view text) noexcept {
  return std::as_bytes(std::span(text));
}

inline std::string_view chars_of(std::span<const std::byte> bytes) noexcept {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace detail
}  // namespace statekit
