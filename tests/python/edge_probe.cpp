// edge_probe.cpp: an extension whose types and definitions are of the less usual kinds.
#include <array>
#include <atomic>
#include <bitset>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <queue>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "statekit/python.hpp"

namespace py = pybind11;
namespace sk = statekit;

/// The first extension has another type of this name.
namespace probe {
enum class Mode { Eval, Train };
}  // namespace probe

namespace {

enum class Grade : char { Good = 'g', Poor = 'p' };

struct Left {
  enum class Side { In, Out };
};
struct Right {
  enum class Side { Up, Down };
};

class Seed {
 public:
  explicit Seed(int number) : number_(number) {}
  [[nodiscard]] int number() const { return number_; }

 private:
  int number_;
};

/// It has no default value.
struct Seeded {
  Seed seed;
  int draws = 2;
};

/// Derived by a plain `py::class_`.
struct Tallied : Seeded {
  int tally = 0;
};

/// Pickled by a `py::pickle` of the user's.
struct Legacy {
  int count = 0;
};

struct Plant {
  Plant() = default;
  Plant(const Plant&) = default;
  Plant& operator=(const Plant&) = default;
  virtual ~Plant() = default;
  int height = 0;
};

/// Bound before its base.
struct Tree : Plant {};

struct Body {
  int id = 0;
};

/// Only `bind` names its base.
struct Ball : Body {
  Ball() {}  // NOLINT(*-use-equals-default): it must be no aggregate.
  int radius = 1;
};

struct Mixed {
  Grade grade = Grade::Poor;
  Left::Side left = Left::Side::Out;
  Right::Side right = Right::Side::Down;
  std::shared_ptr<const Legacy> viewed;
  std::shared_ptr<Legacy> edited;
  std::vector<std::chrono::milliseconds> waits;
  std::optional<std::array<float, 2>> range;
  std::shared_ptr<Plant> plant;
};

enum class Ticket : unsigned {};

struct Tally {
  std::atomic<int> count{0};
};

/// It cannot be moved.
struct Desk {
  int width = 1;
  int area = 0;
  Ticket ticket{};
  sk::DType dtype = sk::DType::Float32;
  std::map<int, std::string> labels;
  std::bitset<4> open;
  std::queue<int> waiting;
  std::chrono::sys_seconds opened;
  std::atomic<int> served{0};
  std::vector<std::atomic<int>> loads;
  Tally tally;
  std::mutex mutex;
};

}  // namespace

template <>
struct statekit::describe<Ticket> {
  static constexpr bool as_integer = true;
};

template <>
struct statekit::describe<Desk> {
  static constexpr auto fields =
      std::tuple{field("width", &Desk::width).required().doc("In metres."), skip(&Desk::mutex)};
  static void after_load(Desk& desk) { desk.area = desk.width * desk.width; }
};

template <>
struct statekit::adapt<Seed> {
  static int get_state(const Seed& seed) { return seed.number(); }
  static Seed from_state(int number) { return Seed(number); }
};

template <>
struct statekit::describe<Plant> {
  static constexpr auto fields = std::tuple{field("height", &Plant::height)};
  using subtypes = statekit::subtypes<Tree>;
};

template <>
struct statekit::describe<Tree> {
  static constexpr auto fields = describe<Plant>::fields;
};

template <>
struct statekit::describe<Body> {
  static constexpr auto fields = std::tuple{field("id", &Body::id)};
  static void validate(const Body& body) {
    if (body.id < 0) throw std::invalid_argument("an id cannot be negative");
  }
};

template <>
struct statekit::describe<Ball> {
  static constexpr auto fields = std::tuple{field("radius", &Ball::radius)};
};

PYBIND11_MODULE(edge_probe, module) {
  sk::python::bind<Ball, Body>(module);
  sk::python::bind<Tree>(module).def(py::init([](int metres) {
                                       Tree tree;
                                       tree.height = 100 * metres;
                                       return tree;
                                     }),
                                     py::prepend());
  sk::python::bind<Seeded>(module);
  sk::python::bind<Desk>(module);
  py::class_<Tallied, Seeded, std::shared_ptr<Tallied>>(module, "Tallied").def(py::init([] {
    return Tallied{{Seed(1)}, 5};
  }));
  sk::python::bind<Legacy>(module).def(
      py::pickle([](const Legacy& legacy) { return py::make_tuple(legacy.count); },
                 [](const py::tuple& state) { return Legacy{state[0].cast<int>()}; }));
  sk::python::bind<Mixed>(module).def("wait", [](Mixed& mixed, int count) {
    for (int at = 0; at < count; ++at) mixed.waits.emplace_back(at);
  });
  module.def("bind_mode", [](const py::object& scope) { sk::python::bind<probe::Mode>(scope); });
}
