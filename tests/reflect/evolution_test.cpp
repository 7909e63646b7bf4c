// evolution_test.cpp: reading data that an older or a newer program saved.
#include <exception>
#include <map>
#include <stdexcept>
#include <variant>
#include <vector>

#include "support/conversion.hpp"

namespace sk = statekit;
using sk::Value;

namespace {

struct Row {
  int n = 0;
  int b = 7;
};

struct Dense {
  sk::Tensor weight;
  std::optional<sk::Tensor> bias;
  sk::Tensor average;
};

struct Network {
  std::vector<std::variant<Dense, Row>> layers;
  std::map<std::string, std::vector<Dense>> heads;
};

struct Inner {
  int width = 1;
};

struct Outer {
  std::shared_ptr<Inner> first;
  std::shared_ptr<Inner> second;
};

std::string hooks_run;

Value tensor() { return sk::Tensor::from(std::vector{1.0F}); }

}  // namespace

template <>
struct statekit::describe<Row> {
  static constexpr std::array was{"Line", "Entry"};
  static constexpr auto fields = std::tuple{field("n", &Row::n).was("count")};
};
template <>
struct statekit::describe<Dense> {
  static constexpr auto fields = std::tuple{field("average", &Dense::average).may_be_missing()};
  static constexpr std::string_view dropped = "mask";
};
template <>
struct statekit::describe<Inner> {
  static constexpr int version = 2;
  static constexpr auto fields = std::tuple{field("width", &Inner::width).was("size")};
  static void upgrade(Value& stored, int from) {
    hooks_run += "inner from " + std::to_string(from) + ", ";
    stored.set("size", stored.at("size").as<int>() * 2);
  }
  static void validate(const Inner& inner) {
    hooks_run += "validate, ";
    if (inner.width < 0) throw std::domain_error("a width cannot be negative");
  }
};
template <>
struct statekit::describe<Outer> {
  static constexpr int version = 1;
  static void upgrade(auto& stored, int /*from*/) {  // A template is a hook too.
    hooks_run += "outer, ";
    stored.set("first", stored.at("only"));
    stored.set("second", stored.at("only"));
    stored.erase("only");
  }
};

TEST_CASE("fields match by name: one that is missing keeps its default, one unknown is skipped") {
  const auto read = [](const Value& stored) { return sk::repr(stored.as<Row>()); };
  CHECK(read(Value::record("Row", {{"n", 1}, {"a", 2}, {"b", 3}})) == "Row(n=1, b=3)");
  CHECK(read(Value::record("Row", {{"n", 1}})) == "Row(n=1, b=7)");
  CHECK(read(Value::dict({{"b", 3}, {"n", 1}})) == "Row(n=1, b=3)");
  CHECK(read(Value::record("Entry", {{"count", 1}})) == "Row(n=1, b=7)");
  const Value rows = Value::list(
      {Value::record("Row", {{"n", 1}, {"w", 8}}), Value::record("Row", {{"n", 2}, {"w", 9}})});
  CHECK(sk::repr(rows.as<std::vector<Row>>()) == "[Row(n=1, b=7), Row(n=2, b=7)]");
}

TEST_CASE("a record refuses another name, a newer version and a field given twice") {
  CHECK_THAT(misfit<Row>(Value::record("Column")),
             StartsWith("expected Row, found a record of type Column"));
  CHECK_THAT(misfit<Row>(Value::record("Row", {}, 1)),
             StartsWith("expected Row of version 0 or older, found version 1"));
  CHECK_THAT(misfit<Row>(Value::dict({{"n", 1}, {"count", 2}})),
             StartsWith("expected one value for the field 'n', found two"));
  CHECK(misfit<Row>(Value::dict({{1, 2}})) == "expected a field name of Row, found int");
  CHECK(misfit<Row>(Value::list({1, 2})) == "expected Row, found list");
}

TEST_CASE("strict lists every missing and unknown field") {
  const Value stored = Value::dict({{"x", 1}, {"y", 2}});
  CHECK(misfit<Row>(stored, {.strict = true}) == "missing fields: n, b; unknown fields: x, y");
  CHECK(misfit<Row>(sk::to_value(Row{}), {.strict = true}) == "it fits");
}

TEST_CASE("weights never vanish silently") {
  const Value nested = Value::list({Value::dict({{"deep", tensor()}})});
  const Value stored = Value::dict(
      {{"layers", Value::list({Value::record("Dense", {{"kernel", tensor()}, {"note", 1}}),
                               Value::record("Dense", {{"mask", tensor()}, {"old", nested}})})}});
  try {
    sk::from_value<Network>(stored);
    FAIL("it fits");
  } catch (const sk::ConversionError& error) {
    CHECK(error.path() == "layers[0].kernel");
    CHECK_THAT(error.what(),
               StartsWith("missing fields: layers[0].weight, layers[1].weight, heads; unknown "
                          "fields: layers[0].kernel, layers[1].old; they hold tensors"));
  }
  CHECK_THAT(misfit<Network>(stored, {.allow_missing_tensors = true}), StartsWith("unknown"));
  CHECK_THAT(misfit<Network>(stored, {.allow_unknown_tensors = true}), StartsWith("missing"));
  CHECK(misfit<Network>(stored, {.allow_missing_tensors = true, .allow_unknown_tensors = true}) ==
        "it fits");
}

TEST_CASE("upgrades run once, outer record first, before renames") {
  hooks_run.clear();
  const Value inner = Value::ref(Value::record("Inner", {{"size", 4}}, 1));
  const auto outer = sk::from_value<Outer>(Value::record("Outer", {{"only", inner}}));
  CHECK(hooks_run == "outer, inner from 1, validate, ");
  CHECK(outer.first == outer.second);
  CHECK(outer.first->width == 8);
  CHECK(inner.at("size") == 4);

  hooks_run.clear();
  CHECK(through_value(outer).first->width == 8);
  CHECK(hooks_run == "validate, ");
}

TEST_CASE("what a hook throws gains the path, and stays reachable") {
  CHECK_THAT(misfit<Outer>(Value::record("Outer", {{"only", Value::record("Inner")}})),
             StartsWith("first: Inner has no key 'size'"));
  try {
    sk::from_value<Outer>(Value::dict({{"second", Value::dict({{"width", -1}})}}));
    FAIL("it fits");
  } catch (const sk::ConversionError& error) {
    CHECK(std::string(error.what()) == "second: a width cannot be negative");
    CHECK_THROWS_AS(std::rethrow_if_nested(error), std::domain_error);
  }
}
