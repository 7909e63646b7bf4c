// pybind11.cpp: the counterpart of statekit.cpp, with what `bind` gives written by hand.
#include <cstdint>
#include <string>
#include <vector>

#include <pybind11/operators.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace py = pybind11;

struct Stage {
  std::string name;
  std::int64_t steps = 0;
  double rate = 0.1;
  bool is_frozen = false;
  std::vector<std::int64_t> sizes;

  bool operator==(const Stage&) const = default;
};

PYBIND11_MODULE(stages, module) {
  using Sizes = std::vector<std::int64_t>;
  py::class_<Stage>(module, "Stage")
      .def(py::init<std::string, std::int64_t, double, bool, Sizes>(), py::arg("name") = "",
           py::arg("steps") = 0, py::arg("rate") = 0.1, py::arg("is_frozen") = false,
           py::arg("sizes") = Sizes())
      .def_readwrite("name", &Stage::name)
      .def_readwrite("steps", &Stage::steps)
      .def_readwrite("rate", &Stage::rate)
      .def_readwrite("is_frozen", &Stage::is_frozen)
      .def_readwrite("sizes", &Stage::sizes)
      .def(py::self == py::self)  // NOLINT(misc-redundant-expression)
      .def("__repr__",
           [](const Stage& self) {
             return py::str("Stage(name={!r}, steps={}, rate={}, is_frozen={}, sizes={})")
                 .format(self.name, self.steps, self.rate, self.is_frozen, self.sizes);
           })
      .def(py::pickle(
          [](const Stage& self) {
            return py::make_tuple(self.name, self.steps, self.rate, self.is_frozen, self.sizes);
          },
          [](const py::tuple& state) {
            return Stage{state[0].cast<std::string>(), state[1].cast<std::int64_t>(),
                         state[2].cast<double>(), state[3].cast<bool>(), state[4].cast<Sizes>()};
          }));
}
