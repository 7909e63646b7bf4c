// siblings.hpp: the files that a file names, such as its shards or its external data.
//
//   const Siblings siblings(file, path, options);
//   const FileContent data = siblings.open("model.onnx_data");
//
// A name may not lead out of the folder of the file that gives it. It is not absolute and has no
// `..`. If it goes through a link, that ends in the folder, in the one where the naming file really
// is, or in the `blobs` of the model hub's cache that the folder is a snapshot of.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "statekit/core/os/mirror.hpp"
#include "statekit/formats/common/loading.hpp"

namespace statekit::formats::detail {

/// Whether the text alone keeps to a folder. Even `a/../b` can leave, if `a` is a link.
inline bool is_name_in_folder(std::string_view name) {
  const std::filesystem::path path(name);
  return !name.empty() && name.find('\0') == std::string_view::npos && !path.is_absolute() &&
         std::find(path.begin(), path.end(), "..") == path.end();
}

/// "-00002-of-00003", as the names of shards and of GGUF's parts have it.
inline std::string part_numbers(std::uint64_t number, std::uint64_t count) {
  const auto padded = [](std::uint64_t each) {
    const std::string digits = concat(each);
    return std::string(5 - std::min<std::size_t>(digits.size(), 5), '0') + digits;
  };
  return concat("-", padded(number), "-of-", padded(count));
}

/// Reading a pipe or a device might never end. `what` is "a shard" or the like.
inline void require_regular_file(const std::filesystem::path& path, std::string_view what,
                                 std::string_view hint_if_missing) {
  if (const Mirror* mirror = Mirror::of(path.native())) mirror->place(path.native());
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  if (error) throw_io_error(path.string(), "open", error.value(), hint_if_missing);
  if (std::filesystem::is_regular_file(status)) return;
  throw DecodeError(
      ErrorDetails{.reason = concat("expected ", what, ", found something that is no regular file"),
                   .file = path.string()});
}

/// Copies share the files opened so far, and any threads may use them, also after the reader has
/// returned.
class Siblings {
 public:
  /// `file` is the content of `path`, which is empty for a stream. If that is pending, so are its
  /// siblings. `is_mapped` is the default for `options.mmap`.
  Siblings(const FileContent& file, const std::filesystem::path& path, const LoadOptions& options,
           bool is_mapped = true)
      : limits_(options.limits),
        is_lazy_(is_pending(file)),
        is_mapped_(options.mmap.value_or(is_mapped)) {
    std::error_code ignored;  // The working folder may change before a sibling is wanted.
    if (!path.empty()) path_ = std::filesystem::absolute(path, ignored);
  }

  /// Where the regular file of this name is. If there is none, that is an `IoError`.
  [[nodiscard]] std::filesystem::path locate(std::string_view name) const {
    if (path_.empty()) {
      throw DecodeError(ErrorDetails{
          .reason =
              concat("expected a whole checkpoint, found one that needs the file ", quote(name)),
          .hint = "load it by its path, beside which that file is"});
    }
    const auto refuse_name = [&](std::string_view what, std::string_view hint) {
      throw DecodeError(ErrorDetails{
          .reason = concat("expected a file inside the folder, found ", what, quote(name)),
          .hint = std::string(hint)});
    };
    if (!is_name_in_folder(name)) refuse_name("", "");
    std::filesystem::path found = path_.parent_path() / name;
    require_regular_file(found, "a file of the checkpoint",
                         concat(printable(path_.filename().string()), " needs this file"));
    if (!ends_inside(found))
      refuse_name("a link that leaves it, ", "copy the file into the folder");
    return found;
  }

  /// The whole file. To ask again for a recent one costs nothing.
  [[nodiscard]] FileContent open(std::string_view name) const {
    constexpr std::size_t most_kept = 64;  // Each may hold a descriptor.
    const std::lock_guard lock(opened_->mutex);
    auto& files = opened_->files;
    if (const auto known = files.find(name); known != files.end()) return known->second;
    const std::filesystem::path path = locate(name);
    if (files.size() == most_kept) files.clear();
    return files[std::string(name)] = naming_file(path.string(), [&] {
             ProgressTracker unwatched;
             InputFile file(path, unwatched);
             return is_lazy_ ? file.pending(is_mapped_, limits_) : file.whole(is_mapped_, limits_);
           });
  }

 private:
  struct Opened {
    std::mutex mutex;
    std::map<std::string, FileContent, std::less<>> files;
  };

  [[nodiscard]] bool ends_inside(const std::filesystem::path& sibling) const {
    std::error_code ignored;
    const auto real = [&](const std::filesystem::path& path) {
      return std::filesystem::canonical(path, ignored);
    };
    const auto lies_in = [target = real(sibling)](const std::filesystem::path& folder) {
      return !folder.empty() &&
             std::mismatch(folder.begin(), folder.end(), target.begin(), target.end()).first ==
                 folder.end();
    };
    std::filesystem::path folder = real(path_.parent_path());
    if (lies_in(folder) || lies_in(real(path_).parent_path())) return true;
    for (; folder.has_relative_path(); folder = folder.parent_path()) {
      if (folder.filename() == "snapshots" && lies_in(folder.parent_path() / "blobs")) return true;
    }
    return false;
  }

  std::filesystem::path path_;
  Limits limits_;
  bool is_lazy_;
  bool is_mapped_;
  std::shared_ptr<Opened> opened_ = std::make_shared<Opened>();
};

}  // namespace statekit::formats::detail
