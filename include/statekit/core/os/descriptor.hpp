// descriptor.hpp: an owned file descriptor, and failed system calls turned into errors.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "statekit/core/base/progress_tracker.hpp"
#include "statekit/core/base/text.hpp"
#include "statekit/core/error.hpp"

namespace statekit::detail {

/// Throws "file: cannot `action`: what `code` means; hint".
[[noreturn, gnu::cold, gnu::noinline]] inline void throw_io_error(const std::string& file,
                                                                  std::string_view action, int code,
                                                                  std::string_view hint = {}) {
  const std::error_code error(code, std::generic_category());
  throw IoError({.reason = concat("cannot ", action, ": ", error.message()),
                 .hint = std::string(hint),
                 .file = file},
                error);
}

/// The system would end the name at a NUL, and so use another file.
inline void check_file_name(const std::string& file) {
  if (file.find('\0') != std::string::npos) {
    throw_io_error(file, "open", EINVAL, "a file's name cannot hold a NUL character");
  }
}

/// The result of the system call that `call` makes, repeated for as long as signals interrupt it.
template <class Call>
auto uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

/// The same for a call that may wait for ever, as on a pipe: the signal may be a wish to cancel.
template <class Call>
auto uninterrupted(const ProgressTracker& tracker, Call call) {
  auto result = call();
  for (; result < 0 && errno == EINTR; result = call()) tracker.report();
  return result;
}

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) noexcept : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    const int code = errno;  // It may still be wanted for the failure that ended the scope.
    close();
    errno = code;
  }

  [[nodiscard]] int get() const noexcept { return number_; }
  [[nodiscard]] bool is_open() const noexcept { return number_ >= 0; }

  /// Whether `name`, which is relative to `base`, leads to this very file. If not, `errno` is set.
  [[nodiscard]] bool has_name(const std::string& name, int base = AT_FDCWD) const noexcept {
    struct stat own{};
    struct stat named{};
    if (::fstat(number_, &own) != 0 || ::fstatat(base, name.c_str(), &named, 0) != 0) return false;
    errno = ENOENT;
    return own.st_dev == named.st_dev && own.st_ino == named.st_ino;
  }

  /// False, with `errno` set, on failure.
  [[nodiscard]] bool write_at(std::uint64_t offset, std::string_view bytes) const noexcept {
    while (!bytes.empty()) {
      const ssize_t count = uninterrupted([&] {
        return ::pwrite(number_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
      });
      if (count == 0) errno = ENOSPC;
      if (count <= 0) return false;
      bytes.remove_prefix(static_cast<std::size_t>(count));
      offset += static_cast<std::uint64_t>(count);
    }
    return true;
  }

  /// False, with `errno` set, on failure. True also for what has no disk behind it.
  [[nodiscard]] bool sync() const noexcept {
#ifdef F_FULLFSYNC  // On macOS, fsync stops at the drive's cache.
    if (::fcntl(number_, F_FULLFSYNC) == 0) return true;
#endif
    return uninterrupted([&] { return ::fsync(number_); }) == 0 || errno == EINVAL ||
           errno == ENOTSUP;
  }

  /// False, with `errno` set, if an earlier write turns out to have failed.
  bool close() noexcept {
    return !is_open() || ::close(std::exchange(number_, -1)) == 0 || errno == EINTR;
  }

 private:
  int number_ = -1;
};

}  // namespace statekit::detail
