// all_members_test.cpp: what C++26 reflection adds. `./dev matrix reflection` runs it.
#include "statekit/reflect/all_members.hpp"

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "statekit/binary/restoring.hpp"
#include "statekit/reflect/enum.hpp"
#include "support/both_ways.hpp"
#include "support/catch.hpp"

#ifdef __cpp_impl_reflection

namespace sk = statekit;
using sk::Value;

namespace {

class Named : public std::enable_shared_from_this<Named> {
 public:
  explicit Named(std::string name = "") : name_(std::move(name)) {}
  virtual ~Named() = default;

 private:
  std::string name_;
};

class Counter {
 protected:
  int count_ = 0;
};

class Layer : public Named, private Counter {
 public:
  Layer() = default;
  Layer(std::string name, int count) : Named(std::move(name)), weights_{1, 2}, frozen_(1) {
    count_ = count;
  }

 private:
  std::vector<float> weights_;
  unsigned frozen_ : 1 = 0;
};

class Engine {
 public:
  explicit Engine(int& clock, int step) : clock_(clock), step_(step) {}
  [[nodiscard]] int now() const { return clock_; }

 private:
  int& clock_;
  std::mutex mutex_;
  int step_;
};

struct Plain {
  int id = 1;
  std::string text = "a";
};

class Hidden {
  int id = 1;
  std::string text = "a";
};

struct Amended {
  int size = 0;
  int rest = 0;
};

enum class Op { Add = 1, Plus = 1, Conv = 1000, Far = -70000 };
enum class Access : std::uint8_t { Read = 1, Write = 2, Both = 3 };

}  // namespace

template <>
struct sk::describe<Layer> : sk::all_members {};
template <>
struct sk::describe<Engine> : sk::all_members_but<"clock_", "mutex_"> {};
template <>
struct sk::describe<Hidden> : sk::all_members {
  static constexpr std::string_view name = "Plain";
};
template <>
struct sk::describe<Amended> : sk::all_members {
  static constexpr auto fields = std::tuple{field("width", &Amended::size).was("size")};
};
template <>
struct sk::describe<Access> {
  static constexpr bool flags = true;
};

namespace {

TEST_CASE("all_members stores private members, bit-fields and all bases") {
  CHECK(round_trip(Layer("fc", 3)) ==
        "Layer(name_='fc', count_=3, weights_=[1.0, 2.0], frozen_=1)");
  CHECK_THAT(refusal<Layer>(Value::dict({{"frozen_", 2}})),
             StartsWith("frozen_: expected a value that fits in 1 bits"));
}

TEST_CASE("all_members_but leaves members out, and fields amends the rest") {
  int clock = 5;
  Engine engine(clock, 0);
  sk::decode_into(sk::encode(Engine(clock, 7)), engine);
  CHECK(sk::repr(engine) == "Engine(step_=7)");
  CHECK(engine.now() == 5);
  CHECK(read_as<Amended>(Value::dict({{"size", 2}, {"rest", 3}})) == "Amended(width=2, rest=3)");
}

TEST_CASE("A class has the bytes of the aggregate with the same members") {
  CHECK(sk::encode(Hidden()) == sk::encode(Plain()));
}

TEST_CASE("Every enumerator is found, and a value keeps the name that C++20 gives it") {
  CHECK(round_trip(std::vector{Op::Plus, Op::Conv, Op::Far}) == "[Op.Add, Op.Conv, Op.Far]");
  CHECK(sk::enum_cast<Op>("Plus") == Op::Add);
  CHECK(sk::enum_values<Op>().size() == 3);
  CHECK(sk::enum_cast<Access>("Both") == Access::Both);
}

}  // namespace

#endif
