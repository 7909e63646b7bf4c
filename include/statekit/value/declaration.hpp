// declaration.hpp: another name for value.hpp.
#pragma once

#include "statekit/value/value.hpp"
