// tensor_probe.cpp: a user's extension, built apart from statekit's, that uses tensors and errors.
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/python/data_converter.hpp"
#include "statekit/python/errors.hpp"
#include "statekit/python/tensor_casters.hpp"

namespace py = pybind11;
namespace sk = statekit;
namespace adaptor = statekit::python::detail;

namespace {

sk::Tensor kept;  // Destroyed after the interpreter has exited.

struct Overheated : sk::Error {
  using Error::Error;
};

void fail(const std::string& kind) {
  sk::ErrorDetails details{
      .reason = "bad", .path = "a[1].b", .offset = 7, .hint = "why", .file = "run.sk"};
  if (kind == "DecodeError") throw sk::DecodeError(details);
  if (kind == "EncodeError") throw sk::EncodeError(details);
  if (kind == "ConversionError") throw sk::ConversionError(details);
  if (kind == "NotFoundError") throw sk::NotFoundError(details);
  if (kind == "IoError") throw sk::IoError(details);
  if (kind == "MisfitError") throw sk::detail::MisfitError(details);
  if (kind == "Overheated") throw Overheated(details);
  throw sk::Error(details);
}

}  // namespace

PYBIND11_MODULE(tensor_probe, module) {
  sk::python::register_errors();
  py::register_local_exception<Overheated>(module, "Overheated");
  sk::python::register_errors();  // A second call must not come before the module's own class.
  module.def("fail", &fail);
  module.def("fail_plainly", [](const std::string& reason) { throw sk::Error(reason); });
  module.def("fail_io", [](int number, const std::string& file) {
    throw sk::IoError({.reason = "cannot open", .file = file}, {number, std::system_category()});
  });

  module.def("same", [](const sk::Tensor& tensor) { return tensor; });
  module.def("set_first", [](sk::Tensor tensor, float value) { tensor.data<float>()[0] = value; });
  module.def("tail",
             [](const sk::Tensor& tensor) { return tensor.slice(0, 1, tensor.shape()[0]); });
  module.def("zeros", [](const sk::Shape& shape) { return sk::Tensor::zeros({shape}); });
  module.def("shape_of", [](const sk::Tensor& tensor) { return tensor.shape(); });
  module.def("keep", [](sk::Tensor tensor) { kept = std::move(tensor); });
  // The GIL stays held, so a release that waited for it would never end.
  module.def("drop_on_a_thread", [] { std::thread([] { kept = {}; }).join(); });

  module.def("is_array",
             [](py::handle object) { return adaptor::package().is_array(object.ptr()); });
  module.def("to_host",
             [](py::handle object) { return adaptor::package().to_tensor(object.ptr(), true); });
  module.def("as_numpy", [](const sk::Tensor& tensor) {
    return statekit::DataConverter().to_python(tensor, adaptor::TensorStyle::NumPy);
  });
}
