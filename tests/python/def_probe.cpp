// def_probe.cpp: operators that hand back what `sk::python::def` has passed to them.
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include <statekit/python.hpp>

namespace py = pybind11;
namespace sk = statekit;

namespace def_probe {

enum class Reduction { Sum, Mean };

struct Options {
  int steps = 1;
};

struct Keeper {
  std::shared_ptr<const Options> options = std::make_shared<Options>();
};

/// statekit cannot store it.
class Counter {
 public:
  std::int64_t add(std::int64_t amount) noexcept { return count_ += amount; }
  [[nodiscard]] std::int64_t count() const { return count_; }
  void reset() & { count_ = 0; }
  [[nodiscard]] std::unique_ptr<Counter> fork() const& {
    return count_ != 0 ? std::make_unique<Counter>(*this) : nullptr;
  }

 private:
  std::int64_t count_ = 0;
};

struct Overheated : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace def_probe

namespace {

using namespace def_probe;  // NOLINT(*-using-namespace)
using enum sk::ArgType;
using sk::Value;
using sk::python::def;
using Pair = std::array<std::int64_t, 2>;

std::optional<Value> padding_by_name(const Value& name) {
  if (name == "valid") return 0;
  if (name == "wrong") return 0.5;
  if (name == "same") throw sk::ConversionError("'same' needs an odd kernel");
  return std::nullopt;
}

auto conv(const sk::Tensor& x, Pair stride, std::span<const std::int64_t> padding,
          const std::optional<sk::Tensor>& bias, bool flip, sk::DType dtype) noexcept {
  return std::tuple(x, stride, padding, bias, flip, dtype);
}

/// `name(x)`, and `name_by_bind(x)`, which takes the long way through a Value.
template <class T, class Owned = T>
void define_echo(py::module_& module, const sk::Signature& signature) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): arguments outlive the result.
  def(module, signature, [](const T& x) -> const T& { return x; });
  module.def((signature.name() + "_by_bind").c_str(), [signature](const py::args& args) {
    return sk::to_value(signature.bind(args).template get<Owned>(0));
  });
}

/// One for each C++ type that has a shortcut, under a parameter that Python describes.
void define_echoes(py::module_ module, const std::string& type, const py::list& casts,
                   std::size_t length, bool optional) {
  const auto arg_type = [](const std::string& name) { return *sk::enum_cast<sk::ArgType>(name); };
  sk::Arg x{.name = "x", .type = arg_type(type), .optional = optional, .length = length};
  for (const py::handle cast : casts) x.casts.push_back(arg_type(cast.cast<std::string>()));
  const auto define = [&]<class T, class Owned = T>(const char* name, std::type_identity<T>,
                                                    std::type_identity<Owned> = {}) {
    const sk::Signature signature(name, {x});
    try {
      define_echo<T, Owned>(module, signature);
    } catch (const sk::ConversionError& error) {
      module.attr(name) = error.what();
    }
  };
  using std::type_identity;
  using Ints = std::vector<std::int64_t>;
  define("bool", type_identity<bool>());
  define("int8", type_identity<std::int8_t>());
  define("int64", type_identity<std::optional<std::int64_t>>());
  define("float32", type_identity<float>());
  define("float64", type_identity<double>());
  define("string", type_identity<std::string>());
  define("view", type_identity<std::string_view>(), type_identity<std::string>());
  define("tensor", type_identity<sk::Tensor>());
  define("dtype", type_identity<sk::DType>());
  define("reduction", type_identity<Reduction>());
  define("pair", type_identity<Pair>());
  define("span", type_identity<std::optional<std::span<const std::int64_t>>>(),
         type_identity<std::optional<Ints>>());
  define("floats", type_identity<std::vector<double>>());
  define("bools", type_identity<std::vector<bool>>());
  define("strings", type_identity<std::vector<std::string>>());
  define("tensors", type_identity<std::vector<sk::Tensor>>());
}

void define_faulty(const py::module_& module, std::string_view fault) {
  const auto takes_int = [](int /*x*/) {};
  const auto takes_pair = [](Pair /*x*/) {};
  const std::map<std::string_view, sk::Signature> for_int{
      {"count", {"f", {{"x", Int}, {"y", Int}}}},
      {"kind", {"f", {{"x", Float}}}},
      {"none", {"f", {{.name = "x", .type = Int, .optional = true}}}},
      {"default", {"f", {{.name = "x", .type = Int, .default_value = std::int64_t{1} << 40}}}},
      {"name", {"f", {{"a b", Int}}}},
      {"taken", {"__doc__", {{"x", Int}}}}};
  const std::map<std::string_view, sk::Signature> for_pair{
      {"elements", {"f", {{"x", ListStr}}}},
      {"length", {"f", {{.name = "x", .type = TupleInt, .length = 3}}}},
      {"single", {"f", {{"x", TupleInt, {Int}}}}}};
  if (for_int.contains(fault)) return def(module, for_int.at(fault), takes_int);
  if (for_pair.contains(fault)) return def(module, for_pair.at(fault), takes_pair);
  def(module, {"f", {{"x", Int}}}, [](const py::object& /*x*/) {});
}

void define_overloads(const py::module_& module) {
  def(
      module, {"add", {{"x", Tensor}, {"other", Tensor, {Number}}}},
      [](const sk::Tensor& /*x*/, const sk::Tensor& /*other*/) { return "tensor"; }, "Of tensors.");
  def(module, {"add", {{"x", Tensor}, {"other", Int}}},
      [](const sk::Tensor& /*x*/, std::int8_t /*other*/) { return "int8"; });
  def(module, {"add", {{"x", Str}, {.name = "times", .type = Float, .casts = {Int}}}},
      [](std::string_view text, double /*times*/) {
        if (text == "fail") throw sk::ConversionError("from the body");
        return "str";
      });
  def(module, {"add", {{"x", Str}, {"times", Float}}},
      [](std::string_view /*text*/, double /*times*/) { return "never"; });
}

void define_objects(py::module_& module) {
  def(module, {"steps", {{"options"}}}, [](const Options& options) { return options.steps; });
  def(module, {"advance", {{"options"}}}, [](Options& options) { ++options.steps; });
  def(module, {"shared", {{.name = "options", .optional = true}}},
      [](std::shared_ptr<Options> options) { return options; });
  def(module, {"made", {}}, [] { return std::vector{Options{2}}; });
  def(module, {"owned", {}}, [] { return std::make_unique<Options>(Options{3}); });
  def(module, {"variables", {{"scope"}}}, [](const sk::Scope& scope) { return scope.size(); });
  def(module, {"same", {{"x"}}}, [](const py::object& x) { return x; });
  sk::python::bind<Keeper>(module);

  py::class_<Counter> counter(module, "Counter");
  counter.def(py::init());
  def(counter, {"add", {{.name = "amount", .type = Int, .default_value = 1}}}, &Counter::add);
  def(counter, {"add", {{"other"}}},
      [](Counter& self, const Counter* other) { return self.add(other->count()); });
  def(counter, {"count", {}}, &Counter::count);
  def(counter, {"reset", {}}, &Counter::reset);
  def(counter, {"fork", {}}, &Counter::fork);
}

}  // namespace

PYBIND11_MODULE(def_probe, module) {
  sk::python::bind<Reduction>(module);
  py::register_local_exception<Overheated>(module, "Overheated");
  module.def("define_echoes", &define_echoes);
  module.def("define_faulty", [](const py::module_& scope, const std::string& fault) {
    define_faulty(scope, fault);
  });
  define_overloads(module);
  define_objects(module);

  def(module,
      {"conv",
       {{"x", Tensor},
        {.name = "stride", .type = TupleInt, .casts = {ListInt}, .default_value = 1, .length = 2},
        {.name = "padding",
         .type = TupleInt,
         .default_value = "valid",
         .length = 2,
         .own_casts = {{Str, padding_by_name, "'valid'"}}},
        {.name = "bias", .type = Tensor, .optional = true},
        {.name = "flip", .type = Bool, .default_value = false, .keyword_only = true},
        {.name = "dtype",
         .type = Type,
         .casts = {Str},
         .default_value = sk::DType::Float32,
         .keyword_only = true}}},
      &conv, "Convolves.");
  def(module,
      {"scalars",
       {{"count", Int},
        {"scale", Float, {Int}},
        {"name", Str},
        {"number", Number},
        {.name = "size", .type = TupleInt, .length = 2},
        {.name = "how", .default_value = Reduction::Mean},
        {.name = "dtype", .type = Type, .casts = {Str}, .optional = true}}},
      [](int /*count*/, float /*scale*/, std::string_view /*name*/, const Value& /*number*/,
         const sk::Shape& /*size*/, Reduction how,
         std::optional<sk::DType> /*dtype*/) { return how; });
  def(module, {"value", {{"x"}}}, [](const Value& x) { return std::pair(x.kind(), x.dtype()); });
  def(module, {"width", {{"x", Number}}}, [](const Value& x) { return x.dtype(); });
  def(module, {"either", {{"x"}}}, [](std::variant<std::int64_t, std::string> x) { return x; });
  def(module, {"c_text", {{"x", Str}}}, [](const char* x) { return x; });
  def(module, {"twins", {{.name = "x", .type = TupleAny, .length = 2}}},
      [](const Value& x) { return x; });
  def(
      module, {"after", {{"texts", ListStr}, {"numbers", ListInt}, {"x", Tensor}}},
      [](std::span<const std::string> texts, std::span<const std::int64_t> numbers,
         const sk::Tensor& /*x*/) { return std::pair(texts, numbers); },
      py::call_guard<py::gil_scoped_release>());
  def(module, {"table", {{"x"}}}, [](std::map<std::string, int> x) { return x; });
  def(module, {"fill", {{"out", Tensor}, {"from", Float}}}, [](sk::Tensor& out, double from) {
    for (double& element : out.data<double>()) element = from++;
  });
  def(module, {"late", {{.name = "a", .type = Int, .default_value = 1}, {"b", Int}}},
      std::function<int(int, int)>([](int a, int b) { return a - b; }));
  def(module, {"tick", {}}, [count = std::make_unique<int>()]() mutable { return ++*count; });
  def(
      module, {"has_gil", {{"x", Tensor}}},
      [](const sk::Tensor& /*x*/) { return PyGILState_Check() != 0; },
      py::call_guard<py::gil_scoped_release>(), "Runs without the GIL.");
  def(
      module, {"fail", {{"how", Str}}},
      [](const std::string& how) {
        if (how == "own") throw Overheated("too hot");
        if (how == "statekit") throw sk::NotFoundError("no such thing");
        if (how == "standard") throw std::out_of_range("too far");
        const py::gil_scoped_acquire gil;
        py::module_::import("no_such_module");
      },
      py::call_guard<py::gil_scoped_release>());
}
