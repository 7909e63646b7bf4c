// aggregate_test.cpp: aggregates in the style of C: arrays, empty bases and packing.
#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "support/both_ways.hpp"
#include "support/catch.hpp"

namespace sk = statekit;
using sk::Value;

// NOLINTBEGIN(*-c-arrays)
namespace {

struct Point {
  int x = 0;
  int y = 0;
};

struct Grid {
  int id = 1;
  float cells[2][3]{};
  std::string names[2];
  Point corners[2];
  bool last = false;
};

struct Wide {
  std::uint8_t table[5000];
  int after;
};

struct Tag {};
struct OtherTag {};
struct Tagged : Tag, OtherTag {
  int count = 0;
  double scale[2]{};
};

struct __attribute__((packed)) Header {
  char kind;
  std::uint32_t size;
  std::uint16_t shape[2];
  double scale;
};

#pragma pack(push, 1)
struct Sample {
  std::uint8_t channel;
  std::int64_t time;
};
#pragma pack(pop)

struct PartlyPacked {
  char kind;
  std::int32_t size __attribute__((packed));
  std::int64_t aligned;
};

struct Renamed {
  int cells[2];
  std::unique_ptr<int> cache;
  int count;
};

struct Overlay {
  union {
    int whole;
    float real;
  };
};

struct Nesting {
  Overlay overlay;
  struct {
    int inner;
  } named;
};

struct Scaled {
  std::array<float, 2> scale;
};

}  // namespace

template <>
struct sk::describe<Renamed> {
  static constexpr auto fields = std::tuple{field("total", &Renamed::count), skip(&Renamed::cache)};
};

template <>
struct sk::describe<Overlay> {
  static constexpr auto fields = std::tuple{field("whole", &Overlay::whole)};
};

namespace {

TEST_CASE("An anonymous union in a member does not hide the members around it") {
  const Value stored = sk::to_value(Nesting{{{3}}, {4}});
  CHECK(stored.at("overlay").at("whole") == 3);
  CHECK(stored.at("named").at("inner") == 4);
}

TEST_CASE("An aggregate with C arrays needs no describe") {
  const Grid grid{7, {{1, 2, 3}, {4, 5, 6}}, {"a", "b"}, {{1, 2}, {3, 4}}, true};
  CHECK(round_trip(grid) ==
        "Grid(id=7, cells=[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], names=['a', 'b'], "
        "corners=[Point(x=1, y=2), Point(x=3, y=4)], last=True)");
  CHECK_THAT(refusal<Grid>(Value::dict({{"names", Value::list({"a"})}})),
             StartsWith("names: expected 2 elements, found 1"));

  Wide wide{};
  wide.table[4999] = 9;
  wide.after = 3;
  const auto again = sk::decode<Wide>(sk::encode(wide));
  CHECK((again.table[4999] == 9 && again.after == 3));
}

TEST_CASE("Empty bases add nothing to an aggregate") {
  const Tagged tagged{{}, {}, 2, {0.5, 1}};
  CHECK(round_trip(tagged) == "Tagged(count=2, scale=[0.5, 1.0])");
  CHECK(read_as<Scaled>(Value::dict({{"scale", sk::to_value(tagged).at("scale")}})) ==
        "Scaled(scale=[0.5, 1.0])");
}

TEST_CASE("The members of a packed struct are copied, however it is packed and wherever it lies") {
  const Header header{'h', 70000, {2, 3}, 0.25};
  CHECK(round_trip(header) == "Header(kind=104, size=70000, shape=[2, 3], scale=0.25)");
  CHECK(round_trip(std::vector<Sample>{{1, -5}, {2, 1LL << 40}}) ==
        "[Sample(channel=1, time=-5), Sample(channel=2, time=1099511627776)]");
  CHECK(round_trip(PartlyPacked{'p', -4, 8}) == "PartlyPacked(kind=112, size=-4, aligned=8)");
  CHECK(read_as<Sample>(Value::dict({{"time", 6}})) == "Sample(channel=0, time=6)");
  CHECK_THAT(refusal<Header>(Value::dict({{"size", -1}})), StartsWith("size: expected uint32"));
}

TEST_CASE("A describe amends an aggregate with a C array") {
  CHECK(round_trip(Renamed{{1, 2}, std::make_unique<int>(), 3}) ==
        "Renamed(cells=[1, 2], total=3)");
}

}  // namespace
// NOLINTEND(*-c-arrays)
