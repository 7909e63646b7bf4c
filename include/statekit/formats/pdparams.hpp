// pdparams.hpp: Paddle's .pdparams and .pdopt files, which are pickles. It needs no library.
#pragma once

#include <filesystem>

#include "statekit/formats/pickle.hpp"

namespace statekit::formats {

/// Reads a `.pdparams` or `.pdopt` file. Joins the arrays that Paddle split, and leaves out its
/// table of names.
template <class T = Value>
T load_pdparams(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::load_with<T>(&detail::read_pdparams, path, options);
}

}  // namespace statekit::formats
