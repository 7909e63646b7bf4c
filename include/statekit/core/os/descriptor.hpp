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
[[noreturn, gnu::cold]] void throw_io_error(const std::string& file, std::string_view action,
                                            int code, std::string_view hint = {});

/// The system would end the name at a NUL, and so use another file.
void check_file_name(const std::string& file);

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
  ~Descriptor();

  [[nodiscard]] int get() const noexcept { return number_; }
  [[nodiscard]] bool is_open() const noexcept { return number_ >= 0; }

  /// Whether `name`, which is relative to `base`, leads to this very file. If not, `errno` is set.
  [[nodiscard]] bool has_name(const std::string& name, int base = AT_FDCWD) const noexcept;

  /// False, with `errno` set, on failure.
  [[nodiscard]] bool write_at(std::uint64_t offset, std::string_view bytes) const noexcept;

  /// False, with `errno` set, on failure. True also for what has no disk behind it.
  [[nodiscard]] bool sync() const noexcept;

  /// False, with `errno` set, if an earlier write turns out to have failed.
  bool close() noexcept {
    return !is_open() || ::close(std::exchange(number_, -1)) == 0 || errno == EINTR;
  }

 private:
  int number_ = -1;
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/core/os/descriptor.ipp"
#endif
