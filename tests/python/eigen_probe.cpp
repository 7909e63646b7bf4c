// eigen_probe.cpp: an extension whose struct has Eigen's matrices as fields.
#include <memory>
#include <optional>
#include <vector>

#include "statekit/adapters/eigen.hpp"
#include "statekit/python.hpp"

namespace sk = statekit;

namespace {

struct Probe {
  Eigen::Vector2f place{1, 2};
  std::optional<Eigen::VectorXf> speed = Eigen::Vector2f(1, 2);
  std::vector<Eigen::Vector2f> trail{{1, 2}};
  std::vector<sk::Tensor> readings{sk::Tensor::zeros({.shape = {2}})};
};

struct Sharing {
  std::shared_ptr<Eigen::Vector2f> place = std::make_shared<Eigen::Vector2f>(1, 2);
  sk::Variable variable;
};

}  // namespace

PYBIND11_MODULE(eigen_probe, module) {
  sk::python::bind<Probe>(module, sk::python::live_containers());
  module.def("set_place", [](sk::Variable& variable) { variable.set(Probe().place); });
  module.def("loaded_variable", [] {
    static Sharing sharing;  // Its matrix must outlive the call, to stay shared.
    sharing.variable.set(sharing.place);
    sharing = sk::decode<Sharing>(sk::encode(sharing));
    return sharing.variable;
  });
}
