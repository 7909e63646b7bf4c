// property_test.cpp: Property and ParamValue.
#include "statekit/runtime/property.hpp"

#include <cstdint>
#include <limits>
#include <map>
#include <random>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "runtime/golden.hpp"
#include "statekit/runtime/param_value.hpp"

namespace sk = statekit;

namespace {

using Floats = std::vector<float>;
using Int64s = std::vector<std::int64_t>;
using Strings = std::vector<std::string>;

constexpr std::int64_t wide = std::int64_t{1} << 40U;

sk::Property every_kind() {
  const sk::Tensor tensor = sk::Tensor::from<float>({1, 2, 3});
  sk::Property bag;
  bag.set_float("lr", 0.1F);
  bag.set_floats("betas", {0.5F, 2});
  bag.set_int64("step", wide);
  bag.set_int64s("ids", {wide, -1});
  bag.set_string("", "\xff");
  bag.set_strings("tags", {"a", "", "caf\xc3\xa9"});
  bag.set_tensor("mean", tensor);
  bag.set_tensors("tied", {tensor, tensor});
  bag.set_float(2);
  bag.set_floats({});
  bag.set_int64(0);
  bag.set_int64s({});
  bag.set_string("");
  bag.set_strings({});
  bag.set_tensor({});
  bag.set_tensors({});
  return bag;
}

sk::Property from_entries(std::vector<sk::Value::Item> entries) {
  return sk::from_value<sk::Property>(
      sk::Value::record("Property", {{"entries", sk::Value::dict(std::move(entries))}}));
}

}  // namespace

TEST_CASE("A Property keeps every kind of entry, named or not") {
  const sk::Property original = every_kind();
  for (const sk::Property& bag : {original, sk::decode<sk::Property>(sk::encode(original)),
                                  sk::from_value<sk::Property>(sk::to_value(original))}) {
    CHECK(bag == original);
    REQUIRE(bag.size() == 16);
    for (std::size_t at = 0; at < bag.size(); ++at) {
      CHECK(bag.kind(at) == static_cast<sk::PropertyKind>(at % 8));
      CHECK(bag.name(at).has_value() == (at < 8));
    }
    CHECK(bag.names() == Strings{"lr", "betas", "step", "ids", "", "tags", "mean", "tied"});
    CHECK(bag.get_float("lr") == 0.1F);
    CHECK(bag.get_float(0) == 0.1F);
    CHECK(bag.get_float(8) == 2);
    CHECK(bag.get_floats("betas") == Floats{0.5F, 2});
    CHECK(bag.get_int64("step") == wide);
    CHECK(bag.get_int64s("ids") == Int64s{wide, -1});
    CHECK(bag.get_string("") == "\xff");
    CHECK(bag.get_strings("tags") == Strings{"a", "", "caf\xc3\xa9"});
    CHECK(bag.get_tensor("mean").shares_storage(bag.get_tensors("tied")[1]));
    CHECK(bag.get_strings(13).empty());
  }
  sk::testing::check_golden("property.sk", original);
}

TEST_CASE("A Property says which key or kind is wrong") {
  const sk::Property bag = every_kind();
  CHECK_THROWS_AS(bag.get_float("missing"), sk::NotFoundError);
  CHECK_THROWS_AS(bag.get_float(16), sk::NotFoundError);
  CHECK_THROWS_WITH(bag.get_float(-1), "expected a position below 16, found -1");
  CHECK_THROWS_AS(bag.get_int64("lr"), sk::ConversionError);
  CHECK_THROWS_WITH(bag.get_floats(11), "[11]: expected list[float32], found list[int64]");
}

TEST_CASE("A Property follows a model through replacements and erasures") {
  std::mt19937 random(1);  // NOLINT(*-msc32-c,*-msc51-cpp)
  sk::Property bag;
  Strings order;
  std::map<std::string, Strings> model;
  for (int round = 0; round < 3000; ++round) {
    const std::string name = "name" + std::to_string(random() % 20);
    if (random() % 8 == 0) {
      REQUIRE(bag.erase(name) == (model.erase(name) == 1));
      std::erase(order, name);
    } else {
      if (!model.contains(name)) order.push_back(name);
      model[name] = Strings(random() % 4, std::string(random() % 50, 'x') + name);
      bag.set_int64s(name, {1, 2, 3});
      bag.set_strings(name, model[name]);
    }
    if (round % 50 != 0) continue;
    REQUIRE(bag.names() == order);
    for (const auto& [key, strings] : model) REQUIRE(bag.get_strings(key) == strings);
  }
}

TEST_CASE("Entries are read by the rules for any type") {
  const auto list = &sk::Value::list;
  const sk::Property bag = from_entries({{"mixed", list({1, 2.5})}, {7, sk::Value::ref("text")}});
  CHECK(bag.get_floats("mixed") == Floats{1, 2.5F});
  CHECK(bag.get_string(1) == "text");
  CHECK(sk::decode<sk::Property>(sk::encode(sk::Value::dict(
            {{"entries", sk::Value::dict({{"mixed", list({1, 2.5})}, {1, "text"}})}}))) == bag);

  const std::vector<std::pair<sk::Value, std::string>> refused{
      {true, "entries.x: expected a float, an int, a str, a tensor or a list"},
      {1e300, "entries.x: expected float32, found 1e+300, which overflows"},
      {std::numeric_limits<std::uint64_t>::max(), "entries.x: expected int64"},
      {list({"a", 1}), "entries.x[1]: expected str, found int"},
      {list({list({})}), "entries.x[0]: expected a float, an int, a str or a tensor, found list"},
      {list({wide + 1, 0.5}), "entries.x[0]: expected float32"}};
  for (const auto& row : refused) {
    CHECK_THROWS_WITH(from_entries({{"x", row.first}}), StartsWith(row.second));
  }
  CHECK_THROWS_WITH(from_entries({{"x", 1}, {sk::Value::bytes("x"), 2}}),
                    ContainsSubstring("distinct names"));
}

TEST_CASE("values() gives variables that hold copies, under their whole names") {
  sk::Property bag;
  bag.set_int64s("Net.ids", {wide});
  bag.set_float(1);
  const auto values = bag.values();
  REQUIRE(values.size() == 1);
  values.at("Net.ids")->get_mutable<Int64s>().push_back(2);
  CHECK(values.at("Net.ids")->get<Int64s>() == Int64s{wide, 2});
  CHECK(bag.get_int64s("Net.ids") == Int64s{wide});
}

TEST_CASE("Ids follow copies and moves, and are not state") {
  sk::Property first = every_kind();
  const std::uint64_t id = first.id();
  CHECK(first.original_id() == id);
  const sk::Property copy = first;
  CHECK(copy.id() > id);
  CHECK(copy.original_id() == id);

  sk::Property assigned;
  const std::uint64_t own_id = assigned.id();
  assigned = copy;
  CHECK(assigned.id() == own_id);
  CHECK(assigned.original_id() == id);
  assigned.set_original_id(5);
  CHECK(assigned.original_id() == 5);
  CHECK(sk::encode(assigned) == sk::encode(first));

  const sk::Property moved = std::move(first);
  CHECK(moved.id() == id);
  CHECK(moved == copy);
}

TEST_CASE("Properties compare in order and by bits, and print") {
  sk::Property left;
  left.set_float("nan", std::numeric_limits<float>::quiet_NaN());
  left.set_int64s({1});
  CHECK(sk::equal(left, sk::Property(left)));
  sk::Property right;
  right.set_int64s({1});
  right.set_float("nan", std::numeric_limits<float>::quiet_NaN());
  CHECK(left != right);
  CHECK((std::ostringstream() << left).str() == "Property(entries={'nan': nan, 1: [1]})");
}

TEST_CASE("A clone has its own tensor, and both sides remember") {
  sk::ParamValue source;
  CHECK(sk::repr(source) ==
        "ParamValue(name='Parameter', requires_grad=True, layerwise_parallel=False, value=None, "
        "cloned_index=0, be_cloned_index=[])");
  source.set_name("w");
  source.set_requires_grad(false);
  source.set_layerwise_parallel(true);
  source.set_value(sk::Tensor::from<float>({1, 2}));
  const auto first = source.clone();
  const auto second = source.clone();
  const auto third = first->clone();

  CHECK((source.be_cloned() && !source.cloned()));
  CHECK(source.be_cloned_index() == Int64s{first->cloned_index(), second->cloned_index()});
  CHECK((first->cloned() && first->be_cloned_index() == Int64s{third->cloned_index()}));
  CHECK((second->cloned() && !second->be_cloned()));
  CHECK((third->name() == "w" && !third->requires_grad() && third->layerwise_parallel()));
  CHECK(first->value() == source.value());
  CHECK(
      !first->value().value_or(sk::Tensor()).shares_storage(source.value().value_or(sk::Tensor())));
  CHECK(*first != *second);
  CHECK(sk::decode<sk::ParamValue>(sk::encode(*first)) == *first);
}

TEST_CASE("A ParamValue is stored as it always was") {
  sk::Value state = sk::to_value(sk::ParamValue("w", sk::Tensor::from<float>({1, 2})));
  state.set("cloned_index", wide);
  state.set("be_cloned_index", sk::Value::list({wide + 1, wide + 2}));
  sk::testing::check_golden("param_value.sk", sk::from_value<sk::ParamValue>(state));
}
