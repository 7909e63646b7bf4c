// implementation.hpp: the compiled part of statekit.hpp.
//
// Define STATEKIT_COMPILED in every file of a program, and include this header in one of them.
#pragma once

#include "statekit/statekit.hpp"

// core

// reflect

// tensor

// value

// convert

// binary

// runtime
