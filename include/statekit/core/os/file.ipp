// file.ipp: the compiled part of file.hpp.
#pragma once

#include "statekit/core/os/file.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_STRUCTOR InputFile::InputFile(const std::filesystem::path& path,
                                                         ProgressTracker& tracker)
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

[[gnu::noinline]] STATEKIT_FUNC FileContent InputFile::whole(bool map, const Limits& limits) {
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

}  // namespace statekit::detail
