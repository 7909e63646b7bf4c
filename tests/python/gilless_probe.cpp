// gilless_probe.cpp: an extension that declares no need of the GIL, and uses statekit only in
// calls.
#include "statekit/python.hpp"

namespace py = pybind11;
namespace sk = statekit;

PYBIND11_MODULE(gilless_probe, module, py::mod_gil_not_used()) {
  module.def("rank", [](const sk::Shape& shape) { return shape.rank(); });
  // Converting an int needs nothing of the package.
  module.def("doubled", [](const py::args& arguments) {
    const sk::Signature signature("doubled", {{.name = "number", .type = sk::ArgType::Int}});
    return 2 * signature.bind(arguments).get<int>(0);
  });
}
