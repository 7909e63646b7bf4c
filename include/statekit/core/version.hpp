// version.hpp: the library's version. Meson and the Python package take theirs from here.
#pragma once

/// The first number of statekit's version.
#define STATEKIT_VERSION_MAJOR 0
/// The second number of the version.
#define STATEKIT_VERSION_MINOR 2
/// The third number of the version.
#define STATEKIT_VERSION_PATCH 0
