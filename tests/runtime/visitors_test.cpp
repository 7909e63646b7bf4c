// visitors_test.cpp: loops over fields and over tensors.
#include "statekit/runtime/visitors.hpp"

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "statekit/value/flatten.hpp"
#include "support/catch.hpp"

namespace sk = statekit;
using sk::Tensor;
using sk::Value;

namespace {

class Gate {
 public:
  [[nodiscard]] Tensor bias() const { return bias_; }
  void set_bias(Tensor bias) { bias_ = std::move(bias); }

 private:
  Tensor bias_ = Tensor::from<float>({1});
};

struct Layer {
  Tensor weight = Tensor::from<float>({1, 2});
  int size = 2;
};

struct Model {
  std::vector<Layer> layers{{}, {}};
  std::map<int, std::variant<int, Tensor>> slots{{3, Tensor::from<float>({3})}, {4, 4}};
  std::pair<Gate, std::optional<Tensor>> gated;
  std::shared_ptr<Layer> first = std::make_shared<Layer>();
  std::shared_ptr<Layer> again = first;
  Value extra = Value::dict({{"ema", Value::list({Tensor::from<float>({5})})}});
  Tensor undefined;
};

struct Node {
  Node() = default;
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  virtual ~Node() = default;
};

struct Leaf : Node {
  Tensor weight = Tensor::from<float>({1});
};

/// Its getters give what nobody else holds.
struct Remote {
  float number = 1;
};

struct Boxed {
  float number = 1;
};

}  // namespace

template <>
struct sk::describe<Node> {
  using subtypes = sk::subtypes<Leaf>;
};

template <>
struct sk::describe<Leaf> {
  static constexpr auto fields = std::tuple{field("weight", &Leaf::weight)};
};

template <>
struct sk::describe<Remote> {
  static constexpr auto fields =
      std::tuple{skip(&Remote::number),
                 field(
                     "weight",
                     [](const Remote& from) {
                       return std::make_shared<Tensor>(Tensor::from<float>({from.number}));
                     },
                     [](Remote& to, const std::shared_ptr<Tensor>& host) {
                       to.number = host->data<float>()[0];
                     })};
};

template <>
struct sk::adapt<Boxed> {
  static Tensor get_state(Boxed box) { return Tensor::from<float>({box.number}); }
  static Boxed from_state(const Tensor& state) { return {state.data<float>()[0]}; }
};

template <>
struct sk::describe<Gate> {
  static constexpr auto fields = std::tuple{field("bias", &Gate::bias, &Gate::set_bias)};
};

namespace {

using Names = std::vector<std::string>;

template <class T>
Names names_in(const T& object, sk::DType dtype) {
  Names names;
  sk::for_each_tensor(object, [&](std::string_view name, const Tensor& tensor) {
    if (tensor.dtype() == dtype) names.emplace_back(name);
  });
  return names;
}

const auto halve = [](std::string_view /*name*/, Tensor& tensor) {
  tensor = tensor.to(sk::DType::Float16);
};

TEST_CASE("for_each_field gives each field by name, and sets what has a setter") {
  Layer layer;
  Names names;
  sk::for_each_field(layer, [&]<class T>(std::string_view name, T& value) {
    names.emplace_back(name);
    if constexpr (std::is_same_v<T, int>) value = 7;
  });
  CHECK(names == Names{"weight", "size"});
  CHECK(layer.size == 7);
  sk::for_each_field(std::as_const(layer), []<class T>(std::string_view /*name*/, T& /*value*/) {
    STATIC_REQUIRE(std::is_const_v<T>);
  });
  Gate gate;
  sk::for_each_field(gate, halve);
  CHECK(gate.bias().dtype() == sk::DType::Float16);
}

TEST_CASE("for_each_tensor reaches every tensor once, by the name that flatten gives it") {
  Model model;
  const Names all{"layers.0.weight", "layers.1.weight", "slots.3",
                  "gated.0.bias",    "first.weight",    "extra.ema.0"};
  CHECK(names_in(model, sk::DType::Float32) == all);
  for (const std::string& name : all) CHECK(sk::flatten(sk::to_value(model)).contains(name));
  sk::for_each_tensor(model, halve);
  CHECK(names_in(model, sk::DType::Float16) == all);
}

TEST_CASE("for_each_tensor reaches into scopes, parameters and bags") {
  sk::Scope scope;
  sk::Property bag;
  bag.set_tensor("scale", Tensor::from<float>({1}));
  scope.create_var("bag")->set(bag);
  scope.create_var("step")->set(7);
  scope.create_var("w")->set(std::make_shared<sk::ParamValue>("w", Tensor::from<float>({1})));
  const Names all = names_in(scope, sk::DType::Float32);
  REQUIRE(all.size() == 2);
  for (const std::string& name : all) CHECK(sk::flatten(sk::to_value(scope)).contains(name));
  sk::for_each_tensor(scope, halve);
  CHECK(names_in(scope, sk::DType::Float16) == all);
  CHECK(scope.get_var("step")->is_type<int>());
  CHECK(scope.get_var("bag")->get<sk::Property>().get_tensor("scale").dtype() ==
        sk::DType::Float16);
}

TEST_CASE("for_each_tensor reaches the tensors of a subtype through its base") {
  const Leaf leaf;
  CHECK(names_in<Node>(leaf, sk::DType::Float32) == Names{"weight"});
}

TEST_CASE("What is written to the copy from a getter or an adapter is put back") {
  std::tuple<Remote, Remote, Boxed> all;
  sk::for_each_tensor(
      all, [](std::string_view /*name*/, Tensor& tensor) { tensor.data<float>()[0] = 2; });
  CHECK(std::get<0>(all).number == 2);
  CHECK(std::get<1>(all).number == 2);
  CHECK(std::get<2>(all).number == 2);
}

TEST_CASE("A tensor that is held as const is visited, and not replaced in silence") {
  auto layer = std::make_shared<const Layer>();
  CHECK(names_in(layer, sk::DType::Float32) == Names{"weight"});
  CHECK_THROWS_WITH(sk::for_each_tensor(layer, halve),
                    "weight: cannot replace a tensor that is held as const");
}

}  // namespace
