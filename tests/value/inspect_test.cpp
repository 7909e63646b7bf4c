// inspect_test.cpp: counting, selecting and comparing by dotted names.
#include "statekit/value/inspect.hpp"

#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "statekit/value/flatten.hpp"
#include "support/catch.hpp"

namespace {

namespace sk = statekit;
using sk::Tensor;
using sk::Value;
using Lines = std::vector<std::string>;

Value run() {
  return Value::dict(
      {{"model", Value::dict({{"fc.weight", Tensor::from<float>({1, 2, 3, 4}, {2, 2})},
                              {"fc.bias", Tensor::from<double>({0, 1})}})},
       {"betas", Value::tuple({0.9, 0.99})},
       {"empty", Value::list()}});
}

Lines lines_of(const Value& before, const Value& after, const sk::DiffOptions& options = {}) {
  Lines lines;
  for (const sk::Difference& each : sk::diff(before, after, options))
    lines.push_back((!each.after ? "-" : each.before ? "~" : "+") + each.name + " " + each.summary);
  return lines;
}

Value doubled(Value part, int times) {
  while (times-- > 0) part = Value::ref(Value::list({part, part}));
  return part;
}

TEST_CASE("totals counts a part once for each name, without visiting it so often") {
  const sk::Totals all = sk::totals(run());
  CHECK(std::vector{all.leaves, all.tensors, all.elements, all.bytes} ==
        std::vector<std::uint64_t>{5, 2, 6, 32});
  CHECK(sk::totals(doubled(run(), 40)).tensors == std::uint64_t{2} << 40U);
  CHECK(sk::totals(doubled(run(), 80)).bytes == std::numeric_limits<std::uint64_t>::max());
}

TEST_CASE("select follows nested and flat names alike") {
  for (const Value& tree : {run(), sk::flatten(run())}) {
    CHECK(sk::select(tree, "betas.1") == 0.99);
    CHECK(sk::select(tree, "model.fc.bias") == Tensor::from<double>({0, 1}));
    CHECK(sk::select(tree, "model.fc").items()[0].first == "weight");
  }
  CHECK_THROWS_WITH(sk::select(run(), "modle"), "nothing is named 'modle'; did you mean 'model'?");
  CHECK_THROWS_WITH(sk::select(run(), "betas.loss"), EndsWith("the names are ['0', '1']"));
  CHECK_THROWS_WITH(sk::select(sk::flatten(run()), "model.fc.b"), EndsWith("'model.fc.bias'?"));
  CHECK_THROWS_AS(sk::select(7, "step"), sk::NotFoundError);
  const Value rates = Value::dict({{1e-4, 1}, {1e5, 2}, {1e-5, 3}});
  CHECK(Value::list({sk::select(rates, "0.0001"), sk::select(rates, "100000.0"),
                     sk::select(rates, "1e-05")}) == Value::list({1, 2, 3}));
}

TEST_CASE("select misses nothing in a tree that is partly flat") {
  const Value mixed = Value::dict({{"a", Value::dict({{"b", Value::dict({{"x", 1}})}, {"b.y", 2}})},
                                   {"a.b.z", 3},
                                   {"a.c", Value::list({4})},
                                   {"ab", 5}});
  for (const char* name : {"a", "a.b", "a.c"}) {
    CAPTURE(name);
    CHECK(sk::flatten(sk::select(mixed, name)) == sk::select(sk::flatten(mixed), name));
  }
  CHECK(sk::select(mixed, "a.b") == Value::dict({{"x", 1}, {"y", 2}, {"z", 3}}));
  CHECK(sk::select(mixed, "a.c.0") == 4);
  CHECK(sk::select(Value::dict({{"a", Value::dict()}, {"a.c", 2}}), "a").at("c") == 2);
  CHECK(sk::select(Value::dict({{"weight.scale", 2}, {"weight", 1}}), "weight") == 1);
}

TEST_CASE("select joins only dicts, and keeps their keys") {
  const auto beside = [](const Value& part, const char* flat_key, const Value& flat) {
    return sk::select(Value::dict({{"a", part}, {flat_key, flat}}), "a");
  };
  const Value by_number = Value::dict({{0, 1}});
  CHECK(beside(by_number, "a.v", 2) == Value::dict({{0, 1}, {"v", 2}}));
  CHECK(beside(by_number, "a.0", 1) == by_number);
  CHECK_THROWS_WITH(beside(by_number, "a.0", 2),
                    "expected distinct dotted keys, found 'a.0' twice");
  for (const Value& other : {Value::list({1, 2}), Value::record("Point", {{"x", 1}})})
    CHECK(beside(other, "a.note", "hi") == other);
  CHECK(sk::select(Value::dict({{"a", Value::dict({{"b", 1}})}, {"a.b", by_number}}), "a.b") ==
        by_number);
  const Value layer = Value::dict({{"weight", Value::list({1})}});
  CHECK(sk::select(Value::dict({{"a", layer}, {"a.weight.scale", 2}}), "a.weight") ==
        layer.at("weight"));
}

TEST_CASE("select refuses a name that shared dicts split in countless ways") {
  Value tree = Value::dict({{"z", 1}});
  Value below = tree;
  std::string name = "z";
  for (int level = 0; level < 60; ++level) {
    below = std::exchange(tree, Value::dict({{"a", tree}, {"a.a", below}}));
    name.insert(0, "a.");
  }
  CHECK_THROWS_AS(sk::select(tree, name), sk::ConversionError);
}

TEST_CASE("A field that repeats an entry of a dict's subclass is listed once, however long") {
  const auto sizes = [] { return Value::tuple(std::vector<Value>(300, 1)); };
  const Value entries = Value::dict({{"sizes", sizes()}});
  CHECK(lines_of(Value::record("Config", {{"__entries__", entries}, {"sizes", sizes()}}), entries)
            .empty());
}

TEST_CASE("diff lists what was removed, changed and added") {
  CHECK(lines_of(run(), sk::flatten(run())).empty());
  Value after = sk::flatten(run());
  after.erase("betas.0");
  after.set("model.fc.weight", Tensor::from<float>({1, 3, 2.5F, 4}, {2, 2}).transpose(0, 1));
  after.set("model.fc.bias", Tensor::from<float>({0, 1}));
  after.set("step", 1);
  CHECK(lines_of(run(), after) == Lines{"~model.fc.weight 1 of 4 elements differ, by at most 0.5",
                                        "~model.fc.bias ", "-betas.0 ", "+step "});
  CHECK(lines_of(run(), after, {.atol = 0.5}).size() == 3);
  CHECK(lines_of(Value::record("A", {{"x", 1}}), Value::record("B", {{"x", 1}})) ==
        Lines{"~(root) A -> B"});
  CHECK_THROWS_WITH(sk::diff(doubled(1, 60), 1), ContainsSubstring("its names expand"));
}

TEST_CASE("diff tells large integers and NaNs apart") {
  constexpr std::int64_t large = std::int64_t{1} << 62U;
  CHECK(lines_of(Tensor::from({large}), Tensor::from({large + 1})) ==
        Lines{"~(root) 1 of 1 elements differ, by at most 1"});
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  CHECK(lines_of(Tensor::from({nan, nan, 1.0}), Tensor::from({nan, 0.0, 3.0}), {.rtol = 0.1}) ==
        Lines{"~(root) 2 of 3 elements differ, 1 with a NaN, the rest by at most 2"});
}

}  // namespace
