// descriptor.ipp: the compiled part of descriptor.hpp.
#pragma once

#include "statekit/core/os/descriptor.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_FUNC void throw_io_error(const std::string& file,
                                                    std::string_view action, int code,
                                                    std::string_view hint) {
  const std::error_code error(code, std::generic_category());
  throw IoError({.reason = concat("cannot ", action, ": ", error.message()),
                 .hint = std::string(hint),
                 .file = file},
                error);
}

STATEKIT_FUNC void check_file_name(const std::string& file) {
  if (file.find('\0') != std::string::npos) {
    throw_io_error(file, "open", EINVAL, "a file's name cannot hold a NUL character");
  }
}

STATEKIT_STRUCTOR Descriptor::~Descriptor() {
  const int code = errno;  // It may still be wanted for the failure that ended the scope.
  close();
  errno = code;
}

STATEKIT_FUNC bool Descriptor::has_name(const std::string& name, int base) const noexcept {
  struct stat own{};
  struct stat named{};
  if (::fstat(number_, &own) != 0 || ::fstatat(base, name.c_str(), &named, 0) != 0) return false;
  errno = ENOENT;
  return own.st_dev == named.st_dev && own.st_ino == named.st_ino;
}

STATEKIT_FUNC bool Descriptor::write_at(std::uint64_t offset,
                                        std::string_view bytes) const noexcept {
  while (!bytes.empty()) {
    const ssize_t count = uninterrupted(
        [&] { return ::pwrite(number_, bytes.data(), bytes.size(), static_cast<off_t>(offset)); });
    if (count == 0) errno = ENOSPC;
    if (count <= 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(count));
    offset += static_cast<std::uint64_t>(count);
  }
  return true;
}

STATEKIT_FUNC bool Descriptor::sync() const noexcept {
#ifdef F_FULLFSYNC  // On macOS, fsync stops at the drive's cache.
  if (::fcntl(number_, F_FULLFSYNC) == 0) return true;
#endif
  return uninterrupted([&] { return ::fsync(number_); }) == 0 || errno == EINVAL ||
         errno == ENOTSUP;
}

}  // namespace statekit::detail
