// faults_test.cpp: whatever fails, and whenever the writer dies, one whole checkpoint is left.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "core/file_support.hpp"
#include "saving/any_format.hpp"
#include "saving/system_faults.hpp"
#include "saving/writers.hpp"
#include "statekit/core/os/folder.hpp"
#include "support/catch.hpp"
#include "support/temp_dir.hpp"

namespace {

namespace fs = std::filesystem;
using namespace statekit;
using namespace statekit::testing;

TEST_CASE("A writer that is killed at 200 random times leaves the old file or the new one") {
  const TempDir dir;
  const fs::path path = dir / "m.sk";
  save_version(path, 0);
  const std::array states{weights(1, size), weights(2, size)};
  std::mt19937 random(7);
  for (int round = 0; round < 200; ++round) {
    // The writer's own timer kills it, so that a busy machine does not change when.
    const auto microseconds = static_cast<useconds_t>(1 + random() % 2000);
    const pid_t writer = start_process([&] {
      static_cast<void>(std::signal(SIGALRM, [](int) { ::kill(::getpid(), SIGKILL); }));
      ::ualarm(microseconds, 0);
      for (std::size_t turn = 0;; ++turn) save_any(path, states[turn % 2], {.durable = false});
    });
    REQUIRE(wait_for(writer) == -SIGKILL);
    REQUIRE(version_in(path) >= 0);
  }
  CHECK(dir.names().size() <= 2);  // Each removed what the last one left.
}

TEST_CASE("A writer that is killed before any one system call leaves a whole checkpoint") {
  const std::string name = GENERATE(from_range(file_names()));
  const TemporaryNames temporary_names(GENERATE(false, true));
  CAPTURE(name, lacks_nameless_files);
  int last_version = 0;
  for (int survived = 0, status = -SIGKILL; status != 0; ++survived) {
    CAPTURE(survived);
    const TempDir dir;
    save_version(dir / name, 0);
    const Names before = dir.names();
    status = save_until_killed(dir / name, 1, survived);
    REQUIRE((status == -SIGKILL || (status == 0 && survived > 2)));
    const int version = version_in(dir / name);
    REQUIRE(version >= last_version);
    last_version = version;
    save_version(dir / name, 2);
    REQUIRE(version_in(dir / name) == 2);
    REQUIRE(dir.names() == before);
  }
  CHECK(last_version == 1);
}

TEST_CASE("When any one system call fails, the error tells which checkpoint is left") {
  const std::string name = GENERATE(from_range(file_names()));
  const bool is_first = GENERATE(false, true);
  for (int succeeding = 0;; ++succeeding) {
    const TempDir dir;
    if (!is_first) save_version(dir / name, 0);
    const Names before = dir.names();
    std::string failed;
    std::string message;
    try {
      const SystemFaults faults([&, left = succeeding](std::string_view call) mutable {
        if (left-- != 0) return 0;
        failed = call;
        return ENOSPC;
      });
      save_version(dir / name, 1, true);
    } catch (const IoError& error) {
      message = error.what();
      CHECK(error.code() == std::errc::no_space_on_device);
    }
    CAPTURE(name, is_first, succeeding, failed, message);
    // An index is complete before its shards get their usual names, which they can do without.
    if (!is_index(name)) REQUIRE(message.empty() == (failed.empty() || failed == "fallocate"));
    if (message.empty() || message.find("the new file is in place") != std::string::npos) {
      REQUIRE(version_in(dir / name) == 1);
    } else {
      REQUIRE(dir.names() == before);
      if (!is_first) REQUIRE(version_in(dir / name) == 0);
    }
    save_version(dir / name, 2);
    REQUIRE(dir.names().size() == (is_index(name) ? 4 : 1));
    if (failed.empty()) {
      CHECK(succeeding > 4);
      break;
    }
  }
}

TEST_CASE("Short and interrupted calls give the same file") {
  const std::string name = GENERATE(from_range(file_names()));
  const TempDir dir;
  int interrupted = 0;
  {
    const auto every_other = [&, turn = 0](std::string_view call) mutable {
      if ((call != "write" && call != "fsync") || ++turn % 2 == 0) return 0;
      ++interrupted;
      return EINTR;
    };
    const SystemFaults faults(every_other, 4099);
    save_version(dir / name, 1, true);
  }
  CHECK(interrupted > 3 * size / 4099);
  CHECK(version_in(dir / name) == 1);
}

TEST_CASE("A durable save syncs the file before the rename, and the folder after it") {
  const TempDir dir;
  const TemporaryNames temporary_names(true);
  const auto calls = [&](bool durable, int sync_error) {
    std::string all;
    const SystemFaults faults([&](std::string_view call) {
      all.append(call) += ' ';
      return call == "fsync" ? sync_error : 0;
    });
    save_any(dir / "m.sk", Value(1), {.durable = durable});
    return all;
  };
  CHECK(calls(false, 0) == "write close rename ");
  CHECK(calls(true, 0) == "write fsync close rename fsync fsync ");
  // A file system that cannot sync.
  CHECK(calls(true, EINVAL) == "write fsync close rename fsync fsync ");
}

TEST_CASE("An error of the disk is not lost when it is met before the last sync") {
  const TempDir dir;
  const Value large = Tensor::zeros({33 << 20}, DType::UInt8);
  const auto result = [&](int error) {
    const SystemFaults faults([&](auto call) { return call == "sync_file_range" ? error : 0; });
    return code_of([&] { save_any(dir / "m.sk", large); });
  };
  CHECK(result(EIO) == std::errc::io_error);
  CHECK(dir.names().empty());
  CHECK(result(ENOSYS) == std::error_code());
}

TEST_CASE("A full device is an error") {
  const std::string name = GENERATE(as<std::string>{}, "statekit", "pickle");
  CHECK(code_of([&] { save_any("/dev/full", weights(0, size), {.format = name}); }) ==
        std::errc::no_space_on_device);
}

TEST_CASE("Writers on one path all succeed, and a reader never sees a mixture") {
  const std::string name = GENERATE(from_range(file_names()));
  const TemporaryNames temporary_names(GENERATE(false, true));
  CAPTURE(name, lacks_nameless_files);
  const TempDir dir;
  save_version(dir / name, 0);
  const Names before = dir.names();
  const auto start_writer = [&](int version) {
    return start_process([&] {
      for (int round = 0; round < 15; ++round) save_version(dir / name, version);
    });
  };
  const std::array writers{start_writer(1), start_writer(2)};
  for (int round = 0; round < 15; ++round) {
    int version = 0;
    const std::error_code code = code_of([&] { version = version_in(dir / name); });
    CHECK(version >= 0);
    CHECK((!code || (is_index(name) && code == std::errc::resource_unavailable_try_again)));
  }
  for (const pid_t writer : writers) CHECK(wait_for(writer) == 0);
  CHECK(version_in(dir / name) > 0);
  CHECK(dir.names() == before);
}

bool is_locked(const fs::path& folder) {
  const detail::Descriptor file(::open((folder / ".statekit.lock").c_str(), O_RDONLY));
  return file.is_open() && ::flock(file.get(), LOCK_EX | LOCK_NB) != 0;
}

TEST_CASE("A folder's lock holds when its file is another user's") {
  const TempDir dir;
  save_version(dir / ".statekit.lock", 0);
  fs::permissions(dir / ".statekit.lock", fs::perms{0444});
  fs::permissions(dir.path(), fs::perms::all);
  const OrdinaryUser user;
  CHECK(!is_locked(dir.path()));
  const detail::FolderLock lock(dir.path());
  CHECK(is_locked(dir.path()));
}

TEST_CASE("A sharded save that fails gives up the shards' names before the next writer's turn") {
  for (const std::string& name : file_names()) {
    if (!is_index(name)) continue;
    const TempDir dir;
    std::vector<bool> locked_at_removal;
    const SystemFaults faults([&](std::string_view call) {
      if (call == "remove") locked_at_removal.push_back(is_locked(dir.path()));
      return call == "write" && is_locked(dir.path()) ? ENOSPC : 0;
    });
    CHECK(code_of([&] { save_version(dir / name, 0); }) == std::errc::no_space_on_device);
    CHECK(locked_at_removal == std::vector{true, true, true});
  }
}

TEST_CASE("An index that is replaced between two of its shards is not read as a mixture") {
  for (const std::string& name : file_names()) {
    if (!is_index(name)) continue;
    const TempDir dir;
    save_version(dir / name, 0);
    bool replaced = false;
    const auto replace = [&](std::uint64_t done, std::uint64_t /*total*/) {
      if (done > size && !std::exchange(replaced, true)) save_version(dir / name, 1);
    };
    CHECK_THROWS_WITH(load_any(dir / name, {.mmap = false, .progress = replace}),
                      EndsWith("was replaced while its shards were read; load it again"));
  }
}

TEST_CASE("A sharded save leaves the checkpoint of another index whole") {
  for (const std::string& name : file_names()) {
    if (!is_index(name)) continue;
    const TempDir dir;
    save_version(dir / name, 0);
    fs::rename(dir / name, dir / "best.index.json");
    for (const int version : {1, 2}) {
      save_version(dir / name, version);
      CHECK(version_in(dir / name) == version);
      CHECK(version_in(dir / "best.index.json") == 0);
    }
    CHECK(dir.names().size() == 8);

    const TempDir other;
    fs::create_symlink(dir / name, other / name);
    CHECK_THROWS_WITH(save_version(other / name, 0), ContainsSubstring("found a link to"));
    CHECK(version_in(dir / name) == 2);
    CHECK(other.names() == Names{name});
  }
}

TEST_CASE("Every file of a checkpoint keeps its permissions") {
  const std::string name = GENERATE(from_range(file_names()));
  const TempDir dir;
  save_version(dir / name, 0);
  for (const std::string& file : dir.names()) fs::permissions(dir / file, fs::perms{0640});
  save_version(dir / name, 1);
  for (const std::string& file : dir.names()) {
    CHECK(fs::status(dir / file).permissions() == fs::perms{0640});
  }
}

TEST_CASE("An access control list is kept, and none is taken from the folder") {
  // Version 2, then tag, permissions and id: the owner and user 7 write, and nobody else reads.
  const std::array<std::uint32_t, 11> list{2,   0x60001, ~0U, 0x60002, 7,  0x00004,
                                           ~0U, 0x60010, ~0U, 0x00020, ~0U};
  const char* key = "system.posix_acl_access";
  const TempDir dir;
  for (const char* name : {"listed", "plain"}) save_version(dir / name, 0);
  if (::setxattr((dir / "listed").c_str(), key, list.data(), sizeof list, 0) != 0) {
    SKIP("the temporary folder has no access control lists");
  }
  const auto list_after_save = [&](const char* name) {
    save_version(dir / name, 1);
    std::array<std::uint32_t, 11> found{};
    ::getxattr((dir / name).c_str(), key, found.data(), sizeof found);
    return found;
  };
  CHECK(list_after_save("listed") == list);
  REQUIRE(::setxattr(dir.path().c_str(), "system.posix_acl_default", list.data(), sizeof list, 0) ==
          0);
  CHECK(list_after_save("plain")[0] == 0);
}

TEST_CASE("A group that cannot be kept does not pass its permissions to another") {
  if (::geteuid() != 0) SKIP("only root can make such a file");
  const TempDir dir;
  save_version(dir / "m.sk", 0);
  REQUIRE(::chown((dir / "m.sk").c_str(), OrdinaryUser::id, 12345) == 0);
  fs::permissions(dir / "m.sk", fs::perms{0664});
  fs::permissions(dir.path(), fs::perms::all);
  const OrdinaryUser user;
  save_version(dir / "m.sk", 1);
  CHECK(fs::status(dir / "m.sk").permissions() == fs::perms{0644});
}

}  // namespace
