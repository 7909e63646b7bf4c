// open_test.cpp: checkpoints that are open, and what readers are offered to make them lazy.
#include <atomic>
#include <memory>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "formats/checkpoint_support.hpp"
#include "statekit/formats.hpp"
#include "statekit/formats/common/parse_context.hpp"
#include "statekit/formats/common/siblings.hpp"

namespace {

using namespace statekit;           // NOLINT(*-using-namespace)
using namespace statekit::testing;  // NOLINT(*-using-namespace)
namespace fs = std::filesystem;
namespace files = formats::detail;

struct Layer {
  Tensor weight;
};

struct Stack {
  std::vector<Layer> layers;
};

/// It is large enough to be mapped.
Tensor filled(float number) { return Tensor::from(std::vector<float>(70'001, number)); }

Value stack_weights() {
  return Value::dict({{"layers.0.weight", filled(1)}, {"layers.1.weight", filled(2)}});
}

std::vector<std::string> file_names() {
  std::vector<std::string> names{"m.sk", "m.pkl"};
  if (STATEKIT_HAS_JSON != 0) names.insert(names.end(), {"m.safetensors", "m.index.json"});
  if (STATEKIT_HAS_MINIZIP != 0) names.insert(names.end(), {"m.pt", "m.npz"});
  return names;
}

TEST_CASE("A checkpoint of any format gives its names, its tensors and its parts") {
  for (const std::string& name : file_names()) {
    for (const bool mmap : {true, false}) {
      CAPTURE(name, mmap);
      const TempDir dir;
      formats::save(dir / name, stack_weights(), {.durable = false});
      Value kept;
      {
        const formats::Checkpoint checkpoint = formats::open(dir / name, {.mmap = mmap});
        CHECK(checkpoint.names() == std::vector<std::string>{"layers.0.weight", "layers.1.weight"});
        CHECK(checkpoint.properties("layers.1.weight") == filled(2).properties());
        CHECK(checkpoint.load<Layer>("layers.1").weight == filled(2));
        CHECK(checkpoint.load<Stack>().layers.at(0).weight == filled(1));
        CHECK(checkpoint.format() == formats::load_document(dir / name).format);
        CHECK(checkpoint.metadata() == formats::load_document(dir / name).metadata);
        CHECK_THAT(
            message_of<NotFoundError>([&] { std::ignore = checkpoint.at("layers.2.weight"); }),
            ContainsSubstring("nothing is named 'layers.2.weight'; did you mean"));
        CHECK_THAT(
            message_of<DecodeError>([&] { std::ignore = checkpoint.load<Stack>("layers.0"); }),
            ContainsSubstring(name));
        kept = checkpoint.at("layers.0.weight");
      }
      CHECK(kept.as<Tensor>().data<float>()[70'000] == 1);
    }
  }
}

TEST_CASE("Threads read one checkpoint at once") {
  for (const std::string& name : file_names()) {
    const TempDir dir;
    formats::save(dir / name, stack_weights(), {.durable = false});
    const auto checkpoint = formats::open(dir / name, {.dtype = DType::Float64});
    const Value expected = filled(2).to(DType::Float64);
    std::atomic<int> right{0};
    std::vector<std::thread> threads(4);
    for (std::thread& thread : threads) {
      thread =
          std::thread([&] { right += checkpoint.at(checkpoint.names()[1]) == expected ? 1 : 0; });
    }
    for (std::thread& thread : threads) thread.join();
    CHECK(right == 4);
  }
}

TEST_CASE("A folder loads, also into an object that exists") {
  const TempDir dir;
  formats::save(dir / "weights.sk", stack_weights(), {.durable = false});
  CHECK(formats::load<Stack>(dir.path()).layers.at(1).weight == filled(2));
  Stack stack{{{filled(0)}, {filled(0)}}};
  const Tensor alias = stack.layers[1].weight;
  formats::load_into(dir.path(), stack);
  CHECK(alias == filled(2));
}

TEST_CASE("No tensor that is given out is pending, wherever it stands") {
  const TempDir dir;
  const Value in_odd_places = Value::dict({{"keyed", Value::dict({{grid_of_six(), filled(1)}})},
                                           {"set", Value::set_of({grid_of_six()})},
                                           {"shared", Value::ref(Value::list({filled(3)}))}});
  formats::save(dir / "m.sk", in_odd_places, {.durable = false});
  const Value loaded = formats::open(dir / "m.sk").load();
  CHECK(loaded == in_odd_places);
  for (const Value& tensor :
       {loaded.at("keyed").items()[0].first, loaded.at("keyed").items()[0].second,
        loaded.at("set").elements()[0], loaded.at("shared").at(0)}) {
    CHECK_FALSE(detail::is_pending(tensor.as<Tensor>()));
  }
}

TEST_CASE("A computed tensor is made when it is wanted, and works as any other") {
  const detail::FileContent file = detail::allocate_content(1);
  files::ParseContext context({}, 1);
  const auto calls = std::make_shared<int>(0);
  const auto compute = [calls] { return ++*calls, grid_of_six(); };
  CHECK_FALSE(detail::is_pending(context.computed(file, DType::Float32, {2, 3}, compute)));
  const Tensor tensor = context.computed(detail::as_pending(file), DType::Float32, {2, 3}, compute);
  const Tensor derived = tensor.transpose(0, 1).to(DType::Float16).slice(0, 1, 3).clone();
  CHECK(*calls == 1);
  CHECK(derived == grid_of_six().transpose(0, 1).to(DType::Float16).slice(0, 1, 3));
  CHECK(tensor.to(DType::Int8).to_vector<std::int8_t>().back() == 5);
  Tensor target = Tensor::zeros({2, 3}, DType::Float32);
  target.copy_from(tensor);
  CHECK(target == grid_of_six());
  Tensor written = tensor.clone();
  written.data<float>()[0] = 9;
  CHECK(detail::read_now(written).data<float>()[0] == 9);
  CHECK(tensor == grid_of_six());

  *calls = 0;
  const Tensor corner = tensor.slice(0, 1, 2).slice(1, 2, 3);
  for (int repeat = 0; repeat < 100; ++repeat) CHECK(corner.to_vector<float>()[0] == 5);
  CHECK(*calls < 10);
}

TEST_CASE("A sibling lies in its folder, or in the blobs of a hub's cache") {
  const TempDir dir;
  const fs::path folder = dir / "snapshots/abc";
  fs::create_directories(folder / "sub");
  fs::create_directories(dir / "blobs");
  for (const fs::path& path :
       {folder / "model", folder / "sub/data", dir / "blobs/1", dir / "other"}) {
    write_whole(path, path.filename().string());
  }
  fs::create_symlink("../../blobs/1", folder / "cached");
  fs::create_symlink("../../other", folder / "leaves");
  fs::create_directory_symlink("../..", folder / "up");
  const detail::FileContent file = detail::allocate_content(1);
  const files::Siblings siblings(detail::as_pending(file), folder / "model", {});
  const auto text_of = [&](const std::string& name) {
    return std::string(detail::chars_of(detail::read_now(siblings.open(name)).bytes));
  };
  CHECK(text_of("sub/data") == "data");
  CHECK(text_of("cached") == "1");
  for (const std::string& name :
       std::vector<std::string>{"leaves", "up/other", "../abc/model", dir / "other", ""}) {
    CHECK_THAT(message_of<DecodeError>([&] { text_of(name); }),
               ContainsSubstring("expected a file inside the folder"));
  }
  CHECK_THAT(message_of<DecodeError>([&] { text_of("sub"); }),
             ContainsSubstring("no regular file"));
  CHECK_THAT(message_of<IoError>([&] { text_of("gone"); }),
             ContainsSubstring("model needs this file"));
  CHECK_THAT(
      message_of<DecodeError>([&] { std::ignore = files::Siblings(file, {}, {}).open("a"); }),
      ContainsSubstring("load it by its path"));
}

TEST_CASE("Tensors of two dtypes are compared only if that is asked for") {
  const Value wide = grid_of_six();
  const Value narrow = grid_of_six().to(DType::Float16);
  CHECK(diff(wide, narrow, {.atol = 1}).at(0).summary.empty());
  CHECK(diff(wide, narrow, {.atol = 1, .across_dtypes = true}).empty());
  CHECK(diff(wide, narrow, {.across_dtypes = true}).at(0).summary == "the numbers are the same");
}

}  // namespace
