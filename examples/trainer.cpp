// trainer.cpp: a Python extension that binds its own struct, and shares tensors and scopes with
// the statekit package, from which it is built apart.
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include <statekit/python.hpp>

namespace py = pybind11;
namespace sk = statekit;

namespace trainer {

enum class Schedule { Constant, Inverse };

struct Optimizer {
  float lr = 0.5F;
  std::int64_t step = 0;
  Schedule schedule = Schedule::Constant;
  std::map<std::string, sk::Tensor> velocities;
};

namespace {

/// One step of SGD with momentum on the parameter `name`, in place. Gives its tensor.
sk::Tensor update(Optimizer& optimizer, const sk::Scope& scope, const std::string& name,
                  const sk::Tensor& gradient) {
  const std::shared_ptr<sk::Variable> variable = scope.get_var(name);
  if (!variable) throw sk::NotFoundError("the scope has no parameter " + sk::repr(name));
  sk::Tensor weight = variable->get<sk::ParamValue>().value().value_or(sk::Tensor());
  if (gradient.shape() != weight.shape()) {
    throw sk::ConversionError("expected a gradient of shape " + sk::repr(weight.shape()) +
                              ", found " + sk::repr(gradient.shape()));
  }
  sk::Tensor& stored = optimizer.velocities[name];
  if (stored.properties() != weight.properties() || !stored.defined()) {
    stored = sk::Tensor::zeros(weight.properties());
  }
  const auto time = static_cast<float>(++optimizer.step);
  const float rate = optimizer.schedule == Schedule::Inverse ? optimizer.lr / time : optimizer.lr;
  const auto slope = gradient.to_vector<float>();
  const auto velocity = stored.data<float>();
  const auto value = weight.data<float>();
  for (std::size_t at = 0; at < value.size(); ++at) {
    velocity[at] = 0.5F * velocity[at] + slope[at];
    value[at] -= rate * velocity[at];
  }
  return weight;
}

/// A scope that belongs to this library, and so outlives the interpreter.
const std::shared_ptr<sk::Scope>& globals() {
  static const auto scope = std::make_shared<sk::Scope>();
  return scope;
}

}  // namespace
}  // namespace trainer

PYBIND11_MODULE(trainer, module) {
  sk::python::bind<trainer::Optimizer>(module).def("update", &trainer::update, py::arg("scope"),
                                                   py::arg("name"), py::arg("gradient"));
  module.def("globals", &trainer::globals);
}
