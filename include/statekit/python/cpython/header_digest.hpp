// header_digest.hpp: a hash of the headers' code. `./dev format` writes it, and a test checks it.
#pragma once

#include <string_view>

namespace statekit::python::detail {

inline constexpr std::string_view header_digest = "c467c33dd25c5683";

}  // namespace statekit::python::detail
