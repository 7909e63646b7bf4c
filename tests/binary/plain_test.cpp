// plain_test.cpp: the shortcuts for plain records agree with the general walks in everything.
#include <array>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "binary/samples.hpp"
#include "support/catch.hpp"

namespace binary_test {
namespace {

/// The two have one name and one layout, but a hook keeps `Walk::General` from the shortcut.
enum class Walk : std::uint8_t { Plain, General };

template <Walk>
struct Part {
  sk::Shape shape;
  Mode mode = Mode::Train;
  std::array<std::int8_t, 2> pair{};
};

template <Walk walk>
struct Item {
  std::string name;
  bool flag = false;
  std::int32_t count = 0;
  float gain = 0;
  double rate = 0;
  Part<walk> part;
  std::vector<float> samples;
};

}  // namespace
}  // namespace binary_test

template <>
struct statekit::describe<binary_test::Part<binary_test::Walk::General>> {
  static void validate(const auto& /*part*/) {}  // A hook may be a template.
};

namespace binary_test {
namespace {

using Items = std::vector<Item<Walk::Plain>>;
using GeneralItems = std::vector<Item<Walk::General>>;

static_assert(sk::detail::WrittenFast<Item<Walk::Plain>>);
static_assert(sk::detail::ReadFast<Item<Walk::Plain>>);
static_assert(!sk::detail::ReadFast<Item<Walk::General>>);

Items random_items(std::size_t count, std::size_t longest) {
  std::mt19937_64 random(count);
  const auto number = [&] { return static_cast<std::int64_t>(random()) >> (random() % 64); };
  Items items(count);
  for (Item<Walk::Plain>& item : items) {
    item.name.assign(random() % longest, 'n');
    item.name += std::array{"", "", "é", "\xFF"}[random() % 4];
    item.flag = random() % 2 == 0;
    item.count = static_cast<std::int32_t>(number());
    item.gain = static_cast<float>(number()) / 3;
    item.rate = static_cast<double>(number()) / (random() % 2 == 0 ? 2 : 3);
    for (std::size_t rank = random() % 9; rank != 0; --rank) item.part.shape.push_back(number());
    item.part.mode = random() % 2 == 0 ? Mode::Train : Mode::Eval;
    item.part.pair = {static_cast<std::int8_t>(random()), 1};
    item.samples.assign(random() % longest, 0.5F);
  }
  return items;
}

/// What was read, encoded again; or the error.
template <class T>
std::string outcome(std::string_view message, const sk::LoadOptions& options = {}) {
  try {
    return text_of(sk::encode(sk::decode<T>(message, options)));
  } catch (const sk::DecodeError& error) {
    return error.what();
  }
}

/// The items with their fields reversed, one missing, and `unknown` in the middle.
Value evolved(const Items& items, const Value& unknown) {
  Value rows = Value::list({});
  for (const Value& row : sk::to_value(items).as<std::vector<Value>>()) {
    std::vector<Value::Item> fields;
    for (const char* name : {"samples", "part", "gone", "gain", "count", "flag", "name"}) {
      fields.emplace_back(name, row.contains(name) ? row.at(name) : unknown);
    }
    rows.push_back(Value::record("Item", fields));
  }
  return rows;
}

TEST_CASE("Plain records have the bytes of their Values, and come back the same") {
  for (const std::size_t longest : {3U, 70U, 300U, 20'000U}) {
    const Items items = random_items(longest < 1000 ? 200 : 6, longest);
    const std::string message = text_of(sk::encode(items));
    CHECK((message == encoded(sk::to_value(items))));
    CHECK((outcome<Items>(message) == message));
  }
}

TEST_CASE("Plain records are written and read past the symbols that fit in a tag") {
  for (const int symbols : {30, 70, 200}) {
    std::pair<std::vector<Value>, Items> state{{}, random_items(5, 9)};
    for (int at = 0; at < symbols; ++at) {
      state.first.push_back(Value::enum_member("Filler", std::to_string(at)));
    }
    const std::string message = text_of(sk::encode(state));
    CHECK((message ==
           encoded(Value::tuple({sk::to_value(state.first), sk::to_value(state.second)}))));
    CHECK((outcome<decltype(state)>(message) == message));
  }
}

TEST_CASE("An error inside a plain record has its whole path") {
  Items items = random_items(3, 9);
  CHECK_THROWS_WITH(sk::encode(items, {.limits = {.max_depth = 3}}),
                    StartsWith("[0].part.shape: nests deeper"));
  items[2].part.mode = static_cast<Mode>(7);
  CHECK_THROWS_WITH(sk::encode(items), StartsWith("[2].part.mode: expected a member of Mode"));
}

TEST_CASE("Changed fields and limits give plain records the same result or error") {
  const Items items = random_items(4, 9);
  for (const Value& unknown : {Value(), Value(true), Value(-70'000), Value(0.1), Value("text"),
                               Value::list({1, 2}), Value(Tensor::zeros({{2}}))}) {
    const std::string message = encoded(evolved(items, unknown));
    for (const bool strict : {false, true}) {
      CHECK(outcome<Items>(message, {.strict = strict}) ==
            outcome<GeneralItems>(message, {.strict = strict}));
    }
  }
  CHECK(sk::decode<Items>(encoded(evolved(items, 1)))[3].name == items[3].name);

  const std::string message = text_of(sk::encode(items));
  std::size_t passed = 0;
  for (std::size_t limit = 0; limit < 2000; limit += 7) {
    for (const sk::Limits& limits :
         {sk::Limits{.max_bytes = limit}, {.max_depth = limit / 7 % 6}}) {
      const std::string result = outcome<Items>(message, {.limits = limits});
      REQUIRE(result == outcome<GeneralItems>(message, {.limits = limits}));
      passed += limits.max_bytes && result == message ? 1U : 0U;
    }
  }
  CHECK((passed > 0 && passed < 2000 / 7));
}

TEST_CASE("Any changed or cut body gives plain records the same result or error") {
  const Items items = random_items(2, 4);
  const std::string tags =
      unhex("00 02 41 7f 80 81 a0 c0 c2 c6 c8 cd ce d1 d3 d7 d8 d9 dc e0 e9 f3 ff");
  for (const std::string& message : {text_of(sk::encode(items)), encoded(evolved(items, 300))}) {
    const Parts whole = split(message);
    for (std::size_t at = 0; at < whole.body.size(); ++at) {
      for (std::size_t change = 0; change <= tags.size(); ++change) {
        Parts parts = whole;
        change < tags.size() ? void(parts.body[at] = tags[change]) : parts.body.resize(at);
        const std::string changed = sealed(parts);
        INFO(at << ' ' << change);
        REQUIRE(outcome<Items>(changed) == outcome<GeneralItems>(changed));
      }
    }
  }
}

}  // namespace
}  // namespace binary_test
