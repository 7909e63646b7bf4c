// standard_test.cpp: time points, bitsets, queues, stacks and valarrays.
#include <bitset>
#include <chrono>
#include <functional>
#include <memory>
#include <queue>
#include <stack>
#include <string>
#include <valarray>
#include <vector>

#include "support/both_ways.hpp"

namespace sk = statekit;
namespace chrono = std::chrono;
using sk::Value;

namespace {

struct Event {
  int time = 0;
  int id = 0;
  bool operator<(const Event& other) const { return time > other.time; }
};

struct Flags : std::bitset<4> {
  Flags() {}  // NOLINT(*-use-equals-default): it must be no aggregate.
  int owner = 0;
};

}  // namespace

/// A user's partial specialisation wins.
template <class Element>
struct statekit::adapt<std::stack<Element, std::vector<Element>>> {
  static std::size_t get_state(const std::stack<Element, std::vector<Element>>& stack) {
    return stack.size();
  }
};

/// So does a description.
template <>
struct statekit::describe<std::bitset<7>> {
  using Bits = std::bitset<7>;
  static constexpr auto fields = std::tuple{field(
      "number", [](const Bits& bits) { return bits.to_ulong(); },
      [](Bits& bits, unsigned long number) { bits = number; })};
};

static_assert(!sk::detail::Encodable<Flags>);
static_assert(
    !sk::detail::Encodable<std::priority_queue<int, std::vector<int>, bool (*)(int, int)>>);

TEST_CASE("A time point loads into another unit where that is exact, and into no other clock") {
  const chrono::sys_time<chrono::milliseconds> time(chrono::milliseconds(1500));
  CHECK(round_trip(time) ==
        "TimePoint(clock='system_clock', since_epoch=Duration(count=1500, period=(1, 1000)))");
  CHECK(sk::decode<chrono::system_clock::time_point>(sk::encode(time)) == time);
  CHECK(refusal<chrono::sys_seconds>(sk::to_value(time)) ==
        "since_epoch: expected a duration that fits ticks of 1/1 s exactly, found 1500 ticks of "
        "1/1000 s");
  CHECK(refusal<chrono::steady_clock::time_point>(sk::to_value(time))
            .starts_with("expected a time of steady_clock, found one of 'system_clock'"));
  CHECK(refusal<chrono::sys_seconds>(Value::dict({{"clock", "system_clock"}})) ==
        "missing fields: since_epoch");
  CHECK(survives(chrono::steady_clock::now()));
}

TEST_CASE("A bitset is its digits") {
  CHECK(round_trip(std::bitset<4>(5)) == "'0101'");
  CHECK(round_trip(std::bitset<0>()) == "''");
  CHECK(through_value(std::bitset<200>().set(199)).test(199));
  CHECK(refusal<std::bitset<4>>("101") ==
        "expected 4 bits, each 0 or 1, found 3 characters: '101'");
  CHECK(refusal<std::bitset<2>>("12") == "expected 2 bits, each 0 or 1, found 2 characters: '12'");
}

TEST_CASE("Queues and stacks are lists from the oldest element on") {
  CHECK(round_trip(std::queue<int>({1, 2, 3})) == "[1, 2, 3]");
  CHECK(sk::from_value<std::queue<int>>(Value::list({1, 2})).front() == 1);
  CHECK(sk::from_value<std::stack<int>>(Value::list({1, 2})).top() == 2);
  std::stack<std::unique_ptr<int>> owners;
  owners.push(std::make_unique<int>(4));
  CHECK(round_trip(owners) == "[4]");
}

TEST_CASE("A priority queue keeps the order of its ties, and takes any list") {
  std::priority_queue<Event> events;
  for (int id = 0; id < 50; ++id) events.push({id % 3, id});
  auto restored = sk::decode<std::priority_queue<Event>>(sk::encode(events));
  CHECK(sk::equal(events, restored));
  for (; !events.empty(); events.pop(), restored.pop()) CHECK(restored.top().id == events.top().id);
  using Rising = std::priority_queue<int, std::vector<int>, std::greater<>>;
  CHECK(sk::from_value<Rising>(Value::list({5, 1, 9})).top() == 1);
}

TEST_CASE("A valarray is a list") {
  CHECK(round_trip(std::valarray<double>{0.5, 2}) == "[0.5, 2.0]");
  CHECK(round_trip(std::valarray<bool>{true, false}) == "[True, False]");
  CHECK(round_trip(std::valarray<int>()) == "[]");
}

TEST_CASE("A user's adapter or description of a standard type wins") {
  CHECK(sk::repr(std::stack<int, std::vector<int>>({7, 8})) == "2");
  CHECK(round_trip(std::bitset<7>(5)) == "bitset(number=5)");
}
