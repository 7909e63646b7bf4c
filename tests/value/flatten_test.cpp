// flatten_test.cpp: trees to dotted keys and back.
#include "statekit/value/flatten.hpp"

#include <random>
#include <string>

#include "support/catch.hpp"

namespace sk = statekit;
using sk::Value;

namespace {

Value random_tree(std::mt19937& random, int depth) {
  Value tree = random() % 2 == 0 ? Value::list() : Value::dict();
  for (auto count = random() % 4; count > 0; --count) {
    const Value child = depth > 0 && random() % 3 != 0 ? random_tree(random, depth - 1) : random();
    if (tree.kind() == sk::Kind::List) {
      tree.push_back(child);
    } else {
      tree.set(std::array{"", "a", "01", "é"}[random() % 4], child);
    }
  }
  return tree;
}

}  // namespace

TEST_CASE("flatten joins names, indices and enum members with dots") {
  const Value tree = Value::record(
      "Model", {{"layers", Value::tuple({Value::ref(Value::dict({{"weight", 1}, {-3, 2}}))})},
                {"empty", Value::list()},
                {"by", Value::dict({{Value::enum_member("Split", "Train"), 3}})}});
  CHECK(sk::repr(sk::flatten(tree)) ==
        "{'layers.0.weight': 1, 'layers.0.-3': 2, 'empty': [], 'by.Train': 3}");
}

TEST_CASE("unflatten makes a list only of keys that count from 0") {
  const Value flat = Value::dict({{"a.1", 1}, {"b.0", 2}, {"a.0", 3}, {"b.2", 4}, {"c.00", 5}});
  CHECK(sk::repr(sk::unflatten(flat)) == "{'a': [3, 1], 'b': {'0': 2, '2': 4}, 'c': {'00': 5}}");
  CHECK(sk::unflatten(Value::dict()) == Value::dict());
}

TEST_CASE("keys that would lose a value are refused") {
  CHECK_THROWS_WITH(sk::flatten(Value::dict({{"a.b", 1}, {"a", Value::dict({{"b", 2}})}})),
                    "a.b: expected distinct dotted keys, found 'a.b' twice");
  CHECK_THROWS_WITH(sk::unflatten(Value::dict({{"a.b", 1}, {"a.b.c", 2}})),
                    "a.b: expected a value or keys below it, found both");
  CHECK_THROWS_AS(sk::flatten(Value::dict({{1.5, 1}})), sk::ConversionError);
  CHECK_THROWS_AS(sk::flatten(3), sk::ConversionError);
  CHECK_THROWS_AS(sk::unflatten(Value::dict({{1, 1}})), sk::ConversionError);
  CHECK_THROWS_WITH(sk::unflatten(Value::dict({{std::string(100'000, '.'), 1}})),
                    ContainsSubstring("max_depth"));
}

TEST_CASE("random trees survive flattening") {
  std::mt19937 random(6);
  for (int round = 0; round < 200; ++round) {
    const Value tree = Value::dict({{"root", random_tree(random, 3)}});
    CHECK(sk::unflatten(sk::flatten(tree)) == tree);
  }
}
