// folder.hpp: opening and syncing a folder, and taking turns at changing several of its names.
#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string>

#include "statekit/core/os/descriptor.hpp"

namespace statekit::detail {

/// For calls that take names relative to a folder. A closed one, with `errno` set, on failure.
inline Descriptor open_folder(const std::filesystem::path& folder) noexcept {
#ifdef O_PATH
  constexpr int access = O_PATH;
#else
  constexpr int access = O_RDONLY;
#endif
  return Descriptor(::open(folder.c_str(), access | O_DIRECTORY | O_CLOEXEC));
}

/// `name` is relative to `base`. False, with `errno` set, on failure.
inline bool sync_folder(const char* name, int base = AT_FDCWD) noexcept {
  const Descriptor folder(::openat(base, name, O_RDONLY | O_CLOEXEC));
  // A folder that may be written but not read offers no way to sync it.
  return folder.is_open() ? folder.sync() : errno == EACCES;
}

/// While this lives, no other is had for the folder, in any process. On a file system that has no
/// locks it does nothing. It locks a file of its own, since users lock folders themselves.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder) : name_(folder / ".statekit.lock") {
    do {  // The holder removes the file, so the one that was waited for may be gone.
      constexpr int flags = O_CREAT | O_NOFOLLOW | O_CLOEXEC;
      file_ = Descriptor(::open(name_.c_str(), O_RDWR | flags, 0666));  // NFS needs to write.
      // Another user's file can only be read, which is enough on a local disk.
      if (!file_.is_open()) file_ = Descriptor(::open(name_.c_str(), O_RDONLY | flags, 0666));
    } while (file_.is_open() && uninterrupted([&] { return ::flock(file_.get(), LOCK_EX); }) == 0 &&
             !file_.has_name(name_));
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

  ~FolderLock() {
    if (!file_.is_open()) return;
    ::unlink(name_.c_str());
    ::flock(file_.get(), LOCK_UN);  // Closing would not do, if the process has forked meanwhile.
  }

 private:
  std::string name_;
  Descriptor file_;
};

}  // namespace statekit::detail
