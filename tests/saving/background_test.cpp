// background_test.cpp: a background save writes what `save` would have, at the time of its call.
#include <chrono>
#include <cstring>
#include <filesystem>
#include <future>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "saving/gate.hpp"
#include "statekit/formats.hpp"

namespace {

namespace fs = std::filesystem;
using namespace statekit;
using namespace statekit::testing;
using namespace std::chrono_literals;

Tensor random_grid(std::mt19937& random, std::int64_t side) {
  std::vector<float> values(static_cast<std::size_t>(side * side));
  for (float& value : values) value = static_cast<float>(random() % 1000);
  return Tensor::from(std::move(values), {side, side});
}

Tensor random_view(std::mt19937& random, const Tensor& grid) {
  const std::int64_t side = grid.shape()[0];
  const auto at = static_cast<std::int64_t>(random() % static_cast<unsigned>(side));
  switch (random() % 9) {
    case 0:
      return grid.slice(0, at, at + 1);
    case 1:
      return grid.slice(1, at, side);
    case 2:
      return grid.transpose(0, 1);
    case 3:
      return grid.view({3, side}, {0, 1}, at * side);
    case 4:
      return grid.view({side}, {-1}, at * side + side - 1);
    case 5:
      return grid.view({side - 1, 2}, {1, 1}, at * side);
    case 6:
      return grid.slice(0, at, at);
    case 7:
      return detail::with_torch_strides(grid.transpose(0, 1), {1, side});
    default:
      return grid;
  }
}

void require_same_files(const TempDir& left, const TempDir& right) {
  REQUIRE(left.names() == right.names());
  for (const std::string& name : left.names()) {
    CAPTURE(name);
    REQUIRE((read_whole(left / name) == read_whole(right / name)));
  }
}

TEST_CASE("Each format gets the bytes and the losses of a save, whatever the views and ties") {
  const std::string name = GENERATE(from_range(file_names()));
  std::mt19937 random(18);
  for (int round = 0; round < 40; ++round) {
    CAPTURE(name, round);
    std::vector grids{random_grid(random, 5), random_grid(random, 9), random_grid(random, 140)};
    Value state = name == "m.npz" ? Value::dict() : Value::dict({{"step", round}});
    for (int index = 0; index <= round % 7; ++index)
      state.set("t" + std::to_string(index), random_view(random, grids[random() % 3]));

    const TempDir now;
    const TempDir later;
    std::string losses;
    formats::WriteOptions options = options_for(name);
    options.on_loss = [&](const auto& found) { losses = detail::describe_losses(found); };
    save_any(now / name, state, options);
    const std::string expected = std::exchange(losses, "");
    Gate gate;
    options.progress = gate.progress();
    std::future<void> saved = formats::save_async(later / name, state, options);
    CHECK(losses == expected);
    for (Tensor& grid : grids) std::memset(grid.data_ptr(), 0xFF, grid.nbytes());
    gate.open();
    saved.get();
    require_same_files(now, later);
  }
}

TEST_CASE("Tensors that are copied in pieces, and summed in blocks, arrive whole") {
  const TempDir dir;
  Value state = Value::list();
  for (const std::int64_t length : {35'000'001, 100, 2'097'152, 0, 70'000}) {
    Tensor tensor = Tensor::zeros({length}, DType::UInt8);
    const std::span<std::byte> bytes = tensor.mutable_bytes();
    for (std::size_t at = 0; at < bytes.size(); at += 997) bytes[at] = static_cast<std::byte>(at);
    state.push_back(tensor);
  }
  save_async(dir / "a.sk", state, {.durable = false}).get();
  CHECK((read_whole(dir / "a.sk") == detail::chars_of(encode(state))));
}

struct Run {
  std::vector<float> history{1, 2, 3};
  std::shared_ptr<std::string> name = std::make_shared<std::string>("first");
  std::shared_ptr<std::string> alias = name;
  Variable variable;
};

TEST_CASE("What is no tensor is copied too, with its sharing") {
  const std::string name = GENERATE("m.sk", "m.pkl");
  const TempDir now;
  const TempDir later;
  Gate gate;
  std::future<void> saved;
  {
    Run run;
    run.variable.set(std::vector<int>{4, 5});
    formats::save(now / name, run);
    saved = formats::save_async(later / name, run, SaveOptions{.progress = gate.progress()});
    run.history[0] = 9;
    *run.name = "second";
    run.variable.set(std::vector<int>{6});
  }
  gate.open();
  saved.get();
  require_same_files(now, later);
}

TEST_CASE("What cannot be stored is refused by the call, which keeps no snapshot") {
  const TempDir dir;
  float memory = 0;
  const Value on_gpu = Value::dict({{"w", Tensor::borrow(&memory, {{1}, Device::GPU})}});
  for (int round = 0; round < 3; ++round) {
    CHECK_THROWS_AS(formats::save_async(dir / "m.pkl", Run(), {.strict = true}), EncodeError);
    CHECK_THROWS_WITH(save_async(dir / "m.sk", on_gpu), ContainsSubstring("m.sk: w: expected"));
    CHECK_THROWS_WITH(formats::save_async(dir / "m.pkl", on_gpu), ContainsSubstring("m.pkl: w: "));
  }
  CHECK(dir.names().empty());
}

TEST_CASE("A third save waits for a snapshot, and saves land in the order of their calls") {
  const TempDir dir;
  Gate gate;
  save_async(dir / "m.sk", weights(0, size), {.progress = gate.progress()});
  auto second = save_async(dir / "m.sk", weights(1, size));
  auto third = std::async(std::launch::async, [&] { return save_async(dir / "m.sk", 3); });
  CHECK(third.wait_for(100ms) == std::future_status::timeout);
  CHECK(second.wait_for(0s) == std::future_status::timeout);
  gate.open();
  third.get().get();
  CHECK(second.wait_for(0s) == std::future_status::ready);
  CHECK(load(dir / "m.sk") == 3);
}

TEST_CASE("A plain save comes after the background saves of its file, and waits for no others") {
  const std::string name = GENERATE(from_range(file_names()));
  const TempDir dir;
  fs::create_directory_symlink(dir.path(), dir / "link");
  Gate gate;
  auto earlier = formats::save_async(dir / name, weights(0, size), {.progress = gate.progress()});
  save_version(dir / "other.sk", 2);
  auto later = std::async(std::launch::async, [&] { save_version(dir / "link" / name, 1); });
  CHECK(later.wait_for(60ms) == std::future_status::timeout);
  gate.open();
  earlier.get();
  later.get();
  CHECK(version_in(dir / name) == 1);
}

TEST_CASE("A snapshot has the memory of the one before, and a slice leaves its parent behind") {
  const Tensor parent = Tensor::zeros({1000, 1000}, DType::Float32);
  const auto copy_of = [](const Tensor& tensor) {
    detail::Snapshot snapshot;
    return detail::copy_value(snapshot, tensor).as<Tensor>();
  };
  const void* first = copy_of(parent).data_ptr();
  const Tensor in_the_way = parent.clone();  // It would take memory that had been freed.
  CHECK(copy_of(parent).data_ptr() == first);
  CHECK(detail::storage_of(copy_of(parent.slice(1, 0, 1)))->size == 4000);
}

TEST_CASE("Device tensors are copied into memory that is pinned once, before the call returns") {
  struct Copier final : detail::DeviceCopier {
    detail::PinMemory pinning_for(const Tensor& /*source*/) override {
      return
          [this](const std::shared_ptr<std::byte>& memory, std::size_t) { return ++pins, memory; };
    }
    void start(const Tensor& source, const Tensor& target) override {
      queued.emplace_back(source, target);
    }
    void finish() override {
      for (const auto& [source, target] : std::exchange(queued, {}))
        std::memcpy(target.data_ptr(), source.data_ptr(), source.nbytes());
    }
    int pins = 0;
    std::vector<std::pair<Tensor, Tensor>> queued;
  } copier;
  std::vector<float> memory{1, 2, 3};
  const Tensor weight = Tensor::borrow(memory.data(), {{3}, Device::GPU});
  for (int round = 0; round < 3; ++round) {
    ++memory[0];
    detail::Snapshot snapshot;
    const Value copy =
        detail::copy_value(snapshot, Value::list({weight, weight.slice(0, 1, 3)}), &copier);
    CHECK(copy.at(0).as<Tensor>().to_vector<float>() == memory);
    CHECK(copy.at(1).as<Tensor>().data_ptr() == &copy.at(0).as<Tensor>().data<float>()[1]);
  }
  CHECK(copier.pins == 1);
}

TEST_CASE("A path means what it did at the call") {
  const TempDir dir;
  const fs::path before = fs::current_path();
  Gate gate;
  fs::current_path(dir.path());
  save_async("first.sk", 1, {.progress = gate.progress()});
  auto second = formats::save_async("second.pkl", 2);
  fs::current_path(before);
  gate.open();
  second.get();
  CHECK(dir.names() == Names{"first.sk", "second.pkl"});
}

TEST_CASE("A failure is in the future, leaves the old file, and stops no later save") {
  const TempDir dir;
  save(dir / "m.sk", 1);
  auto missing = save_async(dir / "no" / "m.sk", 2);
  auto nested = save_async(dir / "m.sk", 3,
                           {.progress = [&](auto, auto) { save_async(dir / "inner.sk", 4); }});
  save_async(dir / "next.sk", 5).get();
  CHECK_THROWS_AS(missing.get(), IoError);
  CHECK_THROWS_WITH(nested.get(), ContainsSubstring("from within another"));
  CHECK(load(dir / "m.sk") == 1);
  CHECK(dir.names() == Names{"m.sk", "next.sk"});
}

TEST_CASE("The exit waits for saves and prints failures, also of those that it starts itself") {
  static fs::path folder;
  const TempDir dir;
  folder = dir.path();
  const std::string errors = errors_of_process([&] {
    std::atexit([] { save_async(folder / "last.sk", 3); });
    const auto dawdle = [](auto, auto) { std::this_thread::sleep_for(30ms); };
    save_async(dir / "m.sk", 1, {.progress = dawdle});
    save_async(dir / "missing" / "m.sk", 2);
  });
  CHECK(dir.names() == Names{"last.sk", "m.sk"});
  CHECK_THAT(errors, ContainsSubstring("a background save failed: " + (dir / "missing").string()));
}

TEST_CASE("The exit does not print a failure whose message was read") {
  struct Cancelled : IoError {
    using IoError::IoError;
  };
  const TempDir dir;
  const std::string errors = errors_of_process([&] {
    const auto log = [](std::future<void> saved) {
      try {
        saved.get();
      } catch (const Cancelled&) {
        std::fputs("cancelled\n", stderr);
      } catch (const std::exception& error) {
        std::fprintf(stderr, "logged: %s\n", error.what());
      }
    };
    save_async(dir / "unasked" / "m.sk", 1).wait();
    log(save_async(dir / "missing" / "m.sk", 1));
    log(formats::save_async(dir / "m.npy", Value::dict({{"a", "text"}})));
    log(save_async(dir / "m.sk", 1,
                   {.progress = [](auto, auto) { throw Cancelled({.reason = "enough"}); }}));
  });
  for (const char* name : {"missing", "m.npy"}) {
    CHECK_THAT(errors, ContainsSubstring("logged: " + (dir / name).string()) &&
                           !ContainsSubstring("failed: " + (dir / name).string()));
  }
  CHECK_THAT(errors, ContainsSubstring("failed: " + (dir / "unasked").string()) &&
                         ContainsSubstring("cancelled"));
}

TEST_CASE("Threads may save at once, plainly and in the background") {
  const TempDir dir;
  const auto save_all = [&](const std::string& name) {
    bool is_in_order = true;
    for (int round = 0; round < 30; ++round) {
      save_async(dir / name, -round, {.durable = false});
      if (round % 3 != 0) continue;
      save(dir / name, round, {.durable = false});
      save_async(dir / "shared.sk", 0, {.durable = false}).get();
      is_in_order = is_in_order && load(dir / name) == round;
    }
    save(dir / name, 0, {.durable = false});
    return is_in_order;
  };
  std::vector<std::future<bool>> threads;
  threads.reserve(3);
  for (const char* name : {"a.sk", "b.sk", "c.sk"})
    threads.push_back(std::async(std::launch::async, save_all, name));
  for (std::future<bool>& thread : threads) CHECK(thread.get());
}

TEST_CASE("A forked child has none of its parent's saves, and can make its own") {
  const TempDir dir;
  Gate gate;
  save_async(dir / "m.sk", weights(0, size), {.progress = gate.progress()});
  auto last = save_async(dir / "m.sk", weights(1, size));
  await_idle_threads();
  CHECK(wait_for(start_process([&] { save_async(dir / "m.sk", weights(2, size)).get(); })) == 0);
  CHECK(version_in(dir / "m.sk") == 2);
  gate.open();
  last.get();
  CHECK(version_in(dir / "m.sk") == 1);
}

}  // namespace
