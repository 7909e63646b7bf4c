// implementation.hpp: the compiled part of formats.hpp, and with it that of statekit.hpp.
//
// Define STATEKIT_COMPILED in every file of a program, and include this header in one of them.
#pragma once

#include "statekit/formats/catalog/all_formats.ipp"
#include "statekit/implementation.hpp"
