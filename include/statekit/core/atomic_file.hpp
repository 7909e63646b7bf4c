// atomic_file.hpp: writing a file so that its name always holds all of the old or all of the new.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "statekit/core/bytes.hpp"
#include "statekit/core/descriptor.hpp"
#include "statekit/core/text.hpp"

namespace statekit::detail {

/// Writes a temporary file beside the target, which `commit` renames over it. Symbolic links are
/// followed, and an existing file's mode is kept, as is its owner where the system allows. A target
/// that is no regular file (a device, a FIFO, /dev/stdout) is written directly.
///
/// Every failure is an `IoError`; it removes the temporary file, and later calls fail too.
class AtomicFile {
 public:
  [[gnu::noinline]] explicit AtomicFile(const std::filesystem::path& path) : name_(path.native()) {
    check_file_name(name_);
    struct stat old{};
    const bool exists = ::stat(name_.c_str(), &old) == 0;
    if (!exists && (errno != ENOENT || name_.empty())) fail("create");

    const auto target = exists && !S_ISREG(old.st_mode) ? std::nullopt : follow_links(path);
    if (!target) {
      file_ = Descriptor(uninterrupted(
          [&] { return ::open(name_.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY); }));
      if (!file_.is_open()) fail("write");
      return;
    }
    // A rename asks nothing of the old file, so it would get past a read-only one.
    if (exists && ::faccessat(AT_FDCWD, name_.c_str(), W_OK, AT_EACCESS) != 0) fail("write");
    create_temporary(*target, exists ? 0600 : 0666);
    if (exists) copy_permissions(old);
  }

  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() { discard(); }

  /// A hint of the final size, which makes large writes faster. It may be wrong.
  void reserve([[maybe_unused]] std::uint64_t total_size) noexcept {
#ifdef __linux__
    if (temporary_.empty() || total_size <= buffer_capacity || total_size <= reserved_) return;
    reserved_ = total_size;  // Even a failed call may have made the file longer.
    ::fallocate(file_.get(), 0, 0, static_cast<off_t>(total_size));
#endif
  }

  void write(std::span<const std::byte> bytes) {
    if (state_ != State::Writing) fail("write", EBADF);
    if (bytes.size() >= buffer_capacity / 4) {
      flush();
      write_through(bytes);
      return;
    }
    if (buffer_.size() + bytes.size() > buffer_capacity) flush();
    buffer_.append(bytes);
  }

  /// Replaces bytes that `write` was given, as a header that depends on what follows it needs. It
  /// can fail on a pipe.
  void overwrite(std::uint64_t offset, std::span<const std::byte> bytes) {
    if (state_ != State::Writing) fail("write", EBADF);
    if (offset + bytes.size() > written_ + buffer_.size()) fail("write", EINVAL);
    while (!bytes.empty() && offset < written_) {
      const std::size_t size =
          transfer_size(std::min<std::size_t>(bytes.size(), written_ - offset));
      const ssize_t count = uninterrupted(
          [&] { return ::pwrite(file_.get(), bytes.data(), size, static_cast<off_t>(offset)); });
      if (count <= 0) fail("write", count < 0 ? errno : ENOSPC);
      bytes = bytes.subspan(static_cast<std::size_t>(count));
      offset += static_cast<std::uint64_t>(count);
    }
    if (!bytes.empty()) std::memcpy(&buffer_[offset - written_], bytes.data(), bytes.size());
  }

  /// Does all that can run out of space, so that several files can be finished before any of them
  /// is committed. `commit` must be given the same `durable`.
  [[gnu::noinline]] void finish(bool durable) {
    if (state_ == State::Finished) return;
    if (state_ == State::Over) fail("write", EBADF);
    flush();
    buffer_ = Bytes();
    const auto trim = [&] { return ::ftruncate(file_.get(), static_cast<off_t>(written_)); };
    if (reserved_ > written_ && uninterrupted(trim) != 0) fail("write");
    if (durable && !sync(file_)) fail("sync");
    if (!file_.close()) fail("write");
    state_ = State::Finished;
  }

  /// With `durable`, the new file survives a loss of power once this returns.
  [[gnu::noinline]] void commit(bool durable) {
    finish(durable);
    state_ = State::Over;
    if (temporary_.empty()) return;
    if (::renameat(folder_.get(), temporary_.c_str(), folder_.get(), target_.c_str()) != 0) {
      fail("replace");
    }
    temporary_.clear();
    if (!durable) return;
    const Descriptor folder(::openat(folder_.get(), ".", O_RDONLY | O_CLOEXEC));
    // A folder that may be written but not read offers no way to sync it.
    if (folder.is_open() ? !sync(folder) : errno != EACCES) {
      fail("sync its folder", errno, "the new file is in place, but may not survive a power cut");
    }
  }

 private:
  enum class State : std::uint8_t { Writing, Finished, Over };
  static constexpr std::size_t buffer_capacity = std::size_t{256} << 10U;

  /// The name, existing or not, at the end of a chain of links. Empty if one of them stands for an
  /// open descriptor, as /dev/stdout does: its holder would never see a file renamed into place.
  std::optional<std::filesystem::path> follow_links(std::filesystem::path path) {
    for (int links = 0; links < 64; ++links) {
      std::error_code error;
      const std::filesystem::path next = std::filesystem::read_symlink(path, error);
      if (error) return path;
      path.remove_filename();
      if (std::filesystem::canonical(path, error).native().starts_with("/proc/")) return {};
      path /= next;
    }
    fail("create", ELOOP);
  }

  void create_temporary(const std::filesystem::path& target, mode_t mode) {
#ifdef O_PATH
    constexpr int folder_access = O_PATH;
#else
    constexpr int folder_access = O_RDONLY;
#endif
    // Holding the folder open makes the rename proof against a change of working directory.
    const std::filesystem::path folder = target.has_parent_path() ? target.parent_path() : ".";
    folder_ = Descriptor(::open(folder.c_str(), folder_access | O_DIRECTORY | O_CLOEXEC));
    if (!folder_.is_open()) fail("create", errno, errno == ENOENT ? "does its folder exist?" : "");
    target_ = target.filename().native();

    while (!file_.is_open()) {
      // The name leaves out the target's, which may be as long as a name can be.
      std::timespec now{};
      ::clock_gettime(CLOCK_REALTIME, &now);
      std::string name = concat(".statekit-", ::getpid(), "-", now.tv_sec, now.tv_nsec, ".tmp");
      const int number =
          ::openat(folder_.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
      if (number >= 0) {
        file_ = Descriptor(number);
        temporary_ = std::move(name);
      } else if (errno != EEXIST && errno != EINTR) {
        fail("create", errno, errno == EACCES ? "a save needs to add a file to the folder" : "");
      }
    }
  }

  /// As far as is allowed: only root gives files away, and some file systems have no modes.
  void copy_permissions(const struct stat& old) noexcept {
    [[maybe_unused]] const bool group_kept =
        ::fchown(file_.get(), old.st_uid, old.st_gid) == 0 ||
        ::fchown(file_.get(), static_cast<uid_t>(-1), old.st_gid) == 0;
    ::fchmod(file_.get(), old.st_mode & 0777U);
  }

  void flush() {
    write_through(buffer_);
    buffer_.clear();
  }

  [[gnu::noinline]] void write_through(std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      const ssize_t count = uninterrupted(
          [&] { return ::write(file_.get(), bytes.data(), transfer_size(bytes.size())); });
      if (count <= 0) fail("write", count < 0 ? errno : ENOSPC);
      bytes = bytes.subspan(static_cast<std::size_t>(count));
      written_ += static_cast<std::uint64_t>(count);
    }
  }

  /// True also for what has no disk behind it.
  static bool sync(const Descriptor& file) noexcept {
#ifdef F_FULLFSYNC  // On macOS, fsync stops at the drive's cache.
    if (::fcntl(file.get(), F_FULLFSYNC) == 0) return true;
#endif
    return uninterrupted([&] { return ::fsync(file.get()); }) == 0 || errno == EINVAL ||
           errno == ENOTSUP;
  }

  void discard() noexcept {
    state_ = State::Over;
    file_.close();
    if (!temporary_.empty()) ::unlinkat(folder_.get(), temporary_.c_str(), 0);
    temporary_.clear();
  }

  [[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view action, int code = errno,
                                                   std::string_view hint = {}) {
    discard();
    throw_io_error(name_, action, code, hint);
  }

  std::string name_;       // As the caller gave it, for errors.
  std::string target_;     // In `folder_`.
  std::string temporary_;  // In `folder_`; empty when there is none to rename or remove.
  Descriptor folder_;
  Descriptor file_;
  Bytes buffer_;
  std::uint64_t written_ = 0;
  std::uint64_t reserved_ = 0;
  State state_ = State::Writing;
};

}  // namespace statekit::detail
