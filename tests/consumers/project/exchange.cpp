// exchange.cpp: an extension that passes the package's own classes to and fro.
#include <exception>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <system_error>

#include <statekit/python.hpp>

namespace py = pybind11;
namespace sk = statekit;

namespace {

struct Layer {
  sk::TensorProperties properties;
  sk::DType dtype = sk::DType::Float16;
  std::shared_ptr<sk::ParamValue> weight;
  std::shared_ptr<Layer> next;
};

struct Overheated : sk::Error {
  using Error::Error;
};

struct Engine {
  sk::Scope scope;
};

}  // namespace

PYBIND11_MODULE(exchange, module) {
  module.attr("minor") = PYBIND11_VERSION_MINOR;
  module.def("wider",
             [](sk::DType dtype) { return dtype == sk::DType::Int8 ? sk::DType::Int16 : dtype; });
  module.def("device_of", [](const sk::Tensor& tensor) { return tensor.device(); });
  module.def("halved", [](const sk::Tensor& tensor) { return tensor.to(sk::DType::Float16); });
  module.def("fill", [](sk::Scope& scope, const std::shared_ptr<sk::ParamValue>& weight) {
    scope.create_var(weight->name())->set(weight);
  });
  module.def("same_const", [](std::shared_ptr<const sk::Scope> scope) { return scope; });
  module.def("is_null", [](const sk::Scope* scope) { return scope == nullptr; });
  module.def("same", [](sk::Scope* scope) { return scope; });
  module.def("child_of",
             [](const std::shared_ptr<sk::Scope>& scope) { return scope->new_scope(); });
  module.def("bag", [] {
    sk::Property bag;
    bag.set_int64("step", 7);
    return bag;
  });
  module.def("owned", [](const std::string& name) {
    return std::make_unique<sk::ParamValue>(name).release();
  });
  module.def("missing", [](const sk::Property& bag) { return bag.get_float("rate"); });
  module.def("converted", [](py::handle object) {
    const sk::DataConverter converter;
    return py::make_tuple(converter.wrap(converter.convert_data(object)),
                          converter.obj_type(object));
  });
  py::class_<Engine>(module, "Engine").def(py::init()).def_readonly("scope", &Engine::scope);
  py::register_exception<Overheated>(module, "Overheated");
  module.def("overheat", [] { throw Overheated("too hot"); });
  module.def("lose_file", [] {
    throw sk::IoError({.reason = "gone"},
                      std::make_error_code(std::errc::no_such_file_or_directory));
  });
  module.def("caught", [](py::handle object) -> std::string {
    try {
      return std::string(sk::kind_name(sk::DataConverter().convert_data(object).kind()));
    } catch (const sk::ConversionError& error) {
      return error.path();
    }
  });
  module.def("in_flight", [] { return std::uncaught_exceptions(); });
  module.def("copy_weight", [](sk::Scope& scope) {
    const sk::Tensor weight = scope.create_var("weight")->get<sk::Tensor>();
    scope.create_var("view")->set(weight);
    std::ostringstream text;
    text << 1.5 << ' ' << weight.shape();
    return text.str();
  });
  // Until this is called, only the casters have met the package.
  module.def("bind", [module] {
    sk::python::bind<Layer>(module)
        .def("widen", [](Layer& self) { self.dtype = sk::DType::Float64; })
        .def("fail", [](const Layer& /*self*/) { throw std::out_of_range("no such layer"); });
  });
}
