// adaptor.hpp: what every source of the package parses.
#include "statekit/python.hpp"
