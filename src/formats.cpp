// formats.cpp: the compiled part of the formats, apart so that only their users link it.
#include "statekit/formats/catalog/all_formats.ipp"
