// claimed_file.hpp: hidden files that a process locks while it needs them, so that others can tell
// which ones a killed process has left.
#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <utility>

#include "statekit/core/base/text.hpp"
#include "statekit/core/os/descriptor.hpp"

namespace statekit::detail {

/// Stands for this machine. Some network file systems keep each machine's locks to itself, so a
/// file that another machine made may be in use although it can be locked.
inline std::string machine_tag() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  std::uint32_t hash = 0;
  for (const char each : std::string_view(name.data())) {
    hash = (hash ^ static_cast<unsigned char>(each)) * 16777619U;
  }
  return concat(hash);
}

/// Numbered names, of which a new file takes the lowest that is free. So leftovers are found
/// without listing a folder, which may be huge.
struct NameSeries {
  std::string start;
  std::string_view end;

  std::string operator[](std::size_t number) const { return concat(start, number, end); }
};

/// It is removed at the end of its life, unless it has been renamed or left. The folder's
/// descriptor must outlive it. What gives false or a closed file has set `errno`.
class ClaimedFile {
 public:
  ClaimedFile() = default;
  ClaimedFile(ClaimedFile&& other) noexcept { *this = std::move(other); }
  ClaimedFile& operator=(ClaimedFile&& other) noexcept {
    std::swap(folder_, other.folder_);
    std::swap(file_, other.file_);
    name_.swap(other.name_);
    return *this;
  }
  ~ClaimedFile() {
    const int code = errno;
    if (has_its_name()) ::unlinkat(folder_, name_.c_str(), 0);
    unlock();
    errno = code;
  }

  static ClaimedFile create(int folder, const NameSeries& names, mode_t mode) {
    int tries_left = 16;
    for (std::size_t number = 0; tries_left != 0; ++number) {
      std::string name = names[number];
      ClaimedFile made(folder, name.c_str(), O_WRONLY | O_CREAT | O_EXCL, mode);
      if (!made.file_.is_open()) {
        if (errno == EEXIST) continue;
        return made;
      }
      // Until it is locked, another process can take it for a leftover.
      if ((made.lock() || errno != EWOULDBLOCK) && made.file_.has_name(name, folder)) {
        made.name_ = std::move(name);
        return made;
      }
      --tries_left;
    }
    return {};
  }

  /// Where the system allows, the file has no name until it is renamed, and so dies with its
  /// writer.
  static ClaimedFile create_unseen(int folder, const NameSeries& names, mode_t mode) {
#ifdef O_TMPFILE
    ClaimedFile made(folder, ".", O_WRONLY | O_TMPFILE, mode);
    if (made.file_.is_open() && ::access(made.own_path().c_str(), F_OK) == 0) {
      static_cast<void>(made.lock());
      return made;
    }
#endif
    return create(folder, names, mode);
  }

  /// The file of this name if no process claims it, or else a closed one. Where the file system has
  /// no locks, every file may be in use.
  static ClaimedFile take_over(int folder, const std::string& name) {
    constexpr int flags = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
    ClaimedFile found(folder, name.c_str(), O_RDWR | flags, 0);  // NFS locks need to write.
    if (!found.file_.is_open() && errno == EACCES)
      found = {folder, name.c_str(), O_RDONLY | flags, 0};
    if (!found.file_.is_open() || !found.lock() || !found.file_.has_name(name, folder)) return {};
    found.name_ = name;
    return found;
  }

  /// Calls `visit` with each file of the series that a killed process has left.
  template <class Visit>
  static void for_each_leftover(int folder, const NameSeries& names, const Visit& visit) {
    constexpr int widest_gap = 8;
    int gap = 0;
    for (std::size_t number = 0; gap < widest_gap; ++number) {
      const std::string name = names[number];
      struct stat status{};
      gap = ::fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 ? 0 : gap + 1;
      if (gap != 0 || !S_ISREG(status.st_mode)) continue;
      if (ClaimedFile found = take_over(folder, name); found.file_.is_open()) visit(found);
    }
  }

  [[nodiscard]] const Descriptor& file() const { return file_; }
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Puts the file in the place of `target`. One without a name passes through one of `names`.
  [[nodiscard]] bool rename(const NameSeries& names, const std::string& target) {
    for (std::size_t number = 0; name_.empty(); ++number) {
      std::string name = names[number];
      if (::linkat(AT_FDCWD, own_path().c_str(), folder_, name.c_str(), AT_SYMLINK_FOLLOW) == 0) {
        name_ = std::move(name);
      } else if (errno != EEXIST && errno != EINTR) {
        return false;
      }
    }
    // If somebody has removed it, the name may be another writer's by now.
    if (!has_its_name() || ::renameat(folder_, name_.c_str(), folder_, target.c_str()) != 0) {
      return false;
    }
    leave();
    return true;
  }

  /// Gives up the claim, and lets the file stay.
  void leave() noexcept {
    name_.clear();
    unlock();
  }

 private:
  ClaimedFile(int folder, const char* name, int flags, mode_t mode)
      : folder_(folder),
        file_(uninterrupted([&] { return ::openat(folder, name, flags | O_CLOEXEC, mode); })) {}

  [[nodiscard]] bool lock() const noexcept {
    return uninterrupted([&] { return ::flock(file_.get(), LOCK_EX | LOCK_NB); }) == 0;
  }
  /// Closing would not do, if the process has forked meanwhile.
  void unlock() const noexcept {
    if (file_.is_open()) ::flock(file_.get(), LOCK_UN);
  }
  [[nodiscard]] bool has_its_name() const noexcept {
    return !name_.empty() && file_.has_name(name_, folder_);
  }
  [[nodiscard]] std::string own_path() const { return concat("/proc/self/fd/", file_.get()); }

  int folder_ = -1;
  Descriptor file_;
  std::string name_;
};

}  // namespace statekit::detail
