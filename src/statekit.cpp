// statekit.cpp: the compiled part of statekit.hpp.
#include "statekit/implementation.hpp"
