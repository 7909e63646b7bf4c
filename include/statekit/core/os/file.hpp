// file.hpp: whole files, read or mapped, and (through atomic_file.hpp) written.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

#include "statekit/core/os/atomic_file.hpp"
#include "statekit/core/os/byte_source.hpp"
#include "statekit/core/os/descriptor.hpp"
#include "statekit/core/os/memory.hpp"

namespace statekit::detail {

class InputFile final : public ByteSource {
 public:
  [[gnu::noinline]] InputFile(const std::filesystem::path& path, ProgressTracker& tracker)
      : ByteSource(tracker), name_(path.native()) {
    check_file_name(name_);
    file_ = Descriptor(uninterrupted(
        tracker, [&] { return ::open(name_.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY); }));
    struct stat status{};
    if (!file_.is_open() || ::fstat(file_.get(), &status) != 0) {
      throw_io_error(name_, "open", errno);
    }
    if (S_ISDIR(status.st_mode)) throw_io_error(name_, "read", EISDIR);
    size_ = S_ISREG(status.st_mode) ? static_cast<std::size_t>(status.st_size) : 0;
    expect(size_);
  }

  /// With `map`, a private and writable mapping; what cannot be mapped, such as a pipe, is read. So
  /// is a small file, which is as quick, and uses up none of the mappings that a process may have.
  [[gnu::noinline]] FileContent whole(bool map, const Limits& limits = {}) {
    constexpr std::size_t smallest_mapped = std::size_t{256} << 10U;
    if (!map || size_ < smallest_mapped) return take(limits);
    // Without MAP_NORESERVE, a file larger than memory is refused in case all of it gets written.
    void* start =
        ::mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file_.get(), 0);
    if (start == MAP_FAILED) {
      if (errno == ENOMEM) throw_io_error(name_, "map", ENOMEM);
      return take(limits);
    }
    tracker().expect(size_);
    return FileImage::of_mapping(adopt_mapping(start, size_), size_);
  }

  /// Whether its name has been given to another file since it was opened.
  [[nodiscard]] bool is_replaced() const { return size_ != 0 && !file_.has_name(name_); }

 private:
  std::size_t read_some(std::span<std::byte> room) override {
    const ssize_t count =
        uninterrupted(tracker(), [&] { return ::read(file_.get(), room.data(), room.size()); });
    if (count < 0) throw_io_error(name_, "read", errno);
    return static_cast<std::size_t>(count);
  }

  std::string name_;
  Descriptor file_;
  std::size_t size_ = 0;  // 0 for what has none, such as a pipe.
};

inline FileContent read_file(const std::filesystem::path& path, bool map) {
  ProgressTracker unwatched;
  return InputFile(path, unwatched).whole(map);
}

}  // namespace statekit::detail
