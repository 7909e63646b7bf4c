// permissions.hpp: gives a new file the permissions of the one that it replaces.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/xattr.h>
#endif

#include <cstddef>
#include <string>

#include "statekit/core/os/descriptor.hpp"

namespace statekit::detail {

/// Without its access control list, a file's group would get all that the list's users had.
inline void copy_access_list([[maybe_unused]] const std::string& from,
                             [[maybe_unused]] const Descriptor& to) {
#ifdef __linux__
  constexpr const char* key = "system.posix_acl_access";
  ssize_t size = ::getxattr(from.c_str(), key, nullptr, 0);
  std::string list(size > 0 ? static_cast<std::size_t>(size) : 0, '\0');
  if (size > 0) size = ::getxattr(from.c_str(), key, list.data(), list.size());
  if (size > 0) {
    ::fsetxattr(to.get(), key, list.data(), static_cast<std::size_t>(size), 0);
  } else {
    ::fremovexattr(to.get(), key);  // The folder may have handed one down.
  }
#endif
}

/// As far as is allowed: only root gives files away, and some file systems have no modes.
inline void copy_permissions(const std::string& from, const struct stat& status,
                             const Descriptor& to) {
  mode_t mode = status.st_mode & 0777U;
  if (::fchown(to.get(), static_cast<uid_t>(-1), status.st_gid) == 0) {
    copy_access_list(from, to);
  } else {
    mode &= 0707U | (unsigned{mode} << 3U);  // Another group gets no more than everyone had.
  }
  ::fchmod(to.get(), mode);
  [[maybe_unused]] const int ignored = ::fchown(to.get(), status.st_uid, static_cast<gid_t>(-1));
}

}  // namespace statekit::detail
