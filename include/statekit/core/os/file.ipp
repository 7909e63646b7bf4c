// file.ipp: the compiled part of file.hpp.
#pragma once

#include "statekit/core/os/file.hpp"
#include "statekit/core/os/file_parts.ipp"
#include "statekit/core/os/mirror.hpp"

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

STATEKIT_FUNC std::shared_ptr<std::byte> InputFile::mapping() const {
  if (size_ < smallest_file_mapping) return nullptr;
  void* start = map_privately(file_, 0, size_);
  if (start != MAP_FAILED) return adopt_mapping(start, size_);
  if (errno == ENOMEM) throw_io_error(name_, "map", ENOMEM);
  return nullptr;
}

[[gnu::noinline]] STATEKIT_FUNC FileContent InputFile::whole(bool map, const Limits& limits) {
  if (const Mirror* mirror = size_ != 0 ? Mirror::of(name_) : nullptr) {
    if (size_ > limits.max_bytes.value_or(size_)) return take(limits);  // That refuses it.
    return mirror->whole(name_, size_, tracker());
  }
  if (const std::shared_ptr<std::byte> mapped = map ? mapping() : nullptr) {
    tracker().expect(size_);
    return FileImage::of_mapping(mapped, size_);
  }
  if (size_ <= 4 * ProgressTracker::step || size_ > limits.max_bytes.value_or(size_)) {
    return take(limits);
  }
  tracker().expect(size_);
  tracker().reach(0);
  const std::shared_ptr<std::byte> block = allocate_aligned(size_, false);
  read_at(file_, name_, 0, {block.get(), size_}, tracker());
  return FileImage::of_block(block, size_, size_);
}

[[gnu::noinline]] STATEKIT_FUNC FileContent InputFile::pending(bool map, const Limits& limits) {
  const std::shared_ptr<std::byte> mapped = mapping();
  if (!mapped) return as_pending(whole(false, limits));
  tracker().expect(size_);
  if (const Mirror* mirror = Mirror::of(name_)) {
    if (size_ > limits.max_bytes.value_or(size_)) return take(limits);  // That refuses it.
    return mirror->pending(name_, {{mapped.get(), size_}, mapped}, map, tracker());
  }
  return pending_content(
      PendingBytes::make(size_, PendingBytes::Access::Parts, FileParts(file_, name_, size_, map)),
      {{mapped.get(), size_}, mapped});
}

}  // namespace statekit::detail
