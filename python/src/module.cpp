// module.cpp: the extension module `statekit._native`. Each other source file adds its own part.
#include <pybind11/pybind11.h>

#include "statekit/core/version.hpp"
#include "statekit/python/cpython/imports.hpp"
#include "statekit/python/errors.hpp"
#include "statekit/python/registry.hpp"

PYBIND11_MODULE(_native, module) {
  namespace detail = statekit::python::detail;
  module.attr("_abi_tag") = detail::abi_tag();  // First: `import_statekit` reads it.
  module.attr("__version__") = statekit::detail::concat(
      STATEKIT_VERSION_MAJOR, ".", STATEKIT_VERSION_MINOR, ".", STATEKIT_VERSION_PATCH);
  // Also for modules that use only the casters, and so never register the errors themselves.
  pybind11::register_exception_translator(&detail::translate_error);
  statekit::python::define_all(module);
}
