// record_test.cpp: aggregates, described classes and adapted types.
#include <any>
#include <array>
#include <forward_list>
#include <map>
#include <mutex>
#include <stdexcept>
#include <vector>

#include "support/conversion.hpp"

namespace sk = statekit;
using sk::Value;
using sk::detail::is_plain_aggregate;

namespace {

struct Nothing {};

struct Widest {
  int a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6,
      c7, d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5,
      f6, f7, g0, g1, g2, g3, g4, g5, g6, g7, h0, h1, h2, h3, h4, h5, h6, h7;
};

template <class T>
struct Box {
  T content;
};

struct Cached {
  std::any scratch;
  int width = 1;
  mutable std::mutex lock;
  int depth = 2;
};

struct Base {
  int id = 0;
};

// NOLINTBEGIN(*-c-arrays)
struct Grid : Base {
  int cells[2][2]{};
  unsigned mode : 3 = 0;
};

struct WithArray {
  int only[1];
};
// NOLINTEND(*-c-arrays)

struct WithBits {
  unsigned low : 4;
};

struct TooWide {
  int a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6,
      c7, d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5,
      f6, f7, g0, g1, g2, g3, g4, g5, g6, g7, h0, h1, h2, h3, h4, h5, h6, h7, last;
};

class Named {
 public:
  [[nodiscard]] std::string_view name() const { return name_; }
  void set_name(std::string name) {
    if (name.empty()) throw std::invalid_argument("a name cannot be empty");
    name_ = std::move(name);
  }

 private:
  std::string name_ = "unnamed";
};

class Seed {
 public:
  explicit Seed(std::uint64_t bits) : bits_(bits) {}
  [[nodiscard]] std::uint64_t bits() const { return bits_; }

 private:
  std::uint64_t bits_;
};

struct Run {
  Seed seed;
  int steps = 7;
};

/// Functions with the names of statekit's own, which must never be the ones called.
namespace crowded {

using namespace std;  // NOLINT(*-using-namespace)

#define CROWD(name)         \
  template <class... Types> \
  void name(Types&&...) = delete;
CROWD(emit)
CROWD(fit)
CROWD(make)
CROWD(validate)
CROWD(equal)
CROWD(repr)
CROWD(to_value)
CROWD(enum_name)
CROWD(has_name)
CROWD(size_of)
CROWD(as_state)
CROWD(same_state)
CROWD(fit_record)
CROWD(call_on)
#undef CROWD

enum class Color { Red };

struct Model {
  map<Color, vector<optional<Model>>> children;
};

}  // namespace crowded
}  // namespace

template <>
struct statekit::describe<Cached> {
  static constexpr std::string_view name = "Block";
  static constexpr auto fields =
      std::tuple{skip(&Cached::scratch), skip(&Cached::lock), field("w", &Cached::width)};
};
template <>
struct statekit::describe<Grid> {
  static constexpr auto fields =
      std::tuple{field("id", &Grid::id), field("cells", &Grid::cells),
                 field(
                     "mode", [](const Grid& grid) { return grid.mode; },
                     [](Grid& grid, unsigned mode) { grid.mode = mode & 7U; })};
};
template <>
struct statekit::describe<Named> {
  static constexpr std::size_t version = 3;
  static constexpr auto fields = std::tuple{field("name", &Named::name, &Named::set_name)};
};
template <>
struct statekit::adapt<Seed> {
  static std::uint64_t get_state(const Seed& seed) { return seed.bits(); }
  static Seed from_state(std::uint64_t bits) {
    if (bits == 0) throw std::invalid_argument("a seed cannot be 0");
    return Seed(bits);
  }
};

static_assert(!is_plain_aggregate<Grid> && !is_plain_aggregate<WithArray> &&
              !is_plain_aggregate<WithBits> && !is_plain_aggregate<TooWide>);
static_assert(is_plain_aggregate<Box<std::any>> && is_plain_aggregate<Box<Base>> &&
              is_plain_aggregate<Box<Value>> && is_plain_aggregate<Box<std::optional<int>>>);

struct FromContainer {
  FromContainer() = default;
  template <template <class...> class Container, class... Types>
  FromContainer(const Container<Types...>& /*unused*/) {}  // NOLINT(*-explicit-constructor)
};
struct WithShapes {
  int id;
  FromContainer shape;
  std::optional<FromContainer> other;
};
static_assert(is_plain_aggregate<WithShapes>);

#ifndef __clang__
struct Forwarding {
  template <class... Parts>
  explicit Forwarding(Parts&&... parts) : size(parts.size()...) {}
  std::size_t size;
};
static_assert(is_plain_aggregate<Box<std::optional<Forwarding>>>);
#endif

TEST_CASE("aggregates of 0 to 64 fields need nothing") {
  CHECK(sk::to_value(Nothing{}) == Value::record("Nothing"));
  CHECK(sk::repr(Box<Box<int>>{{3}}) == "Box(content=Box(content=3))");
  std::array<int, 64> numbers{};
  for (std::size_t at = 0; at < numbers.size(); ++at) numbers[at] = static_cast<int>(at);
  const Value stored = sk::to_value(std::bit_cast<Widest>(numbers));
  REQUIRE(stored.size() == 64);
  for (std::size_t at = 0; at < numbers.size(); ++at) {
    const std::string name{static_cast<char>('a' + at / 8), static_cast<char>('0' + at % 8)};
    CHECK(stored.items()[at] == Value::Item(name, at));
  }
  CHECK(std::bit_cast<std::array<int, 64>>(stored.as<Widest>()) == numbers);
}

TEST_CASE("fields amend an aggregate's list, also at mutable and immovable members") {
  CHECK(sk::repr(Cached{}) == "Block(w=1, depth=2)");
  const Value stored = Value::dict({{"depth", 5}, {"lock", "ignored"}, {"w", 4}});
  const auto cached = sk::from_value<std::unique_ptr<Cached>>(stored, {.strict = true});
  CHECK(sk::repr(cached) == "Block(w=4, depth=5)");
}

TEST_CASE("describe reaches bases, C arrays and bit-fields") {
  const Grid grid{{9}, {{1, 2}, {3, 4}}, 5};
  CHECK(sk::repr(through_value(grid)) == "Grid(id=9, cells=[[1, 2], [3, 4]], mode=5)");
  CHECK(survives(grid));
  CHECK(!sk::equal(grid, Grid{{9}, {{1, 2}, {3, 0}}, 5}));
  CHECK(misfit<Grid>(Value::dict({{"cells", Value::list({1})}})) ==
        "cells: expected 2 elements, found 1");
}

TEST_CASE("getters and setters reach private members, and a setter may refuse") {
  Named named;
  named.set_name("conv");
  CHECK(sk::to_value(named) == Value::record("Named", {{"name", "conv"}}, 3));
  CHECK(through_value(named).name() == "conv");
  CHECK(misfit<Named>(Value::dict({{"name", ""}})) == "name: a name cannot be empty");
}

TEST_CASE("an adapted type needs no default, wherever it is") {
  const Seed seed(3);
  CHECK(sk::to_value(seed) == 3);
  CHECK(survives(std::tuple{std::vector{seed}, std::optional{seed}, std::array{seed, Seed(4)},
                            std::forward_list{seed, Seed(5)}, std::map<int, Seed>{{1, seed}},
                            std::multimap<int, Seed>{{1, seed}}, std::make_shared<const Seed>(seed),
                            std::variant<Seed, bool>(seed), Run{seed, 2}}));
  CHECK(misfit<std::vector<Seed>>(Value::list({1, 0})) == "[1]: a seed cannot be 0");
}

TEST_CASE("an aggregate with no default keeps the defaults that it has") {
  CHECK(sk::repr(Value::ref(Value::dict({{"seed", 4}})).as<Run>()) == "Run(seed=4, steps=7)");
  CHECK_THAT(misfit<Run>(Value::dict({{"steps", 1}})),
             StartsWith("seed: expected a value, found none"));
  CHECK_THAT(misfit<Run>(Value::record("Walk", {{"seed", 1}})), StartsWith("expected Run"));
}

TEST_CASE("a user's functions of the same names are never called") {
  const crowded::Model model{{{crowded::Color::Red, {crowded::Model{}, std::nullopt}}}};
  CHECK(survives(model));
  CHECK(sk::repr(model) == "Model(children={Color.Red: [Model(children={}), None]})");
  CHECK(Value(crowded::Color::Red).member_name() == "Red");
}
