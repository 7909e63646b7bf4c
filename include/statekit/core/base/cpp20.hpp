// cpp20.hpp: stops an older dialect with one message. It is the first header of each umbrella.
#pragma once

#if __cplusplus < 202002L
#error "statekit needs C++20: compile with -std=c++20"
// Compilers go on after an #error, for thousands of lines, but not after a missing file.
#include <compilation_stops_here>
#endif
