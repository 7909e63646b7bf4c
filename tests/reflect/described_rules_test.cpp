// described_rules_test.cpp: respelt dtypes and keys, after_load, required and as_integer.
#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "support/both_ways.hpp"

namespace sk = statekit;
using sk::Value;

namespace {

enum class NodeId : std::uint32_t {};
enum class Offset : std::int8_t { None = 0 };

struct Square {
  int side = 1;
  int area = -1;
};

struct Part {
  virtual ~Part() = default;
  int loads = 0;
};
struct Wheel : Part {};

struct Sizes {
  int width = 1;
  int depth = 2;
  int heads = 3;
};
struct Net {
  Sizes sizes;
  sk::Tensor weight;
};

}  // namespace

template <>
struct statekit::describe<NodeId> {
  static constexpr bool as_integer = true;
};
template <>
struct statekit::describe<Offset> {
  static constexpr bool as_integer = true;
};
template <>
struct statekit::describe<Square> {
  static constexpr auto fields = std::tuple{skip(&Square::area)};
  static constexpr int version = 1;
  static void upgrade(Value& /*stored*/, int /*from*/) {}
  static void after_load(Square& square) {
    if (square.side < 0) throw std::invalid_argument("a negative side");
    square.area = square.side * square.side;
  }
  static void validate(const Square& square) {
    if (square.area < 0 || square.area > 100) throw std::invalid_argument("a wrong area");
  }
};
template <>
struct statekit::describe<Part> {
  using subtypes = sk::subtypes<Wheel>;
  static void after_load(Part& part) { ++part.loads; }
};
template <>
struct statekit::describe<Wheel> {
  static constexpr auto fields = std::tuple{skip(&Wheel::loads)};
};
template <>
struct statekit::describe<Sizes> {
  static constexpr auto fields =
      std::tuple{field("width", &Sizes::width).required().doc("Hidden size.").was("size"),
                 field("heads", &Sizes::heads).required()};
};

TEST_CASE("A DType takes the spellings of parse_dtype") {
  CHECK(read_as<sk::DType>("bfloat16") == "DType.BFloat16");
  CHECK(read_as<sk::DType>("torch.float32") == "DType.Float32");
  CHECK(read_as<sk::DType>("Int8") == "DType.Int8");
  CHECK(refusal<sk::DType>("float24").starts_with("expected a member of DType (Bool, "));
}

TEST_CASE("An integer key takes exactly its digits") {
  using Labels = std::map<std::int64_t, int>;
  CHECK(read_as<Labels>(Value::dict({{"0", 1}, {"-9223372036854775808", 2}, {7, 3}})) ==
        "{-9223372036854775808: 2, 0: 1, 7: 3}");
  for (const std::string key : {"", "-", "-0", "01", "+1", " 1", "1 ", "1.0", "0x1", "1_0",
                                "18446744073709551616", "-9223372036854775809"}) {
    CHECK(refusal<Labels>(Value::dict({{key, 1}})) ==
          "expected an integer key, or its digits, found '" + key + "'");
  }
  CHECK(refusal<Labels>(Value::dict({{"1", 1}, {1, 2}})) ==
        "[1]: expected distinct keys, found one that repeats");
  CHECK(read_as<std::map<NodeId, int>>(Value::dict({{"4000000000", 1}})) == "{4000000000: 1}");
  CHECK(refusal<std::map<NodeId, int>>(Value::dict({{"-1", 1}})) ==
        "expected uint32 (0 to 4294967295), found -1");
  CHECK(refusal<int>("1") == "expected int32, found str");
}

TEST_CASE("A variant respells a str only if no alternative takes it as it is") {
  using Either = std::variant<std::map<int, int>, std::map<std::string, int>>;
  CHECK(sk::from_value<Either>(Value::dict({{"1", 2}})).index() == 1);
  CHECK(sk::from_value<Either>(Value::dict({})).index() == 0);
  CHECK(read_as<std::variant<bool, std::map<int, int>>>(Value::dict({{"1", 2}})) == "{1: 2}");
}

TEST_CASE("after_load runs before validate, also in rows and after an upgrade") {
  const auto rows = sk::decode<std::vector<Square>>(sk::encode(std::vector<Square>{{2}, {3}}));
  CHECK(rows[0].area == 4);
  CHECK(rows[1].area == 9);
  CHECK(sk::from_value<Square>(Value::record("Square", {{"side", 5}})).area == 25);
  CHECK(refusal<Square>(Value::dict({{"side", 11}})) == "a wrong area");
  CHECK(refusal<std::vector<Square>>(Value::list({Value::dict({{"side", -1}})})) ==
        "[0]: a negative side");
}

TEST_CASE("A base's after_load runs once for an object that pointers share") {
  const auto wheel = std::make_shared<Wheel>();
  using Parts = std::vector<std::shared_ptr<const Part>>;
  const auto parts = sk::decode<Parts>(sk::encode(Parts{wheel, wheel}));
  CHECK(parts[0] == parts[1]);
  CHECK(parts[0]->loads == 1);
}

TEST_CASE("A required field that is missing is listed with the others") {
  CHECK(read_as<Sizes>(Value::dict({{"size", 8}, {"heads", 4}})) ==
        "Sizes(width=8, depth=2, heads=4)");
  const Value sizes = Value::record("Sizes", {{"depth", 5}});
  CHECK(refusal<Sizes>(sizes, {.allow_missing_tensors = true}) == "missing fields: width, heads");
  CHECK(refusal<Net>(Value::dict({{"sizes", sizes}})) ==
        "missing fields: sizes.width, sizes.heads, weight");
}

TEST_CASE("An enum may be stored as its number") {
  CHECK(round_trip(std::vector{NodeId{0}, NodeId{4000000000}}) == "[0, 4000000000]");
  CHECK(round_trip(Offset{-5}) == "-5");
  CHECK(sk::encode(NodeId{300}) == sk::encode(300));
  CHECK(Value(Offset::None) == Value(0));
  CHECK_FALSE(sk::equal(NodeId{1}, NodeId{2}));
  CHECK(refusal<Offset>(128) == "expected int8 (-128 to 127), found 128");
}
