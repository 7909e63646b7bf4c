// inlining.hpp: marks the small steps that a walk over many values must not pay a call for.
#pragma once

// An unoptimised build would only grow and compile more slowly from it.
#ifdef __OPTIMIZE__
#define STATEKIT_INLINE [[gnu::always_inline]] inline
#else
#define STATEKIT_INLINE inline
#endif
