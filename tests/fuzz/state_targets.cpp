// state_targets.cpp: statekit's own encoding, read into a Value and into a struct.
#include <array>
#include <chrono>
#include <complex>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "fuzz/harness.hpp"
#include "statekit/statekit.hpp"

namespace statekit::fuzz {
namespace {

enum class Access : std::uint8_t { Read = 1, Write = 2 };

struct Unit {
  virtual ~Unit() = default;
};

struct Dense : Unit {
  Tensor weight;
  std::int16_t width = 1;
};

struct Branch {
  std::vector<std::shared_ptr<Branch>> children;
  std::unique_ptr<Branch> next;
  std::variant<std::monostate, std::int32_t, std::int64_t, std::string, std::vector<float>> label;
};

/// Plain records have a reader of their own.
struct Row {
  std::int32_t id = 0;
  float score = 0;
  bool kept = false;
  std::string name;
  Access access = Access::Read;
  std::vector<std::int16_t> ids;
  std::array<double, 2> range{};
  TensorProperties properties;
  std::optional<std::pair<int, int>> cell;
  std::variant<std::monostate, std::int8_t, std::uint64_t, std::vector<std::string>> note;
  std::map<std::string, std::set<std::int16_t>> groups;
};

/// These are stored as packed rows, and the memory of a `Spark` is a row.
struct Spark {
  std::array<float, 2> position{};
  std::int16_t charge = 0;
  std::uint8_t kind = 0;
  bool alive = false;
};

struct Trail {
  std::vector<Spark> sparks;
  std::optional<double> energy;
};

/// One field for each way in which a type is read.
struct Run {
  std::vector<Row> rows;
  std::vector<Spark> sparks;
  std::vector<Trail> trails;
  std::optional<std::optional<DType>> dtype;
  std::tuple<bool, std::complex<float>, std::chrono::milliseconds> parts;
  std::set<std::string> tags;
  std::map<std::uint64_t, std::shared_ptr<Unit>> units;
  Branch tree;
  std::minstd_rand random;
  Property property;
  std::optional<ParamValue> parameter;
  std::shared_ptr<Scope> scope;
  Value extra;
};

}  // namespace
}  // namespace statekit::fuzz

template <>
struct statekit::describe<statekit::fuzz::Access> {
  static constexpr bool flags = true;
};

template <>
struct statekit::describe<statekit::fuzz::Unit> {
  static constexpr std::tuple<> fields{};
  using subtypes = statekit::subtypes<fuzz::Dense>;
};

template <>
struct statekit::describe<statekit::fuzz::Dense> {
  static constexpr auto fields = std::tuple{field("weight", &fuzz::Dense::weight),
                                            field("width", &fuzz::Dense::width).was("size")};
  static constexpr int version = 1;
  static void upgrade(Value& stored, int /*from*/) { stored.erase("bias"); }
  static void validate(const fuzz::Dense& dense) {
    if (dense.width == 0) throw std::invalid_argument("expected a width");
  }
};

namespace statekit::fuzz {
namespace {

/// The copy ends where the message does, so that AddressSanitizer sees any read past it.
std::vector<unsigned char> resealed(std::string_view input) {
  const std::string message = reseal_state(std::string(input));
  return {message.begin(), message.end()};
}

template <class T>
void require_comes_back(const T& state, const LoadOptions& options) {
  require(detail::is_utf8(repr(state)), "what decodes prints as UTF-8");
  const Limits limits{.max_depth = options.limits.max_depth};
  const Bytes bytes = encode(state, {.limits = limits});
  const T again = decode<T>(bytes, {.limits = limits});
  require(equal(state, again), "what decodes comes back equal");
  require(encode(again) == bytes, "what comes back has the same bytes");
}

template <class T>
bool check(std::string_view input, const LoadOptions& options) {
  T state;
  if (!decodes([&] { state = decode<T>(resealed(input), options); })) return false;
  // A struct has fields that its input need not have, so it may nest deeper than that did.
  require_comes_back(state, std::is_same_v<T, Value> ? options : LoadOptions());
  return true;
}

/// A whole `Run`, and single fields in dicts, some as an older program would have written them.
std::vector<std::string> run_seeds() {
  const Tensor weight = Tensor::from<float>({0, 1, 2, 3, 4, 5}, {2, 3});
  const auto dense = std::make_shared<Dense>();
  dense->weight = weight.transpose(0, 1);
  const auto leaf = std::make_shared<Branch>(Branch{{}, {}, std::vector<float>{1, 2}});
  const Row row{-70000,
                0.5,
                true,
                "row",
                static_cast<Access>(3),
                {-300, 2},
                {0.1, 2},
                {{2, 3}},
                std::pair{1, -2},
                std::int8_t{3},
                {{"a", {1, 2}}}};
  const Spark spark{{0.5, 2}, 300, 7, true};
  Run run{.rows = {row, {}, row},
          .sparks = std::vector(128, spark),
          .trails = std::vector(128, Trail{{spark}, 0.1}),
          .dtype = DType::Int8,
          .parts = {true, {1, 2}, std::chrono::milliseconds(5)},
          .tags = {"a", "b"},
          .units = {{1, dense}, {2, dense}, {3, std::make_shared<Unit>()}, {4, nullptr}},
          .tree = {{leaf, leaf}, std::make_unique<Branch>(Branch{{}, {}, std::int64_t{7}}), "root"},
          .random{},
          .property{},
          .parameter = ParamValue(),
          .scope = std::make_shared<Scope>(std::make_shared<Scope>()),
          .extra = Value::ref(Value::set_of({1, Value::tuple({"a", 0.5})}))};
  run.property.set_tensor("w", weight);
  run.property.set_int64(3);
  run.parameter->set_value(weight);
  run.scope->create_var("extra")->set(run.extra);

  std::vector<std::string> seeds{std::string(detail::chars_of(encode(run)))};
  Value fields = decode(seeds[0]);
  const Value older = Value::record("Dense", {{"size", 2}, {"bias", weight}, {"weight", weight}});
  fields.set("units", Value::dict({{0, older}}));
  const auto add = [&](const Value::Item& field) {
    seeds.emplace_back(detail::chars_of(encode(Value::dict({field}))));
  };
  for (const Value::Item& field : fields.items()) add(field);
  const Value other = Value::record("Row", {{"name", "a"}, {"gone", 0.5}, {"id", 300}});
  add({"rows", Value::list({other, other, other})});
  const Value changed = Value::record("Spark", {{"alive", true}, {"gone", 1}, {"charge", -1}});
  for (const char* name : {"sparks", "extra", "unknown"})
    add({name, Value::list(std::vector(128, changed))});
  return seeds;
}

/// Any field may be missing, so that small inputs decode.
bool check_run(std::string_view input, const LoadOptions& options) {
  LoadOptions lenient = options;
  lenient.allow_missing_tensors = true;
  return check<Run>(input, lenient);
}

}  // namespace

void require_round_trip(const Value& value, const LoadOptions& options) {
  require_comes_back(value, options);
}

std::vector<Target> state_targets() {
  return {{"value", &check<Value>, &repair_state, {".sk"}, &run_seeds},
          {"struct", &check_run, &repair_state, {".sk"}, &run_seeds}};
}

}  // namespace statekit::fuzz
