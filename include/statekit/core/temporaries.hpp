// temporaries.hpp: the names of a save's temporary files, and the removal of old ones.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>
#include <ctime>
#include <string>
#include <string_view>

#include "statekit/core/claimed_file.hpp"

namespace statekit::detail {

inline constexpr std::string_view temporary_start = ".statekit-";
inline constexpr std::string_view temporary_end = ".tmp";

/// They leave out the target's name, which may be as long as a name can be.
inline NameSeries temporary_names() {
  return {concat(temporary_start, machine_tag(), "-"), temporary_end};
}

/// Whether the name is that of any machine's temporary file, or of an earlier version's.
inline bool is_temporary_name(std::string_view name) {
  return name.starts_with(temporary_start) && name.ends_with(temporary_end) &&
         name.find_first_not_of("0123456789-", temporary_start.size()) ==
             name.size() - temporary_end.size();
}

/// Locks do not tell of the files of other machines and earlier versions, so those go once nothing
/// has been written to them for a day. They are found by listing the folder, which goes only as far
/// as takes a small part of the time for writing `size` bytes.
[[gnu::noinline]] inline void remove_stale_temporaries(int folder, std::uint64_t size) noexcept {
  constexpr std::uint64_t least_size = std::uint64_t{4} << 20U;
  constexpr std::uint64_t bytes_per_name = std::uint64_t{16} << 10U;
  constexpr std::time_t day = std::time_t{24} * 60 * 60;
  if (size < least_size) return;
  const int number = ::openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  DIR* const listing = number < 0 ? nullptr : ::fdopendir(number);
  if (listing == nullptr) {
    const Descriptor closed(number);
    return;
  }
  for (std::uint64_t left = size / bytes_per_name; left != 0; --left) {
    const dirent* const entry = ::readdir(listing);
    if (entry == nullptr) break;
    struct stat status{};
    if (is_temporary_name(entry->d_name) &&
        ::fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(status.st_mode) && status.st_mtime < std::time(nullptr) - day) {
      const ClaimedFile removed = ClaimedFile::take_over(folder, entry->d_name);
    }
  }
  ::closedir(listing);
}

}  // namespace statekit::detail
