// errors.hpp: raising statekit's C++ errors as the Python classes of the same names.
#pragma once

#include "statekit/python/package/interface.hpp"

namespace statekit::python {

/// Makes the calling extension module raise `statekit.Error` and its subclasses for their C++
/// namesakes. It may be called any number of times. `bind` and `define_all` call it.
[[gnu::visibility("hidden")]] inline void register_errors() { detail::register_translator(); }

}  // namespace statekit::python
