// version.hpp: the library's version. Meson and the Python package take theirs from here.
#pragma once

#define STATEKIT_VERSION_MAJOR 0
#define STATEKIT_VERSION_MINOR 2
#define STATEKIT_VERSION_PATCH 0
