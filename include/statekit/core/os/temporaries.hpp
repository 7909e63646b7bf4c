// temporaries.hpp: the names of a save's temporary files, and the removal of old ones.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>
#include <ctime>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "statekit/core/os/claimed_file.hpp"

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
/// as takes a small part of the time for writing `size` bytes. `folder` is open at `place`.
[[gnu::noinline]] inline void remove_stale_temporaries(const std::filesystem::path& place,
                                                       int folder, std::uint64_t size) noexcept {
  constexpr std::uint64_t least_size = std::uint64_t{4} << 20U;
  constexpr std::uint64_t bytes_per_name = std::uint64_t{16} << 10U;
  constexpr std::time_t day = std::time_t{24} * 60 * 60;
  if (size < least_size) return;
  std::error_code error;
  std::filesystem::directory_iterator entry(place, error);
  for (std::uint64_t left = size / bytes_per_name; left != 0 && !error && entry != end(entry);
       --left, entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    struct stat status{};
    if (is_temporary_name(name) &&
        ::fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(status.st_mode) && status.st_mtime < std::time(nullptr) - day) {
      const ClaimedFile removed = ClaimedFile::take_over(folder, name);
    }
  }
}

}  // namespace statekit::detail
