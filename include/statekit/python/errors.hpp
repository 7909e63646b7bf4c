// errors.hpp: raising statekit's C++ errors as the Python classes of the same names.
#pragma once

#include <utility>

#include "statekit/python/package/interface.hpp"

namespace statekit::python {

/// Makes the calling extension module raise `statekit.Error` and its subclasses for their C++
/// namesakes. It may be called any number of times. `bind`, `def` and `define_all` call it.
[[gnu::visibility("hidden")]] inline void register_errors() {
  static bool registered = false;  // Each module has its own, as the function is hidden.
  if (!std::exchange(registered, true))
    py::register_local_exception_translator(&detail::translate_error);
}

}  // namespace statekit::python
