// extension.cpp: a consumer's own Python extension.
#include <statekit/python.hpp>

#include "run.hpp"

PYBIND11_MODULE(extension, module) {
  statekit::python::bind<Run>(module);
  module.def("sample_run", &sample_run);
}
