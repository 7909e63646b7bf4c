// store.hpp: a place that holds files by name: a folder, or through Python a URL.
#pragma once

#include <cerrno>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "statekit/core/base/callback.hpp"
#include "statekit/core/os/file.hpp"
#include "statekit/core/os/folder.hpp"

namespace statekit::detail {

/// Several threads may use one at once.
class Store {
 public:
  /// Writes and commits a file's content.
  using Fill = Callback<Output&>;

  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  /// What a file is loaded by, such as its path. For an empty name, what errors call the store.
  [[nodiscard]] virtual std::string locate(const std::string& name) const = 0;
  /// Of its files, in any order.
  [[nodiscard]] virtual std::vector<std::string> names() const = 0;
  [[nodiscard]] virtual FileContent read(const std::string& name) const = 0;
  /// Replaces the file at once or not at all. It is durable when this returns.
  virtual void write(const std::string& name, const Fill& fill, const Progress& progress) const = 0;
  /// A file that is gone already is no error.
  virtual void remove(const std::string& name) const = 0;
  /// Makes durable the names that a killed writer has added.
  virtual void sync() const {}
};

class FolderStore final : public Store {
 public:
  /// Makes the folder, whose path is absolute, and those above it.
  explicit FolderStore(std::filesystem::path folder) : folder_(std::move(folder)) {
    check_file_name(folder_.native());
    std::error_code error;
    std::filesystem::path existing = folder_;
    while (existing.has_relative_path() && !std::filesystem::exists(existing, error))
      existing = existing.parent_path();
    std::filesystem::create_directories(folder_, error);
    if (error) throw_io_error(folder_.string(), "create", error.value());
    for (auto at = folder_; at != existing;) require_synced(at = at.parent_path());
  }

  [[nodiscard]] std::string locate(const std::string& name) const override {
    return (name.empty() ? folder_ : folder_ / name).string();
  }

  [[nodiscard]] std::vector<std::string> names() const override {
    std::vector<std::string> found;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder_, error); !error && entry != end(entry);
         entry.increment(error)) {
      if (std::error_code gone; entry->is_regular_file(gone))
        found.push_back(entry->path().filename().string());
    }
    if (error) throw_io_error(folder_.string(), "list", error.value());
    return found;
  }

  [[nodiscard]] FileContent read(const std::string& name) const override {
    return read_file(folder_ / name, true);
  }

  void write(const std::string& name, const Fill& fill, const Progress& progress) const override {
    // What a link leads to is not the store's to replace.
    if (std::error_code ignored; std::filesystem::is_symlink(folder_ / name, ignored)) remove(name);
    AtomicFile file(folder_ / name, progress, true);
    fill(file);
  }

  void remove(const std::string& name) const override {
    std::error_code error;
    std::filesystem::remove(folder_ / name, error);
    if (error) throw_io_error(locate(name), "remove", error.value());
  }

  void sync() const override { require_synced(folder_); }

 private:
  static void require_synced(const std::filesystem::path& folder) {
    if (sync_folder(folder.c_str())) return;
    const int code = errno;
    throw_io_error(folder.string(), "sync", code);
  }

  std::filesystem::path folder_;
};

}  // namespace statekit::detail
