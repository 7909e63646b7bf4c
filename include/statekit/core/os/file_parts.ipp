// file_parts.ipp: reads or maps parts of an open file, by their positions.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>

#include "statekit/core/os/descriptor.hpp"
#include "statekit/core/os/parallel.hpp"
#include "statekit/core/os/pending_bytes.hpp"

namespace statekit::detail {

inline constexpr std::size_t smallest_file_mapping = std::size_t{256} << 10U;

inline void* map_privately(const Descriptor& file, std::size_t offset, std::size_t size) noexcept {
  // Without MAP_NORESERVE, a file larger than memory is refused in case all of it gets written.
  return ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.get(),
                static_cast<off_t>(offset));
}

[[noreturn, gnu::cold]] inline void refuse_changed_file(const std::string& name) {
  throw IoError(
      {.reason = "the file has changed since it was opened", .hint = "open it again", .file = name},
      std::make_error_code(std::errc::resource_unavailable_try_again));
}

/// Fills `room`, on several threads if it is large, since a network disk is slow to answer one.
inline void read_at(const Descriptor& file, const std::string& name, std::size_t offset,
                    std::span<std::byte> room, ProgressTracker& tracker) {
  constexpr std::size_t step = ProgressTracker::step;
  constexpr std::size_t most_threads = 8;
  const auto read_piece = [&](std::size_t index) {
    const std::size_t end = std::min(room.size(), (index + 1) * step);
    for (std::size_t at = index * step; at < end;) {
      const ssize_t count = uninterrupted([&] {
        return ::pread(file.get(), &room[at], end - at, static_cast<off_t>(offset + at));
      });
      if (count < 0) throw_io_error(name, "read", errno);
      if (count == 0) refuse_changed_file(name);
      at += static_cast<std::size_t>(count);
    }
  };
  const std::size_t pieces = (room.size() + step - 1) / step;
  run_fallible_jobs(pieces, std::min(pieces, most_threads), read_piece,
                    [&](std::size_t index) { tracker.reach(index * step); });
}

/// What `PendingBytes` fetches a file's parts with. No two share a mapping, so that what is written
/// to one is seen by no other, and its pages leave the process when it does.
class FileParts {
 public:
  FileParts(const Descriptor& file, std::string name, std::size_t size, bool map)
      : file_(::fcntl(file.get(), F_DUPFD_CLOEXEC, 0)), name_(std::move(name)), map_(map) {
    if (!file_.is_open()) throw_io_error(name_, "open", errno);
    stamp_ = stamp();
    if (std::cmp_not_equal(std::get<0>(stamp_), size)) refuse_changed_file(name_);
  }

  FileContent operator()(std::size_t offset, std::size_t size) const {
    const bool is_mapped = map_ && size >= smallest_file_mapping && offset % widest_alignment == 0;
    FileContent part = is_mapped ? mapped(offset, size) : FileContent{};
    if (!part.owner) {
      part = allocate_content(size);
      ProgressTracker unwatched;
      read_at(file_, name_, offset, part.bytes, unwatched);
    }
    if (stamp() != stamp_) refuse_changed_file(name_);
    return part;
  }

 private:
  /// The size, and when it was last written to.
  using Stamp = std::tuple<std::int64_t, std::int64_t, std::int64_t>;

  [[nodiscard]] Stamp stamp() const {
    struct stat status{};
    if (::fstat(file_.get(), &status) != 0) throw_io_error(name_, "read", errno);
#ifdef __APPLE__
    return {status.st_size, status.st_mtimespec.tv_sec, status.st_mtimespec.tv_nsec};
#else
    return {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
#endif
  }

  /// Nothing if the part had better be read.
  [[nodiscard]] FileContent mapped(std::size_t offset, std::size_t size) const {
    constexpr std::size_t most_mappings = 16384;  // Linux gives a process four times as many.
    static std::atomic<std::size_t> mappings{0};
    const std::size_t before = offset % static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
    if (mappings >= most_mappings) return {};
    void* start = map_privately(file_, offset - before, before + size);
    if (start == MAP_FAILED) return {};
    ++mappings;
    const auto unmap = [all = before + size](void* pages) {
      ::munmap(pages, all);
      --mappings;
    };
    return {{static_cast<std::byte*>(start) + before, size}, {start, unmap}};
  }

  Descriptor file_;
  std::string name_;
  bool map_;
  Stamp stamp_;
};

}  // namespace statekit::detail
