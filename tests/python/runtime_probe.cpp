// runtime_probe.cpp: the C++ side of variables that Python also uses, in a module of its own.
#include <atomic>
#include <future>
#include <memory>
#include <thread>
#include <vector>

#include <statekit/python.hpp>

namespace sk = statekit;

namespace {

using Parameter = std::shared_ptr<sk::ParamValue>;

struct Counter {
  int count = 0;
};

/// Reading it says when it has the lock of its load, and only then meets a Python object.
struct Gate {
  int unused = 0;
};

struct Gated {
  Gate gate;
  Parameter parameter;
};

struct Nest {
  std::vector<std::shared_ptr<sk::Scope>> scopes;
  std::shared_ptr<Nest> next;
};

std::atomic<bool> gate_reached{false};

}  // namespace

template <>
struct statekit::describe<Gate> {
  static void validate(const Gate& /*gate*/) { gate_reached = true; }
};

namespace {

/// This thread keeps the GIL until the other has the lock of the load, and then asks for that lock.
bool read_in_two_threads(const sk::Variable& variable) {
  auto other = std::async(std::launch::async, [&] { return &variable.get<Gated>(); });
  while (!gate_reached) std::this_thread::yield();
  return &variable.get<Gated>() == other.get();
}

}  // namespace

PYBIND11_MODULE(runtime_probe, module) {
  sk::python::bind<sk::Scope>(module);
  sk::python::bind<Nest>(module);
  module.def("static_scope", [] {
    static const auto scope = std::make_shared<sk::Scope>();
    return scope;
  });
  module.def("set_nest",
             [](sk::Variable& variable, const std::shared_ptr<Nest>& nest) { variable.set(nest); });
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
  module.def("read_in_two_threads", &read_in_two_threads);
  module.def("wrapped_call", [](pybind11::handle function) {
    const sk::DataConverter converter;
    return converter.wrap(sk::make_deferred(std::async(
        std::launch::async, [run = converter.convert_data(function)] { return sk::call(run); })));
  });
  module.def("count_up", [](const sk::Variable& variable) {
    return ++variable.get<std::shared_ptr<Counter>>()->count;
  });
}
