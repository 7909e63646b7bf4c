// libraries.hpp: which of the formats' libraries this build has.
//
// The Meson dependency defines these macros. Without it they follow the installed headers.
#pragma once

#include <string_view>

#include "statekit/core/error.hpp"

/// 1 if the build has nlohmann_json, which JSON, safetensors and shards need; otherwise 0.
#ifndef STATEKIT_HAS_JSON
#if __has_include(<nlohmann/json.hpp>)
#define STATEKIT_HAS_JSON 1
#else
#define STATEKIT_HAS_JSON 0
#endif
#endif

/// 1 if the build reads and writes zip archives, such as `.pt` and `.npz` files; otherwise 0. Zip
/// archives need only zlib. Its header alone does not turn them on, as nearly every machine has it,
/// and a program that builds without `-lz` would then no longer link.
#ifndef STATEKIT_HAS_MINIZIP
#if __has_include(<minizip/unzip.h>) || __has_include(<unzip.h>)
#define STATEKIT_HAS_MINIZIP 1
#else
#define STATEKIT_HAS_MINIZIP 0
#endif
#endif

/// 1 if the build has protozero, which ONNX, MindSpore and Paddle's `.meta` need; otherwise 0.
#ifndef STATEKIT_HAS_PROTOZERO
#if __has_include(<protozero/pbf_reader.hpp>)
#define STATEKIT_HAS_PROTOZERO 1
#else
#define STATEKIT_HAS_PROTOZERO 0
#endif
#endif

namespace statekit::detail {

struct Library {
  std::string_view name;
  std::string_view debian_package;
  /// What a build with no build system needs beyond the package, as the end of a hint.
  std::string_view flags{};
};

inline constexpr Library json_library{"nlohmann_json", "nlohmann-json3-dev"};
inline constexpr Library zip_library{"zlib", "zlib1g-dev",
                                     "; with no build system, add -DSTATEKIT_HAS_MINIZIP=1 -lz"};
inline constexpr Library protobuf_library{"protozero", "libprotozero-dev"};

/// `what` is the kind of file that was asked for.
[[gnu::cold]] inline ErrorDetails missing_library(std::string_view what, const Library& library) {
  return {.reason = concat(what, " needs ", library.name, ", which this build lacks"),
          .hint = concat("install ", library.debian_package,
                         " (or your system's like) and build again", library.flags)};
}

}  // namespace statekit::detail
