// leftovers_test.cpp: what killed writers leave is removed, and nothing else is.
#include <fcntl.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <random>
#include <string>
#include <utility>

#include "saving/writers.hpp"
#include "statekit/core/os/atomic_file.hpp"
#include "statekit/formats/libraries.hpp"
#include "support/temp_dir.hpp"

namespace {

namespace fs = std::filesystem;
using namespace statekit;
using namespace statekit::testing;

void kill_a_writer(const fs::path& path) {
  REQUIRE(wait_for(start_process([&] {
            detail::AtomicFile file(path);
            file.write(detail::bytes_of(std::string(100'000, 'x')));
            static_cast<void>(::raise(SIGKILL));
          })) == -SIGKILL);
}

TEST_CASE("A killed writer leaves nothing where files need no name") {
  const TempDir dir;
  if (!detail::Descriptor(::open(dir.path().c_str(), O_TMPFILE | O_WRONLY, 0600)).is_open()) {
    WARN("the temporary folder has no files without names");
    return;
  }
  kill_a_writer(dir / "m.sk");
  CHECK(dir.names().empty());
}

TEST_CASE("A save first removes dead writers' files, of any target, and no live writer's") {
  const TemporaryNames temporary_names(true);
  const TempDir dir;
  detail::AtomicFile live(dir / "live");
  live.write(detail::bytes_of("whole"));
  live.finish(false);
  {
    const detail::AtomicFile leaves_a_gap(dir / "gap");
    for (const char* name : {"step-1.sk", "step-2.sk"}) kill_a_writer(dir / name);
  }
  CHECK(dir.names().size() == 2);
  detail::AtomicFile next(dir / "next");
  CHECK(dir.names().size() == 2);
  next.commit(false);
  live.commit(false);
  CHECK(dir.names() == Names{"live", "next"});
  CHECK(read_whole(dir / "live") == "whole");
}

TEST_CASE("A writer whose temporary file was removed does not take another's for it") {
  const TemporaryNames temporary_names(true);
  const TempDir dir;
  detail::AtomicFile first(dir / "first");
  fs::remove(dir / dir.names().at(0));
  detail::AtomicFile second(dir / "second");
  CHECK_THROWS_AS(first.commit(false), IoError);
  second.commit(false);
  CHECK(dir.names() == Names{"second"});
}

TEST_CASE("A large save removes the files of earlier versions and other machines after a day") {
  const TempDir dir;
  const Names others{".statekit-1-2.tmp.mine", ".statekit-mine.tmp"};
  const auto make = [&](const std::string& name, int hours) {
    write_whole(dir / name, "x");
    fs::last_write_time(dir / name, fs::last_write_time(dir / name) - std::chrono::hours(hours));
  };
  for (const std::string& name : others) make(name, 25);
  make(".statekit-77-1700000000123.tmp", 25);
  make(".statekit-78-1700000000123.tmp", 23);
  make(".statekit-79-0.tmp", 25);
  const detail::ClaimedFile locked =
      detail::ClaimedFile::take_over(AT_FDCWD, dir / ".statekit-79-0.tmp");
  save_any(dir / "m.sk", weights(0, 2'000'000), {.durable = false});
  CHECK(dir.names() == Names{others[0], ".statekit-78-1700000000123.tmp", ".statekit-79-0.tmp",
                             others[1], "m.sk"});
}

#if STATEKIT_HAS_JSON
const std::string index_name = "m.safetensors.index.json";
const Names usual_names{"m-00001-of-00003.safetensors", "m-00002-of-00003.safetensors",
                        "m-00003-of-00003.safetensors", index_name};

TEST_CASE("After any sharded saves that were killed, a good one leaves only its own shards") {
  std::mt19937 random(3);
  for (int round = 0; round < 60; ++round) {
    CAPTURE(round);
    const TemporaryNames temporary_names(round % 2 == 0);
    const TempDir dir;
    if (round % 3 == 1) save_version(dir / index_name, 0);
    if (round % 3 == 2) save_any(dir / index_name, weights(0, size), {.durable = false});
    for (int kills = 0; kills < 3; ++kills) {
      save_until_killed(dir / index_name, 1, static_cast<int>(random() % 48));
      if (fs::exists(dir / index_name)) REQUIRE(version_in(dir / index_name) >= 0);
    }
    save_version(dir / index_name, 2);
    REQUIRE(dir.names() == usual_names);
    REQUIRE(version_in(dir / index_name) == 2);
  }
}

TEST_CASE("Clearing up after a sharded save spares what has become somebody else's") {
  const bool is_renamed = GENERATE(false, true);
  for (int survived = 0, status = -SIGKILL; status != 0; ++survived) {
    CAPTURE(is_renamed, survived);
    const TempDir dir;
    save_version(dir / index_name, 0);
    status = save_until_killed(dir / index_name, 1, survived);
    const int version = version_in(dir / index_name);
    if (is_renamed) {
      fs::rename(dir / index_name, dir / "best.index.json");
    } else {
      fs::remove(dir / index_name);
      fs::remove(dir / usual_names[0]);
      write_whole(dir / usual_names[0], "mine");
    }
    save_version(dir / index_name, 2);
    REQUIRE(version_in(dir / index_name) == 2);
    if (is_renamed) {
      REQUIRE(version_in(dir / "best.index.json") == version);
      REQUIRE(dir.names().size() == 8);
    } else {
      REQUIRE(read_whole(dir / usual_names[0]) == "mine");
    }
  }
}

TEST_CASE("A sharded save removes another index's leftovers, but not a live writer's shards") {
  const TempDir dir;
  REQUIRE(save_until_killed(dir / "other.index.json", 0, 12) == -SIGKILL);
  REQUIRE(dir.names().size() > 1);
  formats::WriteOptions options = options_for(index_name);
  bool overtaken = false;
  options.progress = [&](std::uint64_t done, std::uint64_t /*total*/) {
    if (done > 2 * size && !std::exchange(overtaken, true)) save_version(dir / index_name, 1);
  };
  save_any(dir / index_name, weights(2, size), options);
  CHECK(overtaken);
  CHECK(version_in(dir / index_name) == 2);
  CHECK(dir.names() == usual_names);
}

TEST_CASE("A journal from elsewhere removes nothing but shards of its folder") {
  const TempDir dir;
  fs::create_directory(dir / "run");
  for (const char* name : {"run/notes", "m-1-of-1.safetensors"}) write_whole(dir / name, "mine");
  std::string journal;
  for (const char* line :
       {"0", index_name.c_str(), "/notes", "/../m-1-of-1.safetensors", "notes"}) {
    journal.append(line) += '\0';
  }
  write_whole(dir / "run/.statekit-0.shards", journal);
  save_version(dir / "run" / index_name, 0);
  CHECK(!fs::exists(dir / "run/.statekit-0.shards"));
  CHECK((fs::exists(dir / "run/notes") && fs::exists(dir / "m-1-of-1.safetensors")));
}
#endif

}  // namespace
