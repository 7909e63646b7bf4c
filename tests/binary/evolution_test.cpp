// evolution_test.cpp: a message is read by a newer or an older struct than the one that wrote it.
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "binary/samples.hpp"
#include "support/catch.hpp"

namespace binary_test {
namespace {

namespace before {
struct Row {
  int n = 0;
  std::vector<std::string> a;
  int b = 0;
};
}  // namespace before

namespace after {
struct Row {
  int b = 0;
  int added = 7;
  long count = 0;
};
}  // namespace after

struct Holder {
  std::shared_ptr<Layer> layer;
  std::shared_ptr<std::vector<int>> steps;
};

struct Run {
  Holder holder;
  std::shared_ptr<std::vector<int>> steps;
};

Value row(std::vector<Value::Item> fields, int version = 0) {
  return Value::record("Row", std::move(fields), version);
}

}  // namespace
}  // namespace binary_test

template <>
struct statekit::describe<binary_test::after::Row> {
  static constexpr auto fields =
      std::tuple{field("count", &binary_test::after::Row::count).was("n")};
};

template <>
struct statekit::describe<binary_test::Holder> {
  static constexpr int version = 2;
  static constexpr std::string_view was = "Box";
  static void upgrade(Value& stored, int /*from*/) {
    stored.set("steps", stored.at("history"));
    stored.erase("history");
  }
};

namespace binary_test {
namespace {

using NewRows = std::vector<after::Row>;

TEST_CASE("Fields are removed, added, moved and renamed, and each row keeps its own values") {
  const std::vector<before::Row> rows{{1, {"x", "y"}, 2}, {3, {}, 4}};
  const auto newer = sk::decode<NewRows>(sk::encode(rows));
  REQUIRE(newer.size() == 2);
  CHECK(std::tuple(newer[0].count, newer[0].b, newer[0].added) == std::tuple(1, 2, 7));
  CHECK(std::tuple(newer[1].count, newer[1].b, newer[1].added) == std::tuple(3, 4, 7));

  const auto older = sk::decode<std::vector<before::Row>>(sk::encode(newer));
  REQUIRE(older.size() == 2);
  CHECK(std::tuple(older[1].n, older[1].a.size(), older[1].b) == std::tuple(0, 0U, 4));

  CHECK_THROWS_WITH(
      sk::decode<NewRows>(sk::encode(rows), {.strict = true}),
      ContainsSubstring("missing fields: [0].added, [1].added; unknown fields: [0].a"));
}

TEST_CASE("Rows of one message may each have another layout") {
  Value rows = Value::list({row({{"b", 0}, {"added", 7}, {"count", 0}}), Value::dict({{"b", 1}})});
  for (int at = 2; at < 80; ++at) rows.push_back(row({{std::to_string(at % 40), "x"}, {"b", at}}));
  int expected = 0;
  for (const after::Row& read : sk::decode<NewRows>(encoded(rows))) CHECK(read.b == expected++);
  CHECK(expected == 80);
}

TEST_CASE("Data that cannot be a row is refused as both kinds of error") {
  const std::vector<std::pair<Value, std::string>> cases{
      {row({}, 1), "[0]: expected Row of version 0 or older, found version 1"},
      {Value::record("Other"), "[0]: expected Row, found a record of type Other"},
      {row({{"b", 1.5}}), "[0].b: expected int32, found float (offset 27)"},
      {row({{"n", 1}, {"count", 2}}), "one value for the field 'count'"},
      {row({{"w", Value::list({Tensor::from({1.0F})})}}), "unknown fields: [0].w"},
  };
  for (const auto& [value, expected] : cases) {
    const std::string message = encoded(Value::list({value}));
    CHECK_THROWS_WITH(sk::decode<NewRows>(message), ContainsSubstring(expected));
    CHECK_THROWS_AS(sk::decode<NewRows>(message), sk::DecodeError);
    CHECK_THROWS_AS(sk::decode<NewRows>(message), sk::ConversionError);
  }
}

TEST_CASE("Weights do not vanish silently") {
  const Value weights = Value::ref(Value::list({Tensor::from({1.0F})}));
  const std::string message = encoded(Value::list({row({{"w", weights}}), row({{"w", weights}})}));
  CHECK_THROWS_WITH(sk::decode<NewRows>(message), ContainsSubstring("[0].w, [1].w"));
  CHECK(sk::decode<NewRows>(message, {.allow_unknown_tensors = true}).size() == 2);
  CHECK_THROWS_WITH(decoded_model(encoded(Value::record("Model"))),
                    ContainsSubstring("missing fields: layers"));
}

TEST_CASE("Sharing survives skipped fields and upgrades") {
  const Value steps = Value::ref(Value::list({1, 2}));
  const Value other = Value::ref(Value::list({steps, "unused"}));
  const bool old = GENERATE(false, true);
  const Value holder = Value::record(
      old ? "Box" : "Holder",
      {{"gone", other}, {"layer", Value()}, {old ? "history" : "steps", steps}}, old ? 1 : 2);
  const std::vector<Value> orders{
      Value::record("Run", {{"holder", holder}, {"steps", steps}, {"gone", other}}),
      Value::record("Run", {{"steps", steps}, {"holder", holder}}),
      Value::record("Run", {{"gone", other}, {"holder", holder}, {"steps", steps}})};
  for (const Value& stored : orders) {
    const auto run = sk::decode<Run>(encoded(stored));
    REQUIRE(run.steps != nullptr);
    CHECK(*run.steps == std::vector{1, 2});
    CHECK(run.holder.steps == run.steps);
  }
}

}  // namespace
}  // namespace binary_test
