// runtime_probe.cpp: the C++ side of variables that Python also uses, in a module of its own.
#include <memory>
#include <vector>

#include <statekit/python.hpp>

namespace sk = statekit;

namespace {

using Parameter = std::shared_ptr<sk::ParamValue>;

struct Counter {
  int count = 0;
};

}  // namespace

PYBIND11_MODULE(runtime_probe, module) {
  sk::python::bind<sk::Scope>(module);
  module.def("static_scope", [] {
    static const auto scope = std::make_shared<sk::Scope>();
    return scope;
  });
  module.def("set_int", [](sk::Variable& variable, int value) { variable.set(value); });
  module.def("get_int", [](const sk::Variable& variable) {
    return variable.is_type<int>() ? variable.get<int>() : -1;
  });
  module.def("set_parameter", [](sk::Variable& variable) { variable.set(sk::ParamValue()); });
  module.def("rename", [](sk::Variable& variable, const char* name) {
    variable.get_mutable<sk::ParamValue>().set_name(name);
  });
  module.def("parameter", [](const sk::Variable& variable) { return variable.get<Parameter>(); });
  module.def("first_shared", [](const sk::Variable& variable) {
    return variable.get<std::vector<Parameter>>().at(0);
  });
  module.def("first_name", [](const sk::Variable& variable) {
    return variable.get<std::vector<sk::ParamValue>>().at(0).name();
  });
  module.def("count_up", [](const sk::Variable& variable) {
    return ++variable.get<std::shared_ptr<Counter>>()->count;
  });
}
