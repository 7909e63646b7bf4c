// pointer_test.cpp: optionals, variants, smart pointers, and recursive and polymorphic types.
#include <memory>
#include <optional>
#include <random>
#include <variant>
#include <vector>

#include "support/conversion.hpp"

namespace sk = statekit;
using sk::Value;

namespace {

struct Adam {
  double beta = 0.9;
};
struct Sgd {
  double beta = 0;
};

struct Tree {
  std::variant<std::monostate, int, std::int64_t, std::string> leaf;
  std::vector<std::shared_ptr<Tree>> children;
};

struct Layer {
  virtual ~Layer() = default;
};
struct Dense : Layer {
  int width = 0;
};
struct Tied : Dense {};
struct Dropout : Layer {
  explicit Dropout(double rate) : rate(rate) {}
  double rate;
};
struct DropoutState {
  double rate;
};

std::shared_ptr<Tree> random_tree(std::mt19937& random, std::vector<std::shared_ptr<Tree>>& made,
                                  int depth) {
  if (!made.empty() && random() % 4 == 0) return made[random() % made.size()];
  auto tree = std::make_shared<Tree>();
  const std::array<decltype(Tree::leaf), 5> leaves{{{}, 1, std::int64_t{1}, "a", "\xFF"}};
  tree->leaf = leaves[random() % leaves.size()];
  for (auto count = depth == 0 ? 0 : random() % 4; count > 0; --count) {
    tree->children.push_back(random_tree(random, made, depth - 1));
  }
  return made.emplace_back(tree);
}

/// Each node's number, in the order of first visit: equal for graphs that share alike.
void number_nodes(const Tree* tree, std::vector<const Tree*>& seen, std::vector<long>& numbers) {
  const auto found = std::find(seen.begin(), seen.end(), tree);
  numbers.push_back(found - seen.begin());
  if (found != seen.end()) return;
  seen.push_back(tree);
  for (const auto& child : tree->children) number_nodes(child.get(), seen, numbers);
}

std::vector<long> sharing_of(const std::shared_ptr<Tree>& tree) {
  std::vector<const Tree*> seen;
  std::vector<long> numbers;
  number_nodes(tree.get(), seen, numbers);
  return numbers;
}

}  // namespace

template <>
struct statekit::describe<Layer> {
  using subtypes = sk::subtypes<Dense, Dropout>;
  static void validate(const Layer& layer) {
    const auto* dense = dynamic_cast<const Dense*>(&layer);
    if (dense != nullptr && dense->width < 0) throw sk::ConversionError("too narrow");
  }
};
template <>
struct statekit::describe<Dense> {
  static constexpr std::string_view was = "Linear";
  static constexpr auto fields = std::tuple{field("width", &Dense::width)};
};
template <>
struct statekit::adapt<Dropout> {
  static DropoutState get_state(const Dropout& layer) { return {layer.rate}; }
  static Dropout from_state(DropoutState state) { return Dropout(state.rate); }
};

TEST_CASE("each level of nested optionals survives") {
  using Nested = std::optional<std::optional<int>>;
  CHECK(sk::to_value(Nested{}).is_none());
  CHECK(sk::to_value(Nested{3}) == 3);
  for (const Nested& nested : {Nested{}, Nested{std::in_place}, Nested{3}}) CHECK(survives(nested));
  CHECK(survives(std::optional<Value>(std::in_place)));
  CHECK(survives(std::make_shared<Nested>()));
}

TEST_CASE("a variant is stored by kind or name, not position") {
  using Saved = std::variant<int, double, Adam, Sgd>;
  using Loaded = std::variant<Sgd, Adam, double, int>;
  for (const Saved& saved : {Saved(1), Saved(1.0), Saved(Adam{}), Saved(Sgd{})}) {
    CHECK(sk::to_value(saved).as<Loaded>().index() == 3 - saved.index());
  }
  CHECK(Value(INT64_C(1) << 40U).as<Loaded>().index() == 2);
  CHECK(misfit<Loaded>("a") == "expected union[Sgd, Adam, float64, int32], found str");
  CHECK(misfit<Loaded>(Value::record("Adam", {{"beta", "a"}})) ==
        "beta: expected float64, found str");
}

TEST_CASE("alternatives of one kind stay apart, also inside another variant") {
  using Real = std::variant<float, double>;
  using Whole = std::variant<int, std::int64_t>;
  using Number = std::variant<Real, Whole>;
  for (const Number& number :
       {Number(Real(1.0F)), Number(Real(1.0)), Number(Whole(1)), Number(Whole(std::int64_t{1}))}) {
    CHECK(survives(number));
  }
}

TEST_CASE("one object comes back as one, through any kind of shared_ptr") {
  const auto dense = std::make_shared<Dense>();
  using Trio =
      std::tuple<std::shared_ptr<const Layer>, std::shared_ptr<Dense>, std::shared_ptr<Dense>>;
  const auto [base, same, other] = through_value(Trio(dense, dense, std::make_shared<Dense>()));
  CHECK(base == same);
  CHECK(same != dense);
  CHECK(other != same);
}

TEST_CASE("random graphs keep their content and their sharing") {
  std::mt19937 random(5);
  for (int round = 0; round < 100; ++round) {
    std::vector<std::shared_ptr<Tree>> made;
    const auto tree = random_tree(random, made, 4);
    const auto copy = through_value(tree);
    CHECK(sk::equal(tree, copy));
    CHECK(sharing_of(tree) == sharing_of(copy));
    made[random() % made.size()]->leaf = "changed";
    CHECK(!sk::equal(tree, copy));
  }
}

TEST_CASE("a pointer keeps its dynamic type, and never slices") {
  using Pointer = std::shared_ptr<const Layer>;
  const Pointer dropout = std::make_shared<Dropout>(0.5);
  CHECK(dynamic_cast<const Dropout&>(*through_value(dropout)).rate == 0.5);
  CHECK(sk::repr(Value::record("Linear", {{"width", 3}}).as<Pointer>()) == "Dense(width=3)");
  CHECK(!sk::equal(dropout, Pointer(std::make_shared<Dense>())));
  CHECK(through_value(Pointer()) == nullptr);
  CHECK(misfit<Pointer>(Value::record("Dense", {{"width", -1}})) == "too narrow");
  CHECK_THROWS_WITH(
      sk::to_value(Pointer(std::make_shared<Tied>())),
      ContainsSubstring("(Tied)") && EndsWith("add it to statekit::describe<Layer>::subtypes"));
  CHECK_THAT(misfit<Pointer>(Value::record("Conv")),
             StartsWith("expected a subtype of Layer (Dense, DropoutState), found a record"));
}

TEST_CASE("a cycle is refused, but prints and compares") {
  const auto ring = std::make_shared<Tree>();
  const auto other = std::make_shared<Tree>();
  ring->children = {ring, ring};
  other->children = {other, other};
  CHECK_THROWS_WITH(sk::to_value(ring),
                    StartsWith("children[0]: ") && ContainsSubstring("contains itself"));
  CHECK_THAT(sk::repr(ring), ContainsSubstring("..."));
  CHECK(sk::repr(ring).size() < 5000);
  CHECK(sk::equal(ring, other));
  ring->children.clear();
  other->children.clear();
}

TEST_CASE("depth is limited in both directions") {
  auto tree = std::make_shared<Tree>();
  for (int level = 0; level < 200; ++level) tree = std::make_shared<Tree>(Tree{{}, {tree}});
  CHECK_THROWS_WITH(sk::to_value(tree), ContainsSubstring("raise limits.max_depth"));
  const Value deep = sk::to_value(tree, {.max_depth = 500});
  CHECK_THAT(misfit<std::shared_ptr<Tree>>(deep), ContainsSubstring("raise limits.max_depth"));
  CHECK(misfit<std::shared_ptr<Tree>>(deep, {.limits = {.max_depth = 500}}) == "it fits");
}
