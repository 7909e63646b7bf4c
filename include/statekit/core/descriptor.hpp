// descriptor.hpp: an owned file descriptor, and failed system calls turned into errors.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "statekit/core/error.hpp"
#include "statekit/core/text.hpp"

namespace statekit::detail {

/// How much of `size` to ask of one read or write: some systems refuse 2 GiB.
constexpr std::size_t transfer_size(std::size_t size) noexcept {
  constexpr std::size_t most = std::size_t{1} << 30U;
  return size < most ? size : most;
}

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

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) noexcept : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { close(); }

  [[nodiscard]] int get() const noexcept { return number_; }
  [[nodiscard]] bool is_open() const noexcept { return number_ >= 0; }

  /// False, with `errno` set, if an earlier write turns out to have failed.
  bool close() noexcept {
    return !is_open() || ::close(std::exchange(number_, -1)) == 0 || errno == EINTR;
  }

 private:
  int number_ = -1;
};

}  // namespace statekit::detail
