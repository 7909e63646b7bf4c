// statekit.cpp: an extension that binds one struct. run.py times its compilation.
#include <cstdint>
#include <string>
#include <vector>

#include <statekit/python.hpp>

struct Stage {
  std::string name;
  std::int64_t steps = 0;
  double rate = 0.1;
  bool is_frozen = false;
  std::vector<std::int64_t> sizes;
};

PYBIND11_MODULE(stages, module) { statekit::python::bind<Stage>(module); }
