// header_digest.hpp: a hash of the headers' code. `./dev format` writes it, and a test checks it.
#pragma once

#include <string_view>

namespace statekit::python::detail {

inline constexpr std::string_view header_digest = "75440a61198fcdfa";

}  // namespace statekit::python::detail
