// system_faults.cpp: stands in for the C library's functions, in the program that links it.
#include "saving/system_faults.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <utility>

namespace statekit::testing {
namespace {

const SystemFaults* active = nullptr;
int last_written = -1;

bool fails(std::string_view call) {
  const int code = active != nullptr ? active->decide(call) : 0;
  if (code != 0) errno = code;
  return code != 0;
}

template <class... Arguments>
int unless_it_fails(std::string_view call, long number, Arguments... arguments) {
  return fails(call) ? -1 : static_cast<int>(::syscall(number, arguments...));
}

}  // namespace

bool lacks_nameless_files = false;

SystemFaults::SystemFaults(std::function<int(std::string_view)> decider, std::size_t longest)
    : decide(std::move(decider)), longest_write(longest) {
  active = this;
}

SystemFaults::~SystemFaults() { active = nullptr; }

#pragma GCC visibility push(default)  // The C++ library's own calls must come here too.
extern "C" {

ssize_t write(int file, const void* bytes, std::size_t size) {
  // A sanitizer writes to a pipe to learn whether an address can be read.
  if (active == nullptr || ::lseek(file, 0, SEEK_CUR) < 0) {
    return ::syscall(SYS_write, file, bytes, size);
  }
  last_written = file;
  return unless_it_fails("write", SYS_write, file, bytes, std::min(size, active->longest_write));
}

ssize_t pwrite(int file, const void* bytes, std::size_t size, off_t offset) {
  if (active != nullptr) size = std::min(size, active->longest_write);
  return unless_it_fails("write", SYS_pwrite64, file, bytes, size, offset);
}

int access(const char* name, int mode) noexcept {
  if (lacks_nameless_files && std::string_view(name).starts_with("/proc/self/fd/")) name = "";
  return static_cast<int>(::syscall(SYS_faccessat, AT_FDCWD, name, mode));
}

int close(int file) {
  // Only the first close after a write can report that it failed.
  const bool is_written = last_written == file;
  if (is_written) last_written = -1;
  const auto result = static_cast<int>(::syscall(SYS_close, file));
  return is_written && fails("close") ? -1 : result;
}

int fsync(int file) { return unless_it_fails("fsync", SYS_fsync, file); }

int fallocate(int file, int mode, off_t start, off_t size) {
  return unless_it_fails("fallocate", SYS_fallocate, file, mode, start, size);
}

int sync_file_range(int file, off64_t start, off64_t size, unsigned flags) {
  return unless_it_fails("sync_file_range", SYS_sync_file_range, file, start, size, flags);
}

int renameat(int from_folder, const char* from, int to_folder, const char* to) noexcept {
  return unless_it_fails("rename", SYS_renameat2, from_folder, from, to_folder, to, 0);
}

int rename(const char* from, const char* to) noexcept {
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int remove(const char* name) noexcept {
  const int result = unless_it_fails("remove", SYS_unlinkat, AT_FDCWD, name, 0);
  return result != 0 && errno == EISDIR ? ::rmdir(name) : result;
}

int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) noexcept {
  return unless_it_fails("link", SYS_linkat, from_folder, from, to_folder, to, flags);
}

int link(const char* from, const char* to) noexcept {
  return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace statekit::testing
