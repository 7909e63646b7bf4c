// builtin_test.cpp: the standard types: how each is stored, and what fits it.
#include <chrono>
#include <cmath>
#include <deque>
#include <filesystem>
#include <forward_list>
#include <list>
#include <map>
#include <random>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "support/conversion.hpp"

namespace sk = statekit;
using namespace std::chrono_literals;
using sk::Value;
using sk::detail::Int128;
using sk::detail::Uint128;

namespace {

/// How the object is stored, provided that it comes back equal.
template <class T>
std::string stored(const T& object) {
  return survives(object) ? sk::repr(sk::to_value(object)) : "it changed";
}

template <class Number>
void check_range() {
  using Range = std::numeric_limits<Number>;
  CHECK((survives(Range::min()) && survives(Range::max())));
  CHECK_THAT(misfit<Number>(Int128{Range::min()} - 1), StartsWith("expected"));
  CHECK_THAT(misfit<Number>(Int128{Range::max()} + 1), StartsWith("expected"));
}

/// Round-trips the engine at many places in its sequence. Gives a digest of all that was stored.
template <class Engine>
std::uint64_t check_engine() {
  std::uint64_t digest = 0;
  for (const unsigned drawn : {0U, 1U, 23U, 24U, 312U, 623U, 624U, 625U, 1000U}) {
    CAPTURE(drawn);
    Engine engine(42);
    engine.discard(drawn);
    const auto state = sk::adapt<Engine>::get_state(engine);
    for (const std::uint64_t word : state.state) digest = digest * 1'000'003 + word;
    Engine loaded = sk::adapt<Engine>::from_state(state);
    CHECK((loaded == engine));
    CHECK(sk::adapt<Engine>::get_state(loaded).state == state.state);
    std::size_t same = 0;
    while (same < 1500 && loaded() == engine()) ++same;
    CHECK(same == 1500);
  }
  return digest;
}

/// Whether the engine's state is refused once the word `from_end` places back is `word`.
template <class Engine>
bool refuses_word(std::size_t from_end, std::uint64_t word) {
  auto state = sk::adapt<Engine>::get_state(Engine(42));
  state.state[state.state.size() - from_end] = word;
  Engine engine(42);
  return !sk::detail::restore_engine(engine, state.state);
}

}  // namespace

TEST_CASE("integers are checked against their range") {
  check_range<std::int8_t>();
  check_range<std::uint8_t>();
  check_range<std::int32_t>();
  check_range<std::int64_t>();
  check_range<std::uint64_t>();
  check_range<char16_t>();
  CHECK(misfit<std::uint8_t>(300) == "expected uint8 (0 to 255), found 300");
}

TEST_CASE("128-bit integers are ints") {
  const Uint128 most = ~Uint128{0};
  const auto least = static_cast<Int128>(Uint128{1} << 127U);
  CHECK(stored(most) == "340282366920938463463374607431768211455");
  CHECK(stored(least) == "-170141183460469231731687303715884105728");
  CHECK(stored(Int128{-5}) == "-5");
  CHECK(Value(Uint128{UINT64_MAX}) == UINT64_MAX);
  CHECK(survives(Int128{UINT64_MAX}));
  CHECK(misfit<Uint128>(-1) == "expected uint128, found -1");
  CHECK_THAT(misfit<Int128>(most), StartsWith("expected int128, found 3402"));
}

TEST_CASE("nothing narrows silently") {
  CHECK(misfit<int>(true) == "expected int32, found bool");
  CHECK(misfit<bool>(1) == "expected bool, found int");
  CHECK(misfit<int>(1.0) == "expected int32, found float");
  CHECK(misfit<double>(true) == "expected float64, found bool");
  CHECK(misfit<double>(std::complex(1.0, 0.0)) == "expected float64, found complex");
  CHECK(misfit<int>({}) == "expected int32, found None");
  CHECK(Value(1 << 24).as<float>() == 0x1p24F);
  CHECK(Value(Int128{1} << 100U).as<double>() == 0x1p100);
  CHECK_THAT(misfit<float>((1 << 24) + 1), EndsWith("which it cannot hold exactly"));
  CHECK_THAT(misfit<double>(INT64_MAX), EndsWith("which it cannot hold exactly"));
  CHECK(Value(0.1).as<float>() == 0.1F);
  CHECK(std::isinf(Value(HUGE_VAL).as<float>()));
  CHECK(misfit<float>(1e39) == "expected float32, found 1e+39, which overflows it");
  CHECK_THAT(misfit<std::complex<float>>(std::complex(0.0, 1e39)), EndsWith("overflows it"));
  CHECK(Value(2).as<std::complex<float>>() == 2.0F);
  CHECK(stored(sk::float16(1.5)) == "1.5");
  CHECK_THAT(misfit<sk::float16>(1e5), EndsWith("which is outside its range"));
}

TEST_CASE("floats keep and compare every bit") {
  std::mt19937_64 random(1);
  std::vector<float> floats{-0.0F, std::bit_cast<float>(0x7F800001), std::bit_cast<float>(1)};
  while (floats.size() < 3000) {
    floats.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(random())));
  }
  CHECK(survives(floats));
  CHECK(!sk::equal(0.0, -0.0));
  CHECK(sk::equal(std::nan(""), std::nan("")));
}

TEST_CASE("whatever text saves, loads") {
  CHECK(stored(std::string("é\0", 3)) == "'é\\x00'");
  CHECK(stored(std::string("\xFF")) == "b'\\xff'");
  CHECK(stored(std::filesystem::path("a/b\xFE")) == "b'a/b\\xfe'");
  CHECK(stored(std::vector{std::byte{'a'}}) == "b'a'");
  CHECK(Value::list({1}).as<std::vector<std::byte>>() == std::vector{std::byte{1}});
  CHECK(misfit<std::vector<std::byte>>("a") == "expected bytes, found str");
  CHECK(sk::to_value("literal") == "literal");
}

TEST_CASE("containers are stored by what they mean") {
  CHECK(stored(std::vector{true, false}) == "[True, False]");
  CHECK(stored(std::deque{1, 2}) == "[1, 2]");
  CHECK(stored(std::list{1, 2}) == "[1, 2]");
  CHECK(stored(std::forward_list{1, 2}) == "[1, 2]");
  CHECK(stored(std::array<int, 0>{}) == "[]");
  CHECK(stored(std::set<int, std::greater<>>{1, -2}) == "{-2, 1}");
  CHECK(stored(std::unordered_set<std::string>{"b", "c", "a"}) == "{'a', 'b', 'c'}");
  CHECK(stored(std::unordered_multiset<int>{2, 1, 2}) == "[1, 2, 2]");
  CHECK(stored(std::unordered_map<int, int>{{1, 0}, {-5, 0}, {3, 0}}) == "{-5: 0, 1: 0, 3: 0}");
  CHECK(stored(std::multimap<int, int>{{1, 3}, {1, 2}}) == "[(1, 3), (1, 2)]");
  CHECK(stored(std::tuple{true, 1, std::tuple{}, std::complex(1.0F, -2.0F)}) ==
        "(True, 1, (), (1-2j))");
}

TEST_CASE("lists and tuples fit any sequence, and an error has the path") {
  using Pair = std::pair<int, int>;
  using Scores = std::map<float, Pair>;
  CHECK(Value::tuple({1, 2}).as<std::deque<int>>() == std::deque{1, 2});
  CHECK(Value::list({1, 2}).as<Pair>() == Pair(1, 2));
  CHECK(misfit<Pair>(Value::list({1, 2, 3})) == "expected 2 elements, found 3");
  CHECK(misfit<std::deque<int>>("ab") == "expected list[int32], found str");
  CHECK(misfit<std::unordered_set<std::string>>(Value::list({"a", "a"})) ==
        "[1]: expected distinct keys, found one that repeats");
  const Value pair = Value::list({1, 2});
  CHECK_THAT(misfit<Scores>(Value::dict({{1, pair}, {1.0, pair}})), EndsWith("one that repeats"));
  CHECK(misfit<std::map<std::string, Pair>>(Value::dict({{"a.b", Value::list({1, "x"})}})) ==
        "['a.b'][1]: expected int32, found str");
}

TEST_CASE("a duration keeps its unit, and loads into another where that is exact") {
  CHECK(stored(1500ms) == "Duration(count=1500, period=(1, 1000))");
  CHECK(sk::to_value(2s).as<std::chrono::milliseconds>() == 2000ms);
  CHECK(sk::to_value(1500ms).as<std::chrono::duration<double>>().count() == 1.5);
  CHECK_THAT(misfit<std::chrono::seconds>(sk::to_value(1500ms)), ContainsSubstring("exactly"));
  CHECK_THAT(misfit<std::chrono::milliseconds>(sk::to_value(std::chrono::seconds::max())),
             ContainsSubstring("exactly"));
}

TEST_CASE("a random engine continues its sequence, and is stored alike by every library") {
  CHECK(check_engine<std::mt19937>() == 0x1B2CAF14FB8F705E);
  CHECK(check_engine<std::mt19937_64>() == 0x5996FE11B88EE376);
  CHECK(check_engine<std::ranlux24>() == 0xA6B3FE7094CF4F28);
  CHECK(check_engine<std::knuth_b>() == 0x3DC7DAD6B404F112);
}

TEST_CASE("a twister is stored as NumPy's RandomState gives its own") {
  std::mt19937 engine(7);
  engine.discard(700);
  const auto words = sk::to_value(engine).at("state").as<std::vector<std::uint64_t>>();
  REQUIRE(words.size() == 625);
  CHECK(words[0] == 2259319302);
  CHECK(words[623] == 333829357);
  CHECK(words[624] == 76);
  CHECK((through_value(engine) == engine));
}

TEST_CASE("a state that is not this engine's is refused") {
  CHECK_THAT(misfit<std::mt19937>(sk::to_value(std::mt19937_64())),
             StartsWith("expected the state of this random engine"));
  CHECK(refuses_word<std::knuth_b>(1, UINT64_MAX));  // It indexes a table.
  CHECK(refuses_word<std::mt19937>(1, 625));
  CHECK(refuses_word<std::ranlux24>(1, 224));  // It would discard 2^64 - 1 outputs.
  CHECK(refuses_word<std::ranlux24>(2, 24));
  CHECK(refuses_word<std::ranlux24>(3, 2));
  CHECK_FALSE(refuses_word<std::ranlux24>(1, 23));
}
