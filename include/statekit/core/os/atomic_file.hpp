// atomic_file.hpp: writing a file so that its name always holds all of the old or all of the new.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

#include "statekit/core/os/descriptor.hpp"
#include "statekit/core/os/folder.hpp"
#include "statekit/core/os/output.hpp"
#include "statekit/core/os/permissions.hpp"
#include "statekit/core/os/temporaries.hpp"

namespace statekit::detail {

/// Writes a temporary file beside the target, which `commit` renames over it. Symbolic links are
/// followed, and an existing file's permissions are kept, as far as the system allows. A target
/// that is no regular file (a device, a FIFO, /dev/stdout) is written directly.
///
/// Every failure is an `IoError`; it removes the temporary file, and no commit can follow. One that
/// a killed writer has left in the folder is removed before anything is written.
class AtomicFile final : public Output {
 public:
  /// `will_sync` is a hint that the commit will be durable. A new file that will stand in for one
  /// of another name takes the permissions of that `forerunner`.
  explicit AtomicFile(const std::filesystem::path& path, const Progress& progress = {},
                      bool will_sync = false, const std::string& forerunner = {});

  ~AtomicFile() override { discard(); }

  /// Does all that can run out of space, and with `durable` syncs the content, but not the name.
  void finish(bool durable);

  /// The last report of progress comes before the rename, so it can still cancel.
  [[gnu::noinline]] void commit(bool durable) override {
    finish(durable);
    tracker().finish(size());
    state_ = State::Over;
    if (!has_temporary()) return;
    if (!temporary_.rename(temporary_names(), target_)) {
      fail("replace", errno, errno == EBUSY ? "is the file mounted on its own?" : "");
    }
    state_ = State::InPlace;
    if (durable && !(sync_link() && sync_folder(".", folder_.get()))) {
      throw_io_error(name_, "sync its folder", errno,
                     "the new file is in place, but may not survive a power cut");
    }
  }

  /// After a commit: when the file was last synced, it may have counted no name. False, with
  /// `errno` set, on failure.
  [[nodiscard]] bool sync_link() const { return !has_temporary() || temporary_.file().sync(); }

  [[nodiscard]] bool can_amend() const override { return has_temporary(); }

  /// Whether the target has the new content, which it can even if `commit` threw.
  [[nodiscard]] bool is_in_place() const { return state_ == State::InPlace; }

 private:
  enum class State : std::uint8_t { Writing, Finished, InPlace, Over };

  [[nodiscard]] bool has_temporary() const { return temporary_.file().is_open(); }

  /// The name, existing or not, at the end of a chain of links. Empty if one of them stands for an
  /// open descriptor, as /dev/stdout does: its holder would never see a file renamed into place.
  std::optional<std::filesystem::path> follow_links(std::filesystem::path path);

  void create_temporary(const std::filesystem::path& target, mode_t mode);

  void make_room(std::uint64_t total_size) noexcept override {
    if (!has_temporary() || total_size <= reserved_) return;
    remove_stale_temporaries(place_, folder_.get(), total_size);
#ifdef __linux__
    reserved_ = total_size;  // Even a failed call may have made the file longer.
    ::fallocate(file_.get(), 0, 0, static_cast<off_t>(total_size));
#endif
  }

  void put_again(std::span<const std::byte> bytes, std::uint64_t offset) override {
    if (!file_.write_at(offset, chars_of(bytes))) fail("write");
  }

  void put(std::span<const std::byte> bytes, std::uint64_t offset) override {
    if (will_sync_ && has_temporary()) write_back(offset);
    while (true) {
      const ssize_t count = uninterrupted(
          tracker(), [&] { return ::write(file_.get(), bytes.data(), bytes.size()); });
      if (count <= 0) fail("write", count < 0 ? errno : ENOSPC);
      bytes = bytes.subspan(static_cast<std::size_t>(count));
      if (bytes.empty()) return;
      tracker().report();  // A signal cuts a write short.
    }
  }

  /// Has the disk work while the rest is written, and keeps it from falling far behind. So progress
  /// follows the disk, and the last sync, which nothing can cancel, is short.
  void write_back(std::uint64_t written);

  void discard() noexcept;

  [[noreturn, gnu::cold]] void fail(std::string_view action, int code = errno,
                                    std::string_view hint = {});

  std::string name_;  // As the caller gave it, for errors.
  bool will_sync_;
  std::string target_;  // In `folder_`.
  Descriptor folder_;
  std::filesystem::path place_;  // Of `folder_`.
  ClaimedFile temporary_;
  Descriptor file_;
  std::uint64_t reserved_ = 0;
  State state_ = State::Writing;
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/core/os/atomic_file.ipp"
#endif
