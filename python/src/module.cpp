// module.cpp: the extension module `statekit._native`.
#include <cstddef>

#include <pybind11/native_enum.h>
#include <pybind11/pybind11.h>

#include "native.hpp"
#include "statekit/python/errors.hpp"
#include "statekit/python/imports.hpp"
#include "statekit/tensor/device.hpp"
#include "statekit/tensor/dtype.hpp"

namespace statekit::python::detail {

void define_tensor_enums(py::module_& module) {
  py::native_enum<DType> dtypes(module, "DType", "enum.Enum", "The type of a tensor's elements.");
  for (std::size_t index = 0; index < core::dtype_count; ++index) {
    dtypes.value(std::string(core::dtype_table[index].name).c_str(), static_cast<DType>(index));
  }
  dtypes.finalize();
  py::native_enum<Device>(module, "Device", "enum.Enum", "Where a tensor's memory lives.")
      .value("CPU", Device::CPU)
      .value("GPU", Device::GPU)
      .finalize();
}

}  // namespace statekit::python::detail

PYBIND11_MODULE(_native, module) {
  namespace detail = statekit::python::detail;
  module.attr("_abi_tag") = detail::abi_tag;  // First: `import_statekit` reads it.
  statekit::python::register_errors();
  // Also for modules that use only the casters, and so never register the errors themselves.
  pybind11::register_exception_translator(&detail::translate_error);
  detail::define_tensor_enums(module);
  detail::define_tensor(module);
}
