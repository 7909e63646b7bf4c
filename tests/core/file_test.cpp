// file_test.cpp: aligned memory, and files read or mapped.
#include "statekit/core/os/file.hpp"

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <thread>

#include "core/file_support.hpp"
#include "statekit/core/os/memory.hpp"
#include "support/catch.hpp"
#include "support/temp_dir.hpp"

namespace {

namespace fs = std::filesystem;
using namespace statekit::detail;
using namespace statekit::testing;

bool is_aligned(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer) % 64 == 0; }

TEST_CASE("Allocated memory is aligned, writable and zeroed on request") {
  const auto size = GENERATE(as<std::size_t>{}, 0, 1, 1000, 5'000'001);
  const auto block = allocate_aligned(size, true);
  REQUIRE(block != nullptr);
  CHECK(is_aligned(block.get()));
  CHECK(chars_of({block.get(), size}).find_first_not_of('\0') == std::string::npos);
  std::memset(block.get(), 1, size);
}

TEST_CASE("An impossible allocation throws") {
  CHECK_THROWS_AS(allocate_aligned(std::size_t{1} << 62U, false), std::bad_alloc);
}

TEST_CASE("A read-only file gives aligned bytes, and writing to them leaves it alone") {
  const bool map = GENERATE(false, true);
  // Only the last is large enough to be mapped.
  const std::string content =
      numbered_text(GENERATE(as<std::size_t>{}, 0, 1, 4096, 100'001, 300'001));
  const OrdinaryUser user;
  const TempDir dir;
  write_whole(dir / "a", content);
  fs::permissions(dir / "a", fs::perms::owner_read);

  const FileContent file = read_file(dir / "a", map);
  CHECK((chars_of(file.bytes) == content));
  CHECK(is_aligned(file.bytes.data()));
  for (std::byte& byte : file.bytes) byte = std::byte{0};
  CHECK((read_whole(dir / "a") == content));
}

TEST_CASE("A file larger than memory can be mapped") {
  const TempDir dir;
  constexpr std::size_t size = std::size_t{1} << 39U;
  write_whole(dir / "sparse", "start");
  fs::resize_file(dir / "sparse", size);
  const FileContent file = read_file(dir / "sparse", true);
  CHECK(file.bytes.size() == size);
  CHECK(chars_of(file.bytes.first(5)) == "start");
  CHECK(file.bytes.back() == std::byte{0});
}

TEST_CASE("A pipe is read to its end") {
  const TempDir dir;
  const std::string content = numbered_text(300'000);
  REQUIRE(::mkfifo((dir / "pipe").c_str(), 0600) == 0);
  std::thread writer([&] { write_whole(dir / "pipe", content); });
  const FileContent file = read_file(dir / "pipe", true);
  writer.join();
  CHECK((chars_of(file.bytes) == content));
}

TEST_CASE("What cannot be read is an error with the name and the code") {
  const bool map = GENERATE(false, true);
  const TempDir dir;
  write_whole(dir / "a", "content");
  const auto code = [&](const fs::path& path) { return code_of([&] { read_file(path, map); }); };
  CHECK(code(dir / "missing") == std::errc::no_such_file_or_directory);
  CHECK(code(dir.path()) == std::errc::is_a_directory);
  CHECK(code(dir / std::string("a\0b", 3)) == std::errc::invalid_argument);
  CHECK_THROWS_WITH(read_file(dir / "missing", map),
                    (dir / "missing").string() + ": cannot open: No such file or directory");
}

}  // namespace
