// plans.cpp: the extension that the manual shows, and types for the rest of the adaptor.
#include <nanobind/stl/optional.h>  // The fields of other containers do without such a header.

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <statekit/nanobind.hpp>

namespace nb = nanobind;
namespace sk = statekit;

struct Stage {
  std::int64_t steps = 0;
};

struct Plan {
  Stage warmup;
  std::vector<Stage> stages;
};

namespace {

// These two are stored as their namesakes in tests/python/bound_types.hpp are.
enum class Mode { Train, Eval };

struct Item {
  std::int8_t size = 1;
  std::string name = "item";
  Mode mode = Mode::Eval;
  int cache = 0;
};

enum class Access : std::uint8_t { None = 0, Read = 1, Write = 2 };

struct Unit {
  virtual ~Unit() = default;
  [[nodiscard]] virtual int outputs() const = 0;
};

struct Dense : Unit {
  [[nodiscard]] int outputs() const override { return width; }

  int width = 1;
  int resizes = 0;
  sk::Tensor weight;
};

struct Gated : Dense {};

struct Hint {
  int level = 0;
};

struct HintedStage : Hint, Stage {};

/// Its state is a copy.
struct Scale {
  double factor = 1;
};

struct Holder {
  std::shared_ptr<Item> shared;
  std::vector<Item> items;
  std::map<std::pair<int, int>, std::vector<bool>> masks;
  std::set<std::string> tags;
  std::optional<double> lambda;
  std::variant<std::int32_t, std::uint64_t> choice;
  std::vector<std::unique_ptr<Unit>> units;
  Access access = Access::None;
  std::chrono::seconds patience{0};
  Scale scale;
  sk::Value extra;
};

}  // namespace

template <>
struct statekit::adapt<Scale> {
  static Tensor get_state(const Scale& scale) { return Tensor::from({scale.factor}); }
  static Scale from_state(const Tensor& state) { return {state.to_vector<double>().at(0)}; }
};

template <>
struct statekit::describe<HintedStage> {
  using bases = statekit::bases<Hint, Stage>;
  static constexpr std::tuple<> fields{};
};

template <>
struct statekit::describe<Access> {
  static constexpr bool flags = true;
};

template <>
struct statekit::describe<Item> {
  static constexpr auto fields =
      std::tuple{field("size", &Item::size).was("count").doc("In bytes."), skip(&Item::cache)};
  static void validate(const Item& item) {
    if (item.size == 13) throw std::invalid_argument("size is unlucky");
  }
};

template <>
struct statekit::describe<Unit> {
  using subtypes = statekit::subtypes<Dense>;
};

template <>
struct statekit::describe<Dense> {
  static constexpr auto fields =
      std::tuple{field(
                     "width", [](const Dense& dense) { return dense.width; },
                     [](Dense& dense, int width) {
                       if (width < 1) throw std::invalid_argument("no outputs");
                       dense.width = width;
                       ++dense.resizes;
                     })
                     .required(),
                 field("weight", &Dense::weight)};
};

NB_MODULE(plans, m) {
  sk::nanobind::bind<Stage>(m).def("extend", [](Stage& stage) { ++stage.steps; });
  sk::nanobind::bind<Plan>(m);

  sk::nanobind::bind<Item>(m, "Item", nb::dynamic_attr()).def_rw("cache", &Item::cache);
  sk::nanobind::bind<Holder>(m);
  sk::nanobind::bind<Plan>(m).def("__init__", [](Plan* plan, std::size_t count) {
    new (plan) Plan{.warmup = {}, .stages = std::vector<Stage>(count)};
  });
  sk::nanobind::bind<Dense, Unit>(m)
      .def_ro("resizes", &Dense::resizes)
      .def("outputs", &Dense::outputs);
  nb::class_<Gated, Dense>(m, "Gated").def(nb::init<>());
  m.def("bind_second_base",
        [](nb::handle scope) { sk::nanobind::bind<HintedStage, Stage>(scope); });
  m.def("same_value", [](sk::Value value) { return value; }, nb::arg().none());
  m.def("show_value", [](const sk::Value& value) { return nb::str(sk::repr(value).c_str()); });
  m.def("same_tensor", [](std::optional<sk::Tensor> tensor) { return tensor; }, nb::arg().none());
  m.def("as_bfloat16", [](const sk::Tensor& tensor) { return tensor.to(sk::DType::BFloat16); });
  m.def("reversed", [](const sk::Shape& shape) { return sk::Shape{shape[1], shape[0]}; });
  m.def("decode", [](const nb::bytes& message) {
    return sk::decode(std::string_view(message.c_str(), message.size()));
  });
}
