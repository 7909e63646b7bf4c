// atomic_file_test.cpp: a save is all or nothing, and otherwise acts like a plain write.
#include "statekit/core/os/atomic_file.hpp"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <string>
#include <thread>
#include <vector>

#include "core/file_support.hpp"
#include "statekit/core/os/file.hpp"
#include "support/catch.hpp"
#include "support/temp_dir.hpp"

namespace {

namespace fs = std::filesystem;
using namespace statekit::detail;
using namespace statekit::testing;
using Names = std::vector<std::string>;

void save(const fs::path& path, std::string_view content, bool durable = false) {
  AtomicFile file(path);
  file.write(bytes_of(content));
  file.commit(durable);
}

std::error_code save_error(const fs::path& path) {
  return code_of([&] { save(path, "new"); });
}

/// While this lives, writing past `size` fails as it would on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t size) {
    ::getrlimit(RLIMIT_FSIZE, &old_limit_);
    const rlimit limit{size, old_limit_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    ::setrlimit(RLIMIT_FSIZE, &old_limit_);
    std::signal(SIGXFSZ, old_handler_);
  }

 private:
  rlimit old_limit_{};
  void (*old_handler_)(int) = std::signal(SIGXFSZ, SIG_IGN);
};

TEST_CASE("Small and large writes arrive in order, whatever size was reserved") {
  const TempDir dir;
  const std::string content = numbered_text(900'000);
  AtomicFile file(dir / "a");
  file.reserve(GENERATE(as<std::uint64_t>{}, 0, 400'000, 900'000, 5'000'000));
  std::string_view rest = content;
  for (const std::size_t size : {0U, 1U, 300'000U, 7U, 65'535U, 65'536U}) {
    file.write(bytes_of(rest.substr(0, size)));
    rest.remove_prefix(size);
  }
  for (std::size_t at = 0; at < rest.size(); at += 999) file.write(bytes_of(rest.substr(at, 999)));
  file.commit(true);
  CHECK((read_whole(dir / "a") == content));
  CHECK(dir.names() == Names{"a"});
}

TEST_CASE("Bytes are amended in the buffer, in the file, or across the two") {
  const TempDir dir;
  std::string content = numbered_text(270'000);
  AtomicFile file(dir / "a");
  for (std::size_t at = 0; at < content.size(); at += 1000)
    file.write(bytes_of(content.substr(at, 1000)));
  for (const std::size_t place : {265'000U, 7U, (256U << 10U) - 2}) {
    file.amend(place, bytes_of("four"));
    content.replace(place, 4, "four");
  }
  file.write(bytes_of("end"));
  file.commit(false);
  CHECK((read_whole(dir / "a") == content + "end"));
}

TEST_CASE("Until the commit, the old file stays and no temporary one is left behind") {
  const TempDir dir;
  write_whole(dir / "a", "old");
  {
    AtomicFile file(dir / "a");
    file.write(bytes_of("new"));
    if (GENERATE(false, true)) file.finish(true);
    CHECK(read_whole(dir / "a") == "old");
  }
  CHECK(read_whole(dir / "a") == "old");
  CHECK(dir.names() == Names{"a"});
}

TEST_CASE("A write that fails leaves the old file, and cannot be committed") {
  const TempDir dir;
  write_whole(dir / "a", "old");
  const std::string content = numbered_text(GENERATE(as<std::size_t>{}, 2000, 400'000));
  AtomicFile file(dir / "a");
  const std::error_code code = code_of([&] {
    const FileSizeLimit limit(1000);
    file.reserve(content.size());
    file.write(bytes_of(content));
    file.commit(true);
  });
  CHECK(code == std::errc::file_too_large);
  CHECK_THROWS_AS(file.commit(true), statekit::IoError);
  CHECK(read_whole(dir / "a") == "old");
  CHECK(dir.names() == Names{"a"});
}

TEST_CASE("A rename that fails leaves no temporary file") {
  const TempDir dir;
  AtomicFile file(dir / "a");
  fs::create_directory(dir / "a");
  CHECK(code_of([&] { file.commit(false); }) == std::errc::is_a_directory);
  CHECK(dir.names() == Names{"a"});
}

TEST_CASE("Saving over a mapped file leaves the mapping as it was") {
  const TempDir dir;
  const std::string content = numbered_text(300'000);  // A small file would be read.
  save(dir / "a", content);
  const FileContent mapped = read_file(dir / "a", true);
  save(dir / "a", "new");
  CHECK((chars_of(mapped.bytes) == content));
  CHECK(read_whole(dir / "a") == "new");
}

TEST_CASE("Permissions are those that a plain write would leave") {
  const TempDir dir;
  write_whole(dir / "old", "old");
  fs::permissions(dir / "old", fs::perms{0664});
  const uid_t owner = ::geteuid() == 0 ? OrdinaryUser::id : ::geteuid();
  REQUIRE(::chown((dir / "old").c_str(), owner, ::getegid()) == 0);
  const mode_t old_mask = ::umask(027);
  save(dir / "new", "new");
  save(dir / "old", "new");
  ::umask(old_mask);
  CHECK(fs::status(dir / "new").permissions() == fs::perms{0640});
  CHECK(fs::status(dir / "old").permissions() == fs::perms{0664});
  struct stat status{};
  REQUIRE(::stat((dir / "old").c_str(), &status) == 0);
  CHECK(status.st_uid == owner);
}

TEST_CASE("A read-only file or folder is refused, and a write-only folder is not") {
  const OrdinaryUser user;
  const TempDir dir;
  write_whole(dir / "a", "old");
  fs::permissions(dir / "a", fs::perms{0444});
  CHECK(save_error(dir / "a") == std::errc::permission_denied);
  fs::permissions(dir.path(), fs::perms{0500});
  CHECK(save_error(dir / "b") == std::errc::permission_denied);
  fs::permissions(dir.path(), fs::perms{0300});
  CHECK_NOTHROW(save(dir / "c", "new", true));
  fs::permissions(dir.path(), fs::perms{0700});
  CHECK(read_whole(dir / "a") == "old");
  CHECK(dir.names() == Names{"a", "c"});
}

TEST_CASE("A name that no file can have is refused") {
  const TempDir dir;
  fs::create_symlink("loop", dir / "loop");
  CHECK(save_error("") == std::errc::no_such_file_or_directory);
  CHECK(save_error(dir.path()) == std::errc::is_a_directory);
  CHECK(save_error(dir / "missing/") == std::errc::no_such_file_or_directory);
  CHECK(save_error(dir / "loop") == std::errc::too_many_symbolic_link_levels);
  CHECK(save_error(dir / std::string(300, 'a')) == std::errc::filename_too_long);
  CHECK(save_error(dir / std::string("a\0b", 3)) == std::errc::invalid_argument);
  CHECK_THROWS_WITH(save(dir / "missing/a", ""),
                    EndsWith("missing/a: cannot create: No such file or directory; does its "
                             "folder exist?"));
  CHECK(dir.names() == Names{"loop"});
}

TEST_CASE("The longest names, and names that are not ASCII, work") {
  const TempDir dir;
  const auto name = GENERATE(as<std::string>{}, std::string(255, 'a'), "modèle 模型.sk");
  save(dir / name, "new", true);
  CHECK(read_whole(dir / name) == "new");
  CHECK(dir.names() == Names{name});
}

TEST_CASE("A relative name is resolved once, when the file is opened") {
  const TempDir dir;
  const fs::path before = fs::current_path();
  fs::current_path(dir.path());
  AtomicFile file("a");
  fs::current_path(before);
  file.commit(true);
  CHECK(dir.names() == Names{"a"});
}

TEST_CASE("Symbolic links are written through, dangling or not") {
  const TempDir dir;
  fs::create_directory(dir / "store");
  fs::create_symlink("blob", dir / "store/second");
  fs::create_symlink("store/second", dir / "first");
  if (GENERATE(false, true)) write_whole(dir / "store/blob", "old");
  save(dir / "first", "new");
  CHECK(fs::is_symlink(dir / "first"));
  CHECK(fs::is_symlink(dir / "store/second"));
  CHECK(read_whole(dir / "store/blob") == "new");
}

TEST_CASE("Of two writers on one path, the last to commit wins whole") {
  const TempDir dir;
  AtomicFile first(dir / "a");
  AtomicFile second(dir / "a");
  first.write(bytes_of("first"));
  second.write(bytes_of("the second"));
  second.commit(false);
  CHECK(read_whole(dir / "a") == "the second");
  first.commit(false);
  CHECK(read_whole(dir / "a") == "first");
  CHECK(dir.names() == Names{"a"});
}

#ifdef __linux__
TEST_CASE("A descriptor's name is written directly, so its holder sees the content") {
  const TempDir dir;
  const Descriptor held(::open((dir / "a").c_str(), O_RDWR | O_CREAT, 0600));
  fs::remove(dir / "a");
  save(concat("/dev/fd/", held.get()), "new");
  CHECK(read_whole(concat("/dev/fd/", held.get())) == "new");
  CHECK(dir.names().empty());
}
#endif

TEST_CASE("A FIFO is written directly, through short and interrupted writes") {
  const TempDir dir;
  const std::string content = numbered_text(400'000);
  REQUIRE(::mkfifo((dir / "pipe").c_str(), 0600) == 0);
  struct sigaction interrupt{};  // Without SA_RESTART.
  struct sigaction before{};
  interrupt.sa_handler = [](int) {};
  ::sigaction(SIGUSR1, &interrupt, &before);

  std::string received;
  std::thread reader([&, writer = ::pthread_self()] {
    const Descriptor pipe(::open((dir / "pipe").c_str(), O_RDONLY));
    std::array<char, 8192> chunk{};
    for (ssize_t count = 0; (count = ::read(pipe.get(), chunk.data(), chunk.size())) > 0;) {
      received.append(chunk.data(), static_cast<std::size_t>(count));
      // The first signal cuts a write short; the second finds the pipe full and nothing written.
      for (int signals = 0; signals < 2; ++signals) {
        ::usleep(200);
        ::pthread_kill(writer, SIGUSR1);
      }
    }
  });
  const std::error_code code = code_of([&] { save(dir / "pipe", content, true); });
  reader.join();
  ::sigaction(SIGUSR1, &before, nullptr);
  CHECK(code == std::error_code());
  CHECK((received == content));
  CHECK(fs::is_fifo(dir / "pipe"));
}

}  // namespace
