// enum_test.cpp: enums to and from text, numbers and Values.
#include <array>
#include <cstdint>
#include <limits>
#include <string_view>

#include "support/conversion.hpp"

namespace sk = statekit;
using sk::Value;

namespace {

enum class Schedule { Constant, Cosine };
enum Plain { Low, High };
enum class Empty {};
enum class Byte : std::uint8_t { A = 0, B = 128, Last = 255 };
enum class Tiny : std::int8_t { Least = -128, Most = 127 };
enum class Switch : bool { Off, On };
enum class Letter : char { Comma = ',', Paren = '(', A = 'a' };
enum class Short : std::int16_t { Least = -32768, Minus = -1, Bit = 1024 };
enum class Wide : std::uint64_t {
  One = 1,
  Top = std::uint64_t{1} << 63U,
  Most = ~std::uint64_t{0}
};
enum class Status : std::int64_t { Ok = 200, Missing = 404, Least = INT64_MIN, Most = INT64_MAX };
enum class Aliased { X = 8, Z = 8, Renamed = 9 };
enum class Access : unsigned { None = 0, R = 1, W = 2, RW = 3, Top = 1U << 31U };
enum Mode { Fast = 1, Safe = 2 };

template <class T>
struct Outer {
  enum class Inner { First, Second };
};

}  // namespace

template <>
struct statekit::describe<Wide> {
  static constexpr auto enumerators = std::tuple{enumerator("Most", Wide::Most)};
};
template <>
struct statekit::describe<Empty> {
  static constexpr std::tuple<> enumerators{};
};
template <>
struct statekit::describe<Status> {
  static constexpr std::array enumerators{enumerator("Missing", Status::Missing),
                                          enumerator("Most", Status::Most)};
};
template <>
struct statekit::describe<Aliased> {
  static constexpr std::string_view was = "Older";
  static constexpr std::array enumerators{enumerator("Z", Aliased::Z),
                                          enumerator("Renamed", Aliased::Renamed).was("Former")};
};
template <>
struct statekit::describe<Access> {
  static constexpr bool flags = true;
};
template <>
struct statekit::describe<Mode> {
  static constexpr bool flags = true;
};

namespace {

static_assert(sk::enum_name(Schedule::Cosine) == "Cosine");
static_assert(sk::enum_name(static_cast<Schedule>(7)).empty());
static_assert(sk::enum_cast<Schedule>("Cosine") == Schedule::Cosine);
static_assert(sk::enum_cast<Schedule>(0) == Schedule::Constant);
static_assert(sk::enum_values<Plain>() == std::array{Low, High});
static_assert(sk::enum_values<Empty>().empty() && !sk::enum_cast<Empty>("A") &&
              !sk::enum_cast<Empty>(0));
static_assert(sk::enum_cast<Access>("R|W") == Access::RW);

/// The names, once each has been checked to lead back to its value.
template <class E>
std::string checked_names() {
  std::string names;
  for (std::size_t at = 0; at < sk::enum_values<E>().size(); ++at) {
    const E value = sk::enum_values<E>()[at];
    const std::string_view name = sk::enum_names<E>()[at];
    const bool consistent =
        sk::enum_name(value) == name && sk::enum_cast<E>(name) == value &&
        sk::enum_cast<E>(static_cast<std::underlying_type_t<E>>(value)) == value;
    names.append(names.empty() ? "" : " ").append(consistent ? name : "?");
  }
  return names;
}

}  // namespace

TEST_CASE("the scan finds the enumerators of every underlying type") {
  CHECK(checked_names<Plain>() == "Low High");
  CHECK(checked_names<Byte>() == "A B Last");
  CHECK(checked_names<Tiny>() == "Least Most");
  CHECK(checked_names<Switch>() == "Off On");
  CHECK(checked_names<Letter>() == "Paren Comma A");
  CHECK(checked_names<Short>() == "Least Minus Bit");
  CHECK(checked_names<Outer<std::pair<int, int>>::Inner>() == "First Second");
  enum class Local { Only };
  CHECK(checked_names<Local>() == "Only");
}

TEST_CASE("describe adds enumerators at the limits, aliases and former names") {
  CHECK(checked_names<Wide>() == "One Top Most");
  CHECK(checked_names<Status>() == "Least Ok Missing Most");
  CHECK(checked_names<Aliased>() == "X Renamed");
  CHECK(sk::enum_cast<Aliased>("Z") == Aliased::X);
  CHECK(sk::enum_cast<Aliased>("Former") == Aliased::Renamed);
  CHECK(Value::enum_member("Older", "Former").as<Aliased>() == Aliased::Renamed);
}

TEST_CASE("enum_cast refuses what has no name, and never wraps a number") {
  for (const char* text : {"", "cosine", "Cosine ", "Schedule::Cosine", "1", "Constant|Cosine"}) {
    CHECK(!sk::enum_cast<Schedule>(text));
  }
  for (const int number : {-1, 77, 256 + 128, -128}) {
    CHECK(!sk::enum_cast<Byte>(number));
    CHECK(!sk::enum_cast<Plain>(number));
    CHECK(!sk::enum_cast<Mode>(number));
  }
  CHECK(!sk::enum_cast<Wide>(-1));
  CHECK(!sk::enum_cast<Switch>(2));
}

TEST_CASE("every set of flags survives text and a Value") {
  CHECK(sk::enum_name(Access::None) == "None");
  CHECK(sk::enum_name(Access::RW) == "RW");
  CHECK(sk::enum_name(static_cast<Mode>(3)) == "Fast|Safe");
  CHECK(sk::repr(static_cast<Mode>(0)) == "Mode(0)");
  CHECK(survives(static_cast<Mode>(0)));
  for (const unsigned bits : {0U, 1U, 2U, 3U, 0x80000000U, 0x80000001U, 0x80000003U}) {
    const auto flags = static_cast<Access>(bits);
    CHECK(sk::enum_cast<Access>(sk::enum_name(flags)) == flags);
    CHECK(through_value(flags) == flags);
  }
  for (const char* text : {"R|", "|R", "R||W", "R|X"}) CHECK(!sk::enum_cast<Access>(text));
  CHECK_THROWS_WITH(sk::to_value(static_cast<Access>(5)), ContainsSubstring("has no name"));
}

TEST_CASE("an enum takes its member or its name") {
  CHECK(Value(Schedule::Cosine) == Value::enum_member("Schedule", "Cosine"));
  CHECK(Value("Cosine").as<Schedule>() == Schedule::Cosine);
  CHECK(misfit<Schedule>(1) == "expected a member of Schedule, found int");
  CHECK(misfit<Schedule>(Value::enum_member("Other", "Cosine")) ==
        "expected a member of Schedule, found a member of Other");
  CHECK_THAT(misfit<Schedule>("Linear"),
             StartsWith("expected a member of Schedule (Constant, Cosine), found 'Linear'"));
}

TEST_CASE("a value with no name prints, and storing it says how to describe it") {
  const auto unnamed = static_cast<Schedule>(1000);
  CHECK(sk::repr(unnamed) == "Schedule(1000)");
  CHECK_THROWS_WITH(sk::to_value(unnamed), ContainsSubstring("describe<Schedule>::enumerators"));
}

namespace {

enum class Opcode : std::int16_t { Back = -300, Add = 1, Conv = 1000, Last = 2000, Bit = 4096 };
enum class Narrow : std::uint8_t { Low = 0, High = 255 };

}  // namespace

template <>
struct statekit::describe<Opcode> {
  static constexpr std::pair scan{Opcode::Back, 2000};
};
template <>
struct statekit::describe<Narrow> {
  static constexpr std::pair scan{-5, 5000};
};

TEST_CASE("scan moves the range in which enumerators are found, as far as the type goes") {
  CHECK(sk::enum_names<Opcode>() ==
        std::array<std::string_view, 5>{"Back", "Add", "Conv", "Last", "Bit"});
  CHECK(sk::from_value<Opcode>(sk::to_value(Opcode::Conv)) == Opcode::Conv);
  CHECK(sk::enum_values<Narrow>() == std::array{Narrow::Low, Narrow::High});
}
