// restoring_hooks_test.cpp: restoring objects whose setters and hooks move, change or refuse them.
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <tuple>
#include <utility>
#include <vector>

#include "statekit/binary/restoring.hpp"
#include "support/catch.hpp"

namespace sk = statekit;
using sk::Tensor;
using sk::Value;

namespace {

Tensor one(float number) { return Tensor::from<float>({number}); }
float first_of(const Tensor& tensor) { return tensor.data<float>()[0]; }

struct Cell {
  std::int32_t count = 0;
  std::int32_t scratch = 0;
};

struct Grid {
  Grid() = default;
  Tensor weight = one(1);
  std::vector<Cell> cells{{1}};

  [[nodiscard]] std::int64_t width() const { return weight.shape()[0]; }
  void resize(std::int64_t size) {
    weight = Tensor::zeros({size}, sk::DType::Float32);
    cells = std::vector<Cell>(static_cast<std::size_t>(size));
  }
};

struct Mirror {
  Tensor host = one(0);
  float device = 0;
};

struct Uploaded {
  Tensor host = one(0);
  float device = 0;
};

struct Doubled {
  Tensor weight = one(0);
};

struct Watcher {
  std::shared_ptr<Tensor> weight;
  std::vector<Cell> cells{{1}};
  std::unique_ptr<Cell> spare{};
};

struct Config {
  int width = 1;
};

struct Upgraded {
  Tensor weight = one(0);
};

#pragma pack(push, 1)
struct Packed {
  char tag = 0;
  Cell cell;
};
#pragma pack(pop)

}  // namespace

template <>
struct sk::describe<Cell> {
  static constexpr auto fields = std::tuple{skip(&Cell::scratch)};
};

template <>
struct sk::describe<Grid> {
  static constexpr auto fields =
      std::tuple{field("width", &Grid::width, &Grid::resize), field("weight", &Grid::weight),
                 field("cells", &Grid::cells)};
  static void validate(const Grid& grid) {
    if (first_of(grid.weight) < 0) throw std::invalid_argument("negative");
  }
};

template <>
struct sk::describe<Mirror> {
  static constexpr auto fields =
      std::tuple{skip(&Mirror::host), skip(&Mirror::device),
                 field(
                     "weight", [](const Mirror& mirror) { return mirror.host; },
                     [](Mirror& mirror, const Tensor& host) { mirror = {host, first_of(host)}; })};
};

template <>
struct sk::adapt<Uploaded> {
  static Tensor get_state(const Uploaded& uploaded) { return uploaded.host; }
  static Uploaded from_state(const Tensor& host) { return {host, first_of(host)}; }
};

template <>
struct sk::describe<Doubled> {
  static void after_load(Doubled& layer) {
    if (first_of(layer.weight) < 0) throw std::invalid_argument("negative");
    layer.weight.data<float>()[0] *= 2;
  }
};

template <>
struct sk::describe<Watcher> {
  static void after_load(Watcher& watcher) { watcher.cells = std::vector<Cell>(64); }
  static void validate(const Watcher& watcher) {
    if (first_of(*watcher.weight) < 0) throw std::invalid_argument("negative");
  }
};

template <>
struct sk::describe<Config> {
  static void validate(const Config& config) {
    if (config.width < 0) throw std::invalid_argument("negative");
  }
};

template <>
struct sk::describe<Upgraded> {
  static constexpr int version = 1;
  static void upgrade(Value& stored, int /*from*/) {
    stored.at("weight").as<Tensor>().data<float>()[0] += 1;
  }
};

namespace {

TEST_CASE("The fields after a setter are found where the setter has put them") {
  Grid saved;
  saved.resize(2);
  saved.weight.data<float>()[0] = 3;
  saved.cells[1].count = 4;
  Grid grid;
  sk::decode_into(sk::encode(saved), grid);
  CHECK(sk::equal(grid, saved));

  const Grid before;
  grid = Grid();
  saved.weight.data<float>()[0] = -1;
  CHECK_THROWS_WITH(sk::decode_into(sk::encode(saved), grid), StartsWith("negative"));
  CHECK(sk::equal(grid, before));
}

TEST_CASE("A refusal is undone in a tensor that is not contiguous") {
  const Tensor memory = Tensor::from<float>({1, 2, 3});
  std::pair object{memory.view({2}, {2}, 0), Grid()};
  std::pair refused{Tensor::from<float>({4, 5}), Grid()};
  refused.second.weight = one(-1);
  CHECK_THROWS_WITH(sk::decode_into(sk::encode(refused), object), StartsWith("[1]: negative"));
  CHECK(memory == Tensor::from<float>({1, 2, 3}));
}

TEST_CASE("A setter and from_state run although the tensor could be filled") {
  std::pair<Mirror, Uploaded> both;
  sk::decode_into(sk::encode(std::pair{Mirror{one(2)}, Uploaded{one(3)}}), both);
  CHECK((both.first.device == 2 && both.second.device == 3));
}

TEST_CASE("Hooks that change a stored tensor do so once") {
  std::vector<Doubled> layers;
  const sk::Bytes bytes = sk::encode(std::vector<Doubled>{{one(1)}});
  for (int replaced_then_kept = 0; replaced_then_kept < 2; ++replaced_then_kept) {
    sk::decode_into(bytes, layers);
    CHECK(layers.at(0).weight == one(2));
  }
  Upgraded upgraded;
  sk::decode_into(sk::encode(Value::record("Upgraded", {{"weight", one(1)}})), upgraded);
  CHECK(upgraded.weight == one(2));
}

TEST_CASE("A refusal is undone after a hook has moved the parts, and shared objects are judged") {
  const auto state = [](float number, std::unique_ptr<Cell> spare) {
    auto weight = std::make_shared<Tensor>(one(number));
    return std::pair{weight, Watcher{weight, {{1}}, std::move(spare)}};
  };
  auto object = state(1, std::make_unique<Cell>(Cell{1, 5}));
  const Cell* spare = object.second.spare.get();
  CHECK_THROWS_WITH(sk::decode_into(sk::encode(state(-1, nullptr)), object),
                    StartsWith("[1]: negative"));
  CHECK(sk::equal(object, state(1, std::make_unique<Cell>(Cell{1}))));
  CHECK((object.second.spare.get() == spare && object.first == object.second.weight));
}

TEST_CASE("Plain data is judged before anything changes, and what is not undone is said") {
  std::pair<Doubled, Config> object;
  CHECK_THROWS_WITH(sk::decode_into(sk::encode(std::pair{Doubled{one(1)}, Config{-1}}), object),
                    StartsWith("[1]: negative") && !ContainsSubstring("partly"));
  CHECK(object.first.weight == one(0));
  CHECK_THROWS_WITH(sk::decode_into(sk::encode(std::pair{Doubled{one(-1)}, Config{1}}), object),
                    ContainsSubstring("the object is left partly restored"));
}

TEST_CASE("A misaligned record keeps its skipped members") {
  Packed packed{.cell = {1, 5}};
  sk::decode_into(sk::encode(Packed{.cell = {2, 0}}), packed);
  CHECK((+packed.cell.count == 2 && +packed.cell.scratch == 5));
}

}  // namespace
