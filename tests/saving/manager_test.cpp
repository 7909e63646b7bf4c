// manager_test.cpp: a run's folder always has a whole latest step, and only those that it keeps.
#include <chrono>
#include <csignal>
#include <filesystem>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "saving/gate.hpp"
#include "statekit/statekit.hpp"

namespace {

namespace fs = std::filesystem;
using namespace statekit;
using namespace statekit::testing;
using StepList = std::vector<std::int64_t>;

struct Trainer {
  std::int64_t step = 0;
  Tensor weight;
};

Trainer trainer_at(std::int64_t step) {
  Tensor weight = Tensor::zeros({20'000}, DType::Int64);
  weight.data<std::int64_t>().front() = weight.data<std::int64_t>().back() = step;
  return {step, weight};
}

void save_steps(CheckpointManager& manager, const StepList& steps) {
  for (const std::int64_t step : steps) manager.save(step, trainer_at(step));
  manager.wait();
}

void damage(const fs::path& file) {
  std::string content = read_whole(file);
  content[content.size() / 2] ^= 1;
  write_whole(file, content);
}

TEST_CASE("A manager makes its folder, and keeps the newest steps and the multiples") {
  const TempDir dir;
  CheckpointManager manager(dir / "runs" / "a", {.keep = 2, .keep_every = 100});
  CHECK(fs::is_directory(dir / "runs" / "a"));
  CHECK(!manager.latest_step());
  CHECK_THROWS_AS(manager.load(), NotFoundError);
  for (std::int64_t step = 0; step <= 250; step += 25) manager.save(step, trainer_at(step));
  CHECK(manager.steps() == StepList{0, 100, 200, 225, 250});
  CHECK(manager.latest_step() == 250);
  CHECK(equal(manager.load<Trainer>(), trainer_at(250)));
  CHECK(manager.load({}).at("step") == 250);
  CHECK(manager.load<Trainer>(100).step == 100);
  CHECK_THROWS_AS(manager.load(25), NotFoundError);

  Trainer trainer = trainer_at(1);
  const Tensor alias = trainer.weight;
  manager.load_into(trainer);
  CHECK(alias == trainer_at(250).weight);
  manager.load_into(200, trainer);
  CHECK(alias == trainer_at(200).weight);
}

TEST_CASE("A manager keeps all by default, and refuses numbers that make no sense") {
  const TempDir dir;
  CheckpointManager manager(dir.path());
  save_steps(manager, {99'999'999, 100'000'000, 2});
  CHECK(manager.steps() == StepList{2, 99'999'999, 100'000'000});
  CHECK_THROWS_AS(manager.save(-1, 0), ConversionError);
  CHECK_THROWS_AS(CheckpointManager(dir / "a", {.keep = 0}), ConversionError);
  CHECK_THROWS_AS(CheckpointManager(dir / "a", {.keep_every = 0}), ConversionError);
  CHECK_THROWS_AS(CheckpointManager(dir / "step-00000002.sk"), IoError);
  CHECK(dir.names().size() == 3);
}

TEST_CASE("A manager touches no file that is not its own") {
  const TempDir dir;
  const Names foreign{"best.sk",          "step--0000001.sk",     "step-000000001.sk",
                      "step-00000001.pt", "step-00000001.sk.bak", "step-1.sk"};
  for (const std::string& name : foreign) write_whole(dir / name, "theirs");
  fs::create_directory(dir / "step-00000002.sk");
  fs::create_symlink("best.sk", dir / "step-00000003.sk");
  fs::create_symlink("best.sk", dir / "step-00000004.sk");
  CheckpointManager manager(dir.path(), {.keep = 1});
  save_steps(manager, {4, 5});
  CHECK(manager.steps() == StepList{5});
  CHECK(dir.names().size() == foreign.size() + 2);
  for (const std::string& name : foreign) CHECK(read_whole(dir / name) == "theirs");
}

TEST_CASE("A run that goes back rotates its own steps, and leaves the later ones") {
  const TempDir dir;
  CheckpointManager manager(dir.path(), {.keep = 2});
  save_steps(manager, {100, 200, 110, 120, 130});
  CHECK(manager.steps() == StepList{120, 130, 200});
  save_steps(manager, {200, 210});
  CHECK(manager.steps() == StepList{200, 210});
}

TEST_CASE("A damaged step is passed over with a warning, and takes no whole one's place") {
  const TempDir dir;
  CheckpointManager manager(dir.path(), {.keep = 3});
  save_steps(manager, {1, 2, 3});
  damage(dir / "step-00000003.sk");
  fs::resize_file(dir / "step-00000002.sk", 0);
  const std::string errors = errors_of_process([&] { manager.load(); });
  CHECK_THAT(errors, ContainsSubstring("step-00000003.sk") && ContainsSubstring("step-00000002"));
  CHECK_THROWS_AS(manager.load(3), DecodeError);
  CHECK(manager.load<Trainer>().step == 1);
  CHECK(manager.latest_step() == 1);
  save_steps(manager, {3, 4});
  CHECK(manager.steps() == StepList{1, 3, 4});
  save_steps(manager, {5});
  CHECK(dir.names() == Names{"step-00000003.sk", "step-00000004.sk", "step-00000005.sk"});
  for (const std::string& name : dir.names()) damage(dir / name);
  CHECK_THROWS_AS(manager.load(), DecodeError);
}

TEST_CASE("A whole step that does not fit the type or the limits is not passed over") {
  const TempDir dir;
  CheckpointManager manager(dir.path());
  manager.save(1, 7);
  save_steps(manager, {2});
  CHECK_THROWS_AS(manager.load<int>(), ConversionError);
  CHECK_THROWS_AS(manager.load({.limits = {.max_bytes = 10'000}}), DecodeError);
  Value deep;
  for (int depth = 0; depth < 300; ++depth) deep = Value::list({deep});
  manager.save(3, deep, {.limits = {.max_depth = 400}});
  CHECK_THROWS_AS(manager.load(), DecodeError);
  CHECK(manager.latest_step() == 3);
}

TEST_CASE("An old step goes only once the new one is durable, and a failure reaches one call") {
  const TempDir dir;
  CheckpointManager manager(dir.path(), {.keep = 1});
  save_steps(manager, {1});
  std::int64_t step = 1;
  for (int failing = 0; failing < 3; ++failing) {  // The content, the link and the folder.
    int syncs = 0;
    {
      const SystemFaults faults(
          [&](std::string_view call) { return call == "fsync" && syncs++ == failing ? EIO : 0; });
      manager.save(++step, 0, {.durable = false});
      CHECK_THROWS_AS(manager.wait(), IoError);
    }
    CHECK(manager.steps().front() == 1);
  }
  save_steps(manager, {9});
  CHECK(manager.steps() == StepList{9});
}

TEST_CASE("The exit prints the failure that no call has thrown, and no other") {
  const TempDir dir;
  const std::string errors = errors_of_process([&] {
    CheckpointManager manager(dir / "run");
    fs::remove(dir / "run");
    manager.save(1, 0);
    save_async(dir / "later.sk", 0).get();
    try {
      manager.save(2, 0);
    } catch (const IoError&) {
      manager.save(3, 0);
    }
  });
  CHECK_THAT(errors, ContainsSubstring("step-00000003.sk") && !ContainsSubstring("00001.sk") &&
                         !ContainsSubstring("00002.sk"));
}

TEST_CASE("After 200 kills at random moments there is always a whole latest step, and no growth") {
  const TempDir dir;
  const CheckpointManager::Options options{.keep = 2};
  CheckpointManager watcher(dir.path(), options);
  save_steps(watcher, {0, 1});
  await_idle_threads();
  std::mt19937 random(200);
  std::int64_t latest = 1;
  int advances = 0;
  double span = 2000;  // In microseconds. It follows the machine, so that half the writers advance.
  for (int kills = 0; kills < 200; ++kills) {
    CAPTURE(kills);
    const TemporaryNames temporary_names(kills % 2 == 0);
    const pid_t writer = start_process([&] {
      CheckpointManager manager(dir.path(), options);
      for (std::int64_t step = latest + 1;; ++step) manager.save(step, trainer_at(step));
    });
    std::this_thread::sleep_for(std::chrono::duration<double, std::micro>(
        std::uniform_real_distribution(0.0, span)(random)));
    ::kill(writer, SIGKILL);
    REQUIRE(wait_for(writer) == -SIGKILL);

    const StepList steps = watcher.steps();
    REQUIRE(steps.size() >= 2);
    REQUIRE(steps.size() <= 3);
    REQUIRE(dir.names().size() <= steps.size() + 1);
    REQUIRE(steps.back() >= latest);
    for (const std::int64_t step : steps)
      REQUIRE(equal(watcher.load<Trainer>(step), trainer_at(step)));
    const bool has_advanced = std::exchange(latest, steps.back()) < steps.back();
    advances += has_advanced ? 1 : 0;
    span *= has_advanced ? 0.8 : 1.25;
  }
  CHECK(advances > 50);
  save_steps(watcher, {latest + 1});
  CHECK(dir.names().size() == 2);
}

}  // namespace
