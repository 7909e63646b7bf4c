// operators.cpp: a tiny operator library for Python, over a Scope of parameters.
//
//   library = operators.Library()
//   library.add_parameter("gain", numpy.array([2.0, 3.0]))
//   operators.sum(library.scale(x, "gain"), axis=[0], keepdim=True)
#include <array>
#include <cstddef>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <statekit/python.hpp>

namespace {

namespace py = pybind11;
namespace sk = statekit;
using enum sk::ArgType;

std::vector<double> doubles(const sk::Tensor& tensor) {
  return tensor.to(sk::DType::Float64).to_vector<double>();
}

// Operators are plain C++. Their signatures, at the end of this file, check and cast the arguments,
// so each has one form to deal with.

sk::Tensor sum(const sk::Tensor& x, std::optional<std::span<const std::int64_t>> axes, bool keepdim,
               sk::DType dtype) {
  const auto rank = static_cast<std::int64_t>(x.shape().rank());
  std::vector<bool> reduced(x.shape().rank(), !axes);
  for (const std::int64_t axis : axes.value_or(std::span<const std::int64_t>())) {
    if (axis < -rank || axis >= rank) throw py::index_error("sum(): axis is out of range");
    reduced[static_cast<std::size_t>(axis < 0 ? axis + rank : axis)] = true;
  }
  sk::Shape shape;
  for (std::size_t axis = 0; axis < reduced.size(); ++axis) {
    if (!reduced[axis]) shape.push_back(x.shape()[axis]);
    if (reduced[axis] && keepdim) shape.push_back(1);
  }

  sk::Tensor result = sk::Tensor::zeros(shape, sk::DType::Float64);
  const std::span<double> totals = result.data<double>();
  const std::vector<double> elements = doubles(x);
  for (std::size_t index = 0; index < elements.size(); ++index) {
    std::size_t target = 0;
    for (std::size_t axis = reduced.size(), rest = index, step = 1; axis-- > 0;) {
      const auto size = static_cast<std::size_t>(x.shape()[axis]);
      if (!reduced[axis]) target += rest % size * std::exchange(step, step * size);
      rest /= size;
    }
    totals[target] += elements[index];
  }
  return result.to(dtype);
}

/// Surrounds a vector with zeros: so many before it, and so many after.
sk::Tensor pad(const sk::Tensor& x, std::array<std::uint32_t, 2> widths) {
  if (x.shape().rank() != 1) throw py::value_error("pad(): x must have one axis");
  std::vector<double> result = doubles(x);
  result.insert(result.begin(), widths[0], 0);
  result.insert(result.end(), widths[1], 0);
  return sk::Tensor::from(std::move(result));
}

/// A cast of the library's own.
std::optional<sk::Value> widths_by_name(const sk::Value& name) {
  if (name == "before") return sk::Value::tuple({1, 0});
  if (name == "after") return sk::Value::tuple({0, 1});
  return std::nullopt;
}

sk::Tensor add_number(const sk::Tensor& x, double other) {
  std::vector<double> result = doubles(x);
  for (double& element : result) element += other;
  return sk::Tensor::from(std::move(result), x.shape());
}

sk::Tensor add_tensor(const sk::Tensor& x, const sk::Tensor& other) {
  if (x.shape() != other.shape()) throw py::value_error("add(): the shapes differ");
  std::vector<double> result = doubles(x);
  const std::vector<double> others = doubles(other);
  for (std::size_t index = 0; index < result.size(); ++index) result[index] += others[index];
  return sk::Tensor::from(std::move(result), x.shape());
}

/// Operators that have parameters. A child library sees its parent's, and may shadow them.
class Library {
 public:
  explicit Library(std::shared_ptr<sk::Scope> scope = std::make_shared<sk::Scope>())
      : scope_(std::move(scope)) {}

  [[nodiscard]] Library child() const { return Library(scope_->new_scope()); }

  void add_parameter(const std::string& name, const sk::Tensor& value) {
    scope_->create_local_var(name)->set(sk::ParamValue(name, value));
  }

  /// x * parameter + bias, along the last axis.
  [[nodiscard]] sk::Tensor scale(const sk::Tensor& x, const std::string& name, double bias) const {
    const std::shared_ptr<sk::Variable> variable = scope_->get_var(name);
    if (!variable) throw sk::NotFoundError("scale(): there is no parameter " + name);
    const std::vector<double> gains = doubles(*variable->get<sk::ParamValue>().value());
    const std::size_t rank = x.shape().rank();
    if (rank == 0 || std::cmp_not_equal(x.shape()[rank - 1], gains.size())) {
      throw py::value_error("scale(): the last axis of x must be as long as " + name);
    }
    std::vector<double> result = doubles(x);
    for (std::size_t index = 0; index < result.size(); ++index) {
      result[index] = result[index] * gains[index % gains.size()] + bias;
    }
    return sk::Tensor::from(std::move(result), x.shape());
  }

 private:
  std::shared_ptr<sk::Scope> scope_;
};

// Python code that C++ runs. A DataConverter makes it a function Value, which any thread may call.

/// A host's converter is usually one for the whole process. It may outlive the interpreter.
sk::DataConverter& converter() {
  static std::optional<sk::DataConverter> shared;
  if (!shared) {
    sk::python::Host host{.tensors = sk::python::TensorStyle::NumPy};
    // Under `use_signature`, a primitive takes one float, or what can be cast to one.
    host.apply_signature = [](const sk::Value& function, py::handle primitive) {
      const sk::Signature signature(py::str(primitive.attr("name")), {{"x", Float, {Int, Tensor}}});
      return sk::make_function(
          signature.name(), [=](std::span<const sk::Value> arguments, const sk::Value& keywords) {
            return sk::call(function, {signature.bind(arguments, keywords)["x"]});
          });
    };
    shared.emplace(std::move(host));
    shared->add_converter(
        py::handle(reinterpret_cast<PyObject*>(&PyRange_Type)),
        [](py::handle range) { return py::tuple(py::cast<py::object>(range)).cast<sk::Value>(); });
  }
  return *shared;
}

/// Starts `function(*args)` on a C++ thread, and gives its deferred result.
sk::Value launch(py::handle function, const py::args& args) {
  return sk::make_deferred(std::async(
      std::launch::async,
      [run = converter().convert_data(function), arguments = converter().convert_deferred(args)] {
        return sk::call(run, sk::wait(arguments).elements());
      }));
}

/// The gradient of the sum of `function(x)`: by its backward, and by central differences.
std::pair<sk::Tensor, sk::Tensor> gradients(const sk::Value& function, const sk::Tensor& x) {
  const py::gil_scoped_release released;
  const auto out = sk::call(function, {x}).as<sk::Tensor>();
  const auto ones = sk::Tensor::from(std::vector<double>(doubles(out).size(), 1), out.shape());
  const sk::Value by_backward = sk::call(sk::backward_of(function), {x, out, ones});

  const auto total_at = [&](std::size_t index, double offset) {
    std::vector<double> point = doubles(x);
    point[index] += offset;
    const sk::Value y = sk::call(function, {sk::Tensor::from(std::move(point), x.shape())});
    double total = 0;
    for (const double element : doubles(y.as<sk::Tensor>())) total += element;
    return total;
  };
  constexpr double step = 1e-6;
  std::vector<double> slopes(static_cast<std::size_t>(x.numel()));
  for (std::size_t index = 0; index < slopes.size(); ++index) {
    slopes[index] = (total_at(index, step) - total_at(index, -step)) / (2 * step);
  }
  return {by_backward.at(0).as<sk::Tensor>(), sk::Tensor::from(std::move(slopes), x.shape())};
}

/// One entry of the converter table, by the names of its types: `(result,)`, or `()` for no fit.
sk::Value cast(py::handle argument, const std::string& to, const std::string& from) {
  const auto type = [](const std::string& name) {
    return sk::enum_cast<sk::ArgType>(name).value();
  };
  const sk::Converter<py::handle> convert =
      from.empty() ? sk::get_converter_by_type<py::handle>(type(to))
                   : sk::get_converter_by_type<py::handle>(
                         sk::combine_types_for_type_cast(type(from), type(to)));
  const std::optional<sk::Value> result = convert(argument);
  return result ? sk::Value::tuple({*result}) : sk::Value::tuple();
}

}  // namespace

PYBIND11_MODULE(operators, module) {
  using sk::python::def;
  def(module,
      {"sum",
       {{.name = "x", .type = Tensor, .casts = {Number, ListNumber, TupleNumber}},
        {.name = "axis", .type = TupleInt, .casts = {Int, ListInt, Tensor}, .optional = true},
        {.name = "keepdim", .type = Bool, .default_value = false},
        {.name = "dtype",
         .type = Type,
         .default_value = sk::DType::Float64,
         .keyword_only = true}}},
      &sum, "Adds up the elements along some axes, or all.",
      py::call_guard<py::gil_scoped_release>());
  def(module,
      {"pad",
       {{.name = "x", .type = Tensor},
        {.name = "widths",
         .type = TupleInt,
         .casts = {ListInt},
         .default_value = 1,
         .length = 2,
         .own_casts = {{Str, widths_by_name, "a side's name"}}}}},
      &pad);
  def(module, {"add", {{"x", Tensor}, {"other", Tensor}}}, &add_tensor);
  def(module, {"add", {{"x", Tensor}, {"other", Float, {Int}}}}, &add_number);

  py::class_<Library> library(module, "Library");
  library.def(py::init()).def("child", &Library::child);
  def(library, {"add_parameter", {{"name", Str}, {"value", Tensor}}}, &Library::add_parameter);
  def(library,
      {"scale",
       {{.name = "x", .type = Tensor},
        {.name = "parameter", .type = Str},
        {.name = "bias", .type = Float, .casts = {Int, Tensor}, .default_value = 0}}},
      &Library::scale);

  module.def("converter", &converter, py::return_value_policy::reference);
  module.def("launch", &launch);
  module.def("gradients", &gradients);
  module.def("cast", &cast, py::arg("argument"), py::arg("to"), py::arg("source") = "");
}
