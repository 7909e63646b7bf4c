// header_digest.hpp: a hash of the headers' code. `./dev format` writes it, and a test checks it.
#pragma once

#include <string_view>

namespace statekit::python::detail {

inline constexpr std::string_view header_digest = "b6be5d4b71c18d0d";

}  // namespace statekit::python::detail
