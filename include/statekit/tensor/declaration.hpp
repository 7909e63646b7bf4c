// declaration.hpp: another name for tensor.hpp.
#pragma once

#include "statekit/tensor/tensor.hpp"
