// restoring_test.cpp: loading into objects that exist, and converting tensors as they are loaded.
#include "statekit/binary/restoring.hpp"

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <memory_resource>
#include <mutex>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "support/catch.hpp"
#include "support/temp_dir.hpp"

namespace sk = statekit;
using sk::Tensor;
using sk::Value;

namespace {

// A hierarchy in the old style: private members, no default constructors, mutexes and parents.
class Module {
 public:
  Module(Module* parent, std::string name) : parent_(parent), name_(std::move(name)) {}
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  virtual ~Module() = default;

  template <class Child, class... Arguments>
  Child& add(Arguments... arguments) {
    children_.push_back(std::make_unique<Child>(this, arguments...));
    return static_cast<Child&>(*children_.back());
  }
  [[nodiscard]] std::string path() const {
    return parent_ != nullptr ? parent_->path() + "/" + name_ : name_;
  }

 private:
  friend sk::describe<Module>;
  Module* parent_;
  std::mutex mutex_;
  std::string name_;
  std::vector<std::unique_ptr<Module>> children_;
};

class Linear final : public Module {
 public:
  Linear(Module* parent, const char* name, float fill)
      : Module(parent, name),
        buffer_{fill, fill},
        weight_(Tensor::borrow(buffer_.data(), {.shape = {2}})) {}
  [[nodiscard]] float kernel() const { return buffer_[0] + buffer_[1]; }
  [[nodiscard]] float cached() const { return cached_; }

 private:
  friend sk::describe<Linear>;
  std::array<float, 2> buffer_;
  Tensor weight_;
  float cached_ = 0;
};

struct Layer {
  Tensor weight;
  int size = 0;
  int scratch = 0;
};

struct Model {
  std::vector<Layer> layers;
  std::map<std::string, Layer> heads;
  std::optional<Layer> extra;
  std::variant<int, Layer> choice;
  std::shared_ptr<Layer> first;
  std::shared_ptr<Layer> second;
};

struct Checked {
  int step = 0;
  Tensor weight;
};

struct Pair {
  Tensor left;
  Tensor right;
};

}  // namespace

template <>
struct sk::describe<Module> {
  static constexpr auto fields =
      std::tuple{field("name", &Module::name_), field("children", &Module::children_),
                 skip(&Module::parent_), skip(&Module::mutex_)};
  using subtypes = sk::subtypes<Linear>;
};

template <>
struct sk::describe<Linear> {
  using bases = sk::bases<Module>;
  static constexpr auto fields =
      std::tuple{field("weight", &Linear::weight_), skip(&Linear::buffer_), skip(&Linear::cached_)};
  static void after_load(Linear& layer) { layer.cached_ = layer.kernel(); }
};

template <>
struct sk::describe<Layer> {
  static constexpr auto fields = std::tuple{skip(&Layer::scratch)};
};

template <>
struct sk::describe<Checked> {
  static void validate(const Checked& state) {
    if (state.weight.data<float>()[0] < 0) throw std::invalid_argument("a negative weight");
  }
};

namespace {

Tensor pair_of(float fill) { return Tensor::from<float>({fill, fill}); }

Model model_of(float fill) {
  const auto layer = [&] {
    return Layer{pair_of(fill), static_cast<int>(fill), static_cast<int>(fill)};
  };
  return {{layer(), layer()},
          {{"a", layer()}},
          layer(),
          layer(),
          std::make_shared<Layer>(layer()),
          std::make_shared<Layer>(layer())};
}

TEST_CASE("A hierarchy with private members, mutexes and parents is restored in place") {
  Module saved(nullptr, "net");
  saved.add<Module>("block").add<Linear>("fc", 2.0F);
  const sk::testing::TempDir dir;
  sk::save(dir / "net.sk", saved);

  Module net(nullptr, "new");
  const Linear& layer = net.add<Module>("").add<Linear>("", 0.0F);
  sk::load_into(dir / "net.sk", net);
  CHECK(sk::equal(net, saved));
  CHECK(layer.path() == "net/block/fc");
  CHECK(layer.kernel() == 4);
  CHECK(layer.cached() == 4);

  Linear alone(nullptr, "", 0.0F);
  sk::decode_into(sk::encode(layer), static_cast<Module&>(alone));
  CHECK(alone.cached() == 4);

  Module other(nullptr, "other");
  other.add<Module>("").add<Module>("");
  CHECK_THROWS_WITH(
      sk::load_into(dir / "net.sk", other),
      ContainsSubstring(
          "net.sk: children[0].children[0]: expected the Module that the object has"));
  CHECK(other.path() == "other");
}

TEST_CASE("Whatever has a place in the data keeps its skipped members and its memory") {
  Model model = model_of(1);
  const std::vector<const Layer*> layers{&model.layers[1], &model.heads.at("a"), &*model.extra,
                                         &std::get<Layer>(model.choice), model.first.get()};
  std::vector<Tensor> views;
  views.reserve(layers.size());
  for (const Layer* layer : layers) views.push_back(layer->weight);
  std::stringstream stream;
  sk::save(stream, model_of(2));
  sk::load_into(stream, model);
  CHECK(sk::equal(model, model_of(2)));
  for (const Layer* layer : layers) CHECK(layer->scratch == 1);
  for (const Tensor& view : views) CHECK(view == pair_of(2));
}

TEST_CASE("What differs in its structure is replaced") {
  Model saved = model_of(2);
  saved.layers.pop_back();
  saved.heads = {{"b", {}}};
  saved.extra.reset();
  saved.choice = 3;
  saved.first->weight = Tensor::from<double>({1, 2});
  saved.second = nullptr;
  Model model = model_of(1);
  const Tensor old = model.first->weight;
  sk::decode_into(sk::encode(saved), model);
  CHECK(sk::equal(model, saved));
  CHECK(old == pair_of(1));
}

TEST_CASE("Objects are shared as the stored ones were") {
  Model tied = model_of(2);
  tied.second = tied.first;
  Model model = model_of(1);
  const Layer* first = model.first.get();
  sk::decode_into(sk::encode(tied), model);
  CHECK((model.first.get() == first && model.second.get() == first));

  Model apart = model_of(3);
  apart.second->size = 4;
  sk::decode_into(sk::encode(apart), model);
  CHECK(model.first.get() == first);
  CHECK(sk::equal(model, apart));
}

TEST_CASE("Damage, a misfit and a refusal leave the object as it was") {
  Model model = model_of(1);
  sk::Bytes damaged = sk::encode(model_of(2));
  damaged[damaged.size() - 1] ^= std::byte{1};
  CHECK_THROWS_AS(sk::decode_into(damaged, model), sk::DecodeError);

  Value late = sk::to_value(model_of(2));
  late.set("second", Value::dict({{"weight", pair_of(2)}, {"size", "two"}}));
  CHECK_THROWS_WITH(sk::decode_into(sk::encode(late), model),
                    StartsWith("second.size: expected int32"));
  late.set("second", Value::dict({{"size", 2}}));
  CHECK_THROWS_WITH(sk::decode_into(sk::encode(late), model),
                    ContainsSubstring("missing fields: second.weight"));
  CHECK(sk::equal(model, model_of(1)));

  std::vector<Checked> all{{1, pair_of(1)}, {1, pair_of(1)}};
  const std::vector<Checked> refused{{2, pair_of(2)}, {2, pair_of(-2)}};
  CHECK_THROWS_WITH(sk::decode_into(sk::encode(refused), all),
                    StartsWith("[1]: a negative weight"));
  for (const Checked& each : all) CHECK(sk::equal(each, Checked{1, pair_of(1)}));
}

TEST_CASE("Tensors that share memory are filled only if the data agrees with itself") {
  const Tensor grid = Tensor::from<float>({0, 0, 0, 0}, {2, 2});
  const auto column = [](float top) { return Tensor::from<float>({top, top + 2}, {2, 1}); };
  Pair columns{grid.slice(1, 0, 1), grid.slice(1, 1, 2)};
  sk::decode_into(sk::encode(Pair{column(1), column(2)}), columns);
  CHECK(grid.to_vector<float>() == std::vector<float>{1, 2, 3, 4});

  const Tensor weight = pair_of(0);
  Pair tied{weight, weight};
  sk::decode_into(sk::encode(Pair{pair_of(1), pair_of(1)}), tied);
  CHECK(weight == pair_of(1));
  CHECK_THROWS_WITH(sk::decode_into(sk::encode(Pair{pair_of(2), pair_of(3)}), tied),
                    StartsWith("left: expected tensors that share memory"));
  CHECK(weight == pair_of(1));
}

TEST_CASE("Ties survive data that does not have them") {
  const Tensor weight = pair_of(0);
  Pair tied{weight, weight};
  const auto doubles = [] { return Tensor::from<double>({1, 2}); };
  sk::decode_into(sk::encode(Pair{doubles(), doubles()}), tied);
  CHECK((tied.left == doubles() && tied.left.shares_storage(tied.right)));

  const auto layer = std::make_shared<Layer>(Layer{pair_of(0), 0, 5});
  std::vector both{layer, layer};
  const auto state = [](int size) { return Value::dict({{"weight", pair_of(1)}, {"size", size}}); };
  sk::decode_into(sk::encode(Value::list({state(1), state(1)})), both);
  CHECK((both[0] == layer && both[1] == layer && layer->size == 1));
  CHECK_THROWS_WITH(sk::decode_into(sk::encode(Value::list({state(2), state(3)})), both),
                    StartsWith("[1]: expected the same state for each pointer"));
  CHECK(layer->size == 1);
}

TEST_CASE("Containers keep their elements, their allocator and their order") {
  std::vector<float> numbers{0, 0};
  const float* first = numbers.data();
  sk::decode_into(sk::encode(std::vector<float>{1, 2}), numbers);
  CHECK((numbers.data() == first && numbers[1] == 2));

  std::map<int, int> counts{{1, 0}};
  const int& count = counts.at(1);
  sk::decode_into(sk::encode(Value::dict({{"1", 7}})), counts);
  CHECK(count == 7);

  std::pmr::monotonic_buffer_resource arena;
  std::pmr::vector<Layer> layers(&arena);
  sk::decode_into(sk::encode(model_of(2).layers), layers);
  CHECK((layers.size() == 2 && layers.get_allocator().resource() == &arena));

  std::map<int, Layer, bool (*)(int, int)> falling([](int a, int b) { return a > b; });
  sk::decode_into(sk::encode(std::map<int, Layer>{{1, {}}, {2, {}}}), falling);
  CHECK(falling.begin()->first == 2);

  std::vector<std::atomic<int>> atomics(1);
  sk::decode_into(sk::encode(std::vector{3, 4}), atomics);
  CHECK(atomics.at(1) == 4);
}

TEST_CASE("An alternative stays if the data has its label, or is a dict of its fields") {
  std::variant<Pair, Layer> record = Layer{pair_of(0), 0, 5};
  sk::decode_into(sk::encode(Value::dict({{"weight", pair_of(1)}})), record);
  CHECK(std::get<Layer>(record).scratch == 5);
  sk::decode_into(sk::encode(Value::dict({{"left", pair_of(1)}, {"right", pair_of(2)}})), record);
  CHECK(std::get<Pair>(record).right == pair_of(2));

  using Lists = std::variant<std::vector<int>, std::vector<Layer>>;
  Lists lists = model_of(1).layers;
  sk::decode_into(sk::encode(Lists(model_of(2).layers)), lists);
  CHECK((std::get<1>(lists)[0].size == 2 && std::get<1>(lists)[0].scratch == 1));
  sk::decode_into(sk::encode(Lists(std::vector{1, 2})), lists);
  CHECK(std::get<0>(lists) == std::vector{1, 2});
}

TEST_CASE("A tensor that cannot be written is replaced, and one on a GPU is refused") {
  const std::array<float, 2> constant{};
  Pair state{Tensor::borrow(constant.data(), {.shape = {2}}), pair_of(0).view({2}, {0}, 0)};
  const Pair saved{pair_of(1), Tensor::from<float>({1, 2})};
  sk::decode_into(sk::encode(saved), state);
  CHECK(sk::equal(state, saved));

  const Tensor square = Tensor::from<float>({1, 2, 3, 4}, {2, 2});
  Tensor overlapping = Tensor::from<float>({0, 0, 0}).view({2, 2}, {1, 1}, 0);
  sk::decode_into(sk::encode(square), overlapping);
  CHECK(overlapping == square);

  std::array<float, 2> memory{};
  state.right = Tensor::borrow(memory.data(), {.shape = {2}, .device = sk::Device::GPU});
  CHECK_THROWS_WITH(sk::decode_into(sk::encode(saved), state),
                    StartsWith("right: expected a tensor on the CPU"));
}

TEST_CASE("The option dtype converts floats, and keeps ties, strides and all else") {
  const Tensor grid = Tensor::from<double>({1, 2, 3, 4}, {2, 2});
  const Value saved = Value::dict(
      {{"left", grid}, {"right", grid}, {"steps", Tensor::from<int>({1})}, {"rate", 0.1}});
  const sk::LoadOptions halves{.dtype = sk::DType::Float16};
  for (const Value& loaded :
       {sk::decode(sk::encode(saved), halves), sk::from_value<Value>(saved, halves)}) {
    CHECK(loaded.at("left") == grid.to(sk::DType::Float16));
    CHECK(loaded.at("left").as<Tensor>().shares_storage(loaded.at("right").as<Tensor>()));
    CHECK(loaded.at("steps") == saved.at("steps"));
    CHECK(loaded.at("rate") == 0.1);
  }
  const auto views =
      sk::from_value<Pair>(sk::to_value(Pair{grid.slice(0, 1, 2), grid.transpose(0, 1)}), halves);
  CHECK(views.left == Tensor::from<double>({3, 4}, {1, 2}).to(sk::DType::Float16));
  CHECK(views.right.strides() == sk::Shape{1, 2});

  Pair state{pair_of(0), pair_of(0)};
  const Tensor left = state.left;
  sk::decode_into(sk::encode(Pair{Tensor::from<double>({1, 1}), pair_of(2)}), state,
                  {.dtype = sk::DType::Float32});
  CHECK(left == pair_of(1));
  CHECK_THROWS_WITH(sk::decode(sk::encode(saved), {.dtype = sk::DType::Int8}),
                    ContainsSubstring("expected a dtype of floats"));
}

}  // namespace
