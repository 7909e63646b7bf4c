// inlining.hpp: where statekit's functions are compiled.
//
// By default each file compiles those that it uses. If STATEKIT_COMPILED is defined, a header only
// declares the functions that depend on no type of yours, and implementation.hpp compiles them.
#pragma once

/// For statekit's own headers. Marks the small steps that a walk over many values must not pay a
/// call for. An unoptimised build would only grow and compile more slowly from it.
#ifdef __OPTIMIZE__
#define STATEKIT_INLINE [[gnu::always_inline]] inline
#else
#define STATEKIT_INLINE inline
#endif

// nvcc warns of the pragma.
#ifdef __CUDACC__
#define STATEKIT_UNROLL(count)
#else
/// For statekit's own headers. A `#pragma` inside a macro.
#define STATEKIT_PRAGMA(words) _Pragma(#words)
/// For statekit's own headers. Goes before a loop, to have it unrolled. The loop's condition must
/// call no function, or g++ 11 warns.
#define STATEKIT_UNROLL(count) STATEKIT_PRAGMA(GCC unroll count)
#endif

/// For statekit's own headers. Marks a definition in an .ipp file. It stays inline in the compiled
/// part, so that a program still links if two of its libraries each bring that part.
#ifdef STATEKIT_COMPILED
#define STATEKIT_FUNC [[gnu::used]] inline
#else
#define STATEKIT_FUNC inline
#endif

/// For statekit's own headers. `STATEKIT_FUNC` for a constructor or a destructor. Of an inline one,
/// clang keeps only the variant for base classes.
#if defined(STATEKIT_COMPILED) && defined(__clang__)
#define STATEKIT_STRUCTOR [[gnu::weak]]
#else
#define STATEKIT_STRUCTOR STATEKIT_FUNC
#endif
