// live_probe.cpp: an extension with live containers, and with classes that Python overrides.
#include <array>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "statekit/python.hpp"

namespace py = pybind11;
namespace sk = statekit;

namespace live {

struct Span {
  int width = 0;
  std::vector<int> marks;
};

struct Part {
  int size = 0;
  std::vector<int> marks;
  Span span;
  int unstored = 0;
};

/// It is bound before its owner, and without the option.
struct Early {
  std::vector<int> marks;
};

/// It cannot be copied although the trait says so, and moving it may throw.
struct Job {
  std::deque<std::unique_ptr<int>> steps;
};

struct Engine {
  std::vector<std::int32_t> tokens;
  std::vector<Part> parts;
  std::vector<std::vector<int>> rows;
  std::map<std::string, Part> named;
  std::unordered_map<int, std::vector<int>> by_id;
  std::set<std::string> tags;
  std::optional<std::vector<int>> maybe;
  std::optional<Part> spare;
  std::variant<int, std::vector<int>, Part> choice;
  std::vector<std::unique_ptr<Part>> owned;
  std::vector<std::shared_ptr<Part>> shared;
  std::vector<bool> mask;
  std::deque<Early> queue;
  std::list<std::string> names;
  std::array<float, 3> origin{};
  std::map<double, int> by_rate;
  std::set<float> rates;
  std::list<Job> jobs;
  int capacity = 1000000;
};

struct Posting {
  virtual ~Posting() = default;
};

struct Refund : Posting {};

struct Ledger {
  std::vector<std::pair<int, std::vector<int>>> entries;  ///< Nothing inside a tuple is live.
  std::unique_ptr<Posting> last;
};

struct Policy {
  Policy() = default;
  Policy(const Policy&) = default;
  Policy& operator=(const Policy&) = default;
  virtual ~Policy() = default;
  [[nodiscard]] virtual int act(int seen) const { return seen + bias; }
  int bias = 0;
};

struct Greedy : Policy {
  [[nodiscard]] int act(int seen) const override { return seen * gain; }
  int gain = 2;
};

struct Reward {
  virtual ~Reward() = default;
  [[nodiscard]] virtual int score() const = 0;
  int scale = 1;
};

struct Agent {
  std::shared_ptr<Policy> policy;
  std::vector<std::shared_ptr<Reward>> rewards;
  std::unique_ptr<Policy> own;
};

template <class Base>
struct PyPolicy : Base {
  using Base::Base;
  [[nodiscard]] int act(int seen) const override { PYBIND11_OVERRIDE(int, Base, act, seen); }
};

struct PyReward : Reward {
  [[nodiscard]] int score() const override { PYBIND11_OVERRIDE_PURE(int, Reward, score); }
};

}  // namespace live

using namespace live;  // NOLINT(*-using-namespace)

template <>
struct statekit::describe<Part> {
  static constexpr auto fields =
      std::tuple{field("size", &Part::size).doc("In tokens."), field("marks", &Part::marks),
                 field("span", &Part::span), skip(&Part::unstored)};
  static void validate(const Part& part) {
    for (const int mark : part.marks) {
      if (mark == 13) throw std::invalid_argument("a mark is unlucky");
    }
  }
};

template <>
struct statekit::describe<Engine> {
  static void validate(const Engine& engine) {
    auto load = static_cast<int>(engine.tokens.size() + engine.tags.size());
    for (const Part& part : engine.parts) load += part.size + part.span.width;
    for (const auto& [name, part] : engine.named) load += part.size;
    if (load > engine.capacity) throw std::invalid_argument("it is over capacity");
    if (!engine.tokens.empty() && engine.tokens.front() == -1)
      throw std::invalid_argument("it starts with padding");
  }
};

template <>
struct statekit::describe<Posting> {
  static constexpr auto fields = std::tuple{};
  using subtypes = statekit::subtypes<Refund>;
};

template <>
struct statekit::describe<Refund> {
  static constexpr auto fields = std::tuple{};
  using bases = statekit::bases<Posting>;
};

template <>
struct statekit::describe<Policy> {
  static constexpr auto fields = std::tuple{field("bias", &Policy::bias)};
  using subtypes = statekit::subtypes<Greedy>;
};

template <>
struct statekit::describe<Greedy> {
  static constexpr auto fields = std::tuple{field("gain", &Greedy::gain).required()};
  using bases = statekit::bases<Policy>;
};

template <>
struct statekit::describe<Reward> {
  static constexpr auto fields = std::tuple{field("scale", &Reward::scale)};
};

namespace {

void define_containers(py::module_& module) {
  sk::python::bind<Early>(module);
  sk::python::bind<Ledger>(module, sk::python::live_containers());
  sk::python::bind<Engine>(module, sk::python::live_containers())
      .def("reallocate",
           [](Engine& engine) {
             engine.parts = std::vector(engine.parts);
             engine.rows = std::vector(engine.rows);
             engine.named = std::map(engine.named);
             engine.by_id = std::unordered_map(engine.by_id);
           })
      .def("push_part", [](Engine& engine, int size) { engine.parts.emplace_back().size = size; })
      .def("drop_first_part", [](Engine& engine) { engine.parts.erase(engine.parts.begin()); })
      .def("rotate_queue",
           [](Engine& engine) {
             engine.queue.pop_front();
             engine.queue.emplace_back();
           })
      .def("reset", [](Engine& engine) { engine = Engine(); });
  sk::python::bind<Part>(module)
      .def(
          "grow", [](Part& part, int by) { return part.size += by; }, py::arg("by") = 1)
      .def("itself", [](Part& part) -> Part& { return part; })
      .def("show_to", [](Part& part, const py::function& viewer) { viewer(&part); })
      .def("__lt__", [](const Part& left, const Part& right) { return left.size < right.size; })
      .def(
          "__iter__", [](Part& part) { return py::make_iterator(part.marks); },
          py::keep_alive<0, 1>())
      .def_readwrite("unstored", &Part::unstored)
      .def_readwrite("extent", &Part::span);
  module.def("grow", [](Part& part) { ++part.size; });
  module.def("size_after",
             [](const Part& part, const py::function& callback) { return callback(), part.size; });
  sk::python::def(module, {"mark", {{"part", sk::ArgType::Any}, {"marks", sk::ArgType::ListInt}}},
                  [](Part& part, const std::vector<int>& marks) { part.marks = marks; });
  module.def("share", [](const std::shared_ptr<Part>& part) { return part->size; });
}

void define_trampolines(py::module_& module) {
  sk::python::bind<Policy, PyPolicy<Policy>>(module).def("act", &Policy::act);
  // These two are bound already, as a subtype and as a field's type.
  sk::python::bind<Greedy, Policy, PyPolicy<Greedy>>(module).def(
      py::init([](const std::string& text) {
        auto policy = std::make_shared<PyPolicy<Greedy>>();
        policy->gain = static_cast<int>(text.size());
        return policy;
      }));
  py::implicitly_convertible<py::str, Greedy>();
  sk::python::bind<Agent>(module)
      .def("adopt_greedy",
           [](Agent& agent, std::shared_ptr<Greedy> policy) { agent.policy = std::move(policy); })
      .def("adopt",
           [](Agent& agent, std::shared_ptr<Policy> policy) { agent.policy = std::move(policy); })
      .def("act", [](const Agent& agent, int seen) { return agent.policy->act(seen); })
      .def("score", [](const Agent& agent) { return agent.rewards.at(0)->score(); });
  sk::python::bind<Reward, PyReward>(module).def("score", &Reward::score);
}

}  // namespace

PYBIND11_MODULE(live_probe, module) {
  module.attr("uses_internals") = STATEKIT_DETAIL_PYBIND11_INTERNALS != 0;
  define_containers(module);
  define_trampolines(module);
}
