// mirror.hpp: local files that stand for remote ones.
//
// To read a URL, the Python package makes a folder of placeholders, which have the names and sizes
// of the remote files and no content. So formats look at folders and find siblings as ever, and
// only `InputFile` needs to know where the bytes come from.
#pragma once

#include <atomic>
#include <cstddef>
#include <string>

#include "statekit/core/base/progress_tracker.hpp"
#include "statekit/core/os/file_image.hpp"

namespace statekit::detail {

/// Any threads may use it at once.
class Mirror {
 public:
  /// Null for an ordinary path.
  static const Mirror* of(const std::string& path) {
    const Mirror* mirror = installed;
    return mirror != nullptr && mirror->holds(path) ? mirror : nullptr;
  }

  Mirror() = default;
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  virtual ~Mirror() = default;

  /// Makes the placeholder, if there is such a remote file.
  virtual void place(const std::string& path) const = 0;

  /// As `InputFile::whole`.
  [[nodiscard]] virtual FileContent whole(const std::string& path, std::size_t size,
                                          ProgressTracker& tracker) const = 0;

  /// As `InputFile::pending`. `blank` is a private mapping of the placeholder.
  [[nodiscard]] virtual FileContent pending(const std::string& path, const FileContent& blank,
                                            bool map, ProgressTracker& tracker) const = 0;

  /// Each library has its own, and only the package's is set.
  static inline std::atomic<const Mirror*> installed{nullptr};

 private:
  [[nodiscard]] virtual bool holds(const std::string& path) const = 0;
};

}  // namespace statekit::detail
