// all_formats.ipp: the compiled part of every format.
#pragma once

#include "statekit/formats.hpp"
