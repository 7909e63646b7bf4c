// derived_probe.cpp: a second extension, whose class derives from one of the first's.
#include <memory>

#include <pybind11/stl.h>

#include "bound_types.hpp"

PYBIND11_MODULE(derived_probe, module) {
  pybind11::module_::import("bind_probe");

  statekit::python::bind<probe::Gate, probe::Unit>(module);
  module.def("make_gate",
             []() -> std::shared_ptr<probe::Unit> { return std::make_shared<probe::Gate>(); });
  module.def("sizes", [](const std::vector<probe::Item>& items) {
    std::vector<int> sizes;
    sizes.reserve(items.size());
    for (const probe::Item& item : items) sizes.push_back(item.size);
    return sizes;
  });
}
