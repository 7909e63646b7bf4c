// file.hpp: whole files, read or mapped, and (through atomic_file.hpp) written.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "statekit/core/os/atomic_file.hpp"
#include "statekit/core/os/byte_source.hpp"
#include "statekit/core/os/descriptor.hpp"
#include "statekit/core/os/memory.hpp"
#include "statekit/core/os/pending_bytes.hpp"

namespace statekit::detail {

class InputFile final : public ByteSource {
 public:
  InputFile(const std::filesystem::path& path, ProgressTracker& tracker);

  /// With `map`, a private and writable mapping; what cannot be mapped, such as a pipe, is read. So
  /// is a small file, which is as quick, and uses up none of the mappings that a process may have.
  FileContent whole(bool map, const Limits& limits = {});

  /// The same as pending content. Each part that is wanted is then mapped on its own if `map`, or
  /// else read. It is an `IoError` if the file has been written to by then.
  FileContent pending(bool map, const Limits& limits = {});

  /// Whether `path`, which led to it when it was opened, has been given to another file since.
  [[nodiscard]] bool is_replaced(const std::filesystem::path& path) const {
    return size_ != 0 && !file_.has_name(path.native());
  }

 private:
  std::size_t read_some(std::span<std::byte> room) override {
    const ssize_t count =
        uninterrupted(tracker(), [&] { return ::read(file_.get(), room.data(), room.size()); });
    if (count < 0) throw_io_error(name_, "read", errno);
    return static_cast<std::size_t>(count);
  }

  /// Null if the file cannot be mapped.
  [[nodiscard]] std::shared_ptr<std::byte> mapping() const;

  std::string name_;
  Descriptor file_;
  std::size_t size_ = 0;  // 0 for what has none, such as a pipe.
};

/// Tells the system to read no more of a mapped file than is looked at.
inline void expect_scattered_use(const FileContent& whole) noexcept {
  ::madvise(whole.bytes.data(), whole.bytes.size(), MADV_RANDOM);
}

inline FileContent read_file(const std::filesystem::path& path, bool map) {
  ProgressTracker unwatched;
  return InputFile(path, unwatched).whole(map);
}

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/core/os/file.ipp"
#endif
