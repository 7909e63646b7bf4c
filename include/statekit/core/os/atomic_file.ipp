// atomic_file.ipp: the compiled part of atomic_file.hpp.
#pragma once

#include "statekit/core/os/atomic_file.hpp"
#include "statekit/core/os/earlier_saves.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_STRUCTOR AtomicFile::AtomicFile(const std::filesystem::path& path,
                                                           const Progress& progress, bool will_sync,
                                                           const std::string& forerunner)
    : Output(progress), name_(path.native()), will_sync_(will_sync) {
  check_file_name(name_);
  await_earlier_saves(path, progress);
  struct stat old{};
  const bool exists = ::stat(name_.c_str(), &old) == 0;
  if (!exists && (errno != ENOENT || name_.empty())) fail("create");

  const auto target = exists && !S_ISREG(old.st_mode) ? std::nullopt : follow_links(path);
  if (!target) {
    file_ = Descriptor(uninterrupted(tracker(), [&] {
      return ::open(name_.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY);
    }));
    if (!file_.is_open()) fail("write");
    return;
  }
  // A rename asks nothing of the old file, so it would get past a read-only one.
  if (exists && ::faccessat(AT_FDCWD, name_.c_str(), W_OK, AT_EACCESS) != 0) fail("write");
  const bool inherits = exists || (!forerunner.empty() && ::stat(forerunner.c_str(), &old) == 0);
  create_temporary(*target, inherits ? 0600 : 0666);
  if (inherits) copy_permissions(exists ? name_ : forerunner, old, file_);
}

[[gnu::noinline]] STATEKIT_FUNC void AtomicFile::finish(bool durable) {
  flush();
  if (state_ == State::Finished) return;
  if (state_ != State::Writing) fail("write", EBADF);
  const auto trim = [&] { return ::ftruncate(file_.get(), static_cast<off_t>(size())); };
  if (reserved_ > size() && uninterrupted(trim) != 0) fail("write");
  if (durable && !file_.sync()) fail("sync");
  if (!file_.close()) fail("write");
  state_ = State::Finished;
}

STATEKIT_FUNC std::optional<std::filesystem::path> AtomicFile::follow_links(
    std::filesystem::path path) {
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

STATEKIT_FUNC void AtomicFile::create_temporary(const std::filesystem::path& target, mode_t mode) {
  // Holding the folder open makes the rename proof against a change of working directory.
  place_ = target.has_parent_path() ? target.parent_path() : ".";
  folder_ = open_folder(place_);
  if (!folder_.is_open()) fail("create", errno, errno == ENOENT ? "does its folder exist?" : "");
  target_ = target.filename().native();

  const NameSeries names = temporary_names();
  ClaimedFile::for_each_leftover(folder_.get(), names, [](const ClaimedFile& /*removed*/) {});
  temporary_ = ClaimedFile::create_unseen(folder_.get(), names, mode);
  if (!has_temporary()) {
    fail("create", errno, errno == EACCES ? "a save needs to add a file to the folder" : "");
  }
  // Closing reports the last errors of writing, and the claim must outlast that.
  file_ = Descriptor(::fcntl(temporary_.file().get(), F_DUPFD_CLOEXEC, 0));
  if (!file_.is_open()) fail("create");
}

STATEKIT_FUNC void AtomicFile::write_back([[maybe_unused]] std::uint64_t written) {
#ifdef SYNC_FILE_RANGE_WRITE
  constexpr off_t window = off_t{32} << 20U;
  constexpr off_t most_behind = 4 * window;
  const auto end = static_cast<off_t>(written);
  if (end == 0 || end % window != 0) return;
  const auto request = [&](off_t from, unsigned flags) {
    // An error that this call reports, a later fsync would not.
    if (uninterrupted([&] { return ::sync_file_range(file_.get(), from, window, flags); }) != 0 &&
        errno != ENOSYS && errno != EINVAL && errno != ENOTSUP && errno != EPERM) {
      fail("sync");
    }
  };
  request(end - window, SYNC_FILE_RANGE_WRITE);
  if (end > most_behind) request(end - window - most_behind, SYNC_FILE_RANGE_WAIT_BEFORE);
#endif
}

STATEKIT_FUNC void AtomicFile::discard() noexcept {
  state_ = State::Over;
  file_.close();
  temporary_ = {};
}

[[gnu::noinline]] STATEKIT_FUNC void AtomicFile::fail(std::string_view action, int code,
                                                      std::string_view hint) {
  discard();
  throw_io_error(name_, action, code, hint);
}

}  // namespace statekit::detail
