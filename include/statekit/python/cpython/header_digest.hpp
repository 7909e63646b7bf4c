// header_digest.hpp: a hash of the headers' code. `./dev format` writes it, and a test checks it.
#pragma once

#include <string_view>

namespace statekit::python::detail {

inline constexpr std::string_view header_digest = "02a545272e66958c";

}  // namespace statekit::python::detail
