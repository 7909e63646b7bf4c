// file.hpp: whole files, read or mapped, and (through atomic_file.hpp) written.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstring>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "statekit/core/atomic_file.hpp"
#include "statekit/core/descriptor.hpp"
#include "statekit/core/memory.hpp"

namespace statekit::detail {

/// `bytes` is 64-byte aligned and lasts as long as `owner`. Writing to it never changes the file.
struct FileContent {
  std::span<std::byte> bytes;
  std::shared_ptr<void> owner;
};

/// `expected_size` is only a guess: a pipe has no size, and a file can grow.
inline FileContent read_to_end(const Descriptor& file, const std::string& name,
                               std::size_t expected_size) {
  // The spare byte lets the read that finds the end happen without growing the block.
  std::size_t capacity = expected_size != 0 ? expected_size + 1 : 4096;
  std::shared_ptr<std::byte> block = allocate_aligned(capacity, false);
  std::size_t size = 0;
  while (true) {
    if (size == capacity) {
      capacity *= 2;
      std::shared_ptr<std::byte> larger = allocate_aligned(capacity, false);
      std::memcpy(larger.get(), block.get(), size);
      block = std::move(larger);
    }
    const ssize_t count = uninterrupted(
        [&] { return ::read(file.get(), block.get() + size, transfer_size(capacity - size)); });
    if (count < 0) throw_io_error(name, "read", errno);
    if (count == 0) return {{block.get(), size}, block};
    size += static_cast<std::size_t>(count);
  }
}

/// With `map`, a private and writable mapping; what cannot be mapped, such as a pipe, is read.
[[gnu::noinline]] inline FileContent read_file(const std::filesystem::path& path, bool map) {
  const std::string& name = path.native();
  check_file_name(name);
  const Descriptor file(
      uninterrupted([&] { return ::open(name.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY); }));
  struct stat status{};
  if (!file.is_open() || ::fstat(file.get(), &status) != 0) throw_io_error(name, "open", errno);
  if (S_ISDIR(status.st_mode)) throw_io_error(name, "read", EISDIR);

  const std::size_t size = S_ISREG(status.st_mode) ? static_cast<std::size_t>(status.st_size) : 0;
  if (map && size != 0) {
    // Without MAP_NORESERVE, a file larger than memory is refused in case all of it gets written.
    void* start =
        ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.get(), 0);
    if (start != MAP_FAILED) {
      return {{static_cast<std::byte*>(start), size}, adopt_mapping(start, size)};
    }
    if (errno == ENOMEM) throw_io_error(name, "map", ENOMEM);
  }
  return read_to_end(file, name, size);
}

}  // namespace statekit::detail
