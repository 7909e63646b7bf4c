// signatures.hpp: how the compressed files that zlib can read start.
#pragma once

#include <string_view>

namespace statekit::formats::detail::compressed {

inline bool is_gzip(std::string_view head) { return head.starts_with("\x1F\x8B\x08"); }

/// The second byte tells the level of compression.
inline bool is_zlib(std::string_view head) {
  return head.size() > 1 && head[0] == '\x78' &&
         std::string_view("\x01\x5E\x9C\xDA").find(head[1]) != std::string_view::npos;
}

/// Before version 0.10, joblib put a size in hexadecimal before a zlib stream.
inline bool is_old_joblib(std::string_view head) { return head.starts_with("ZF0x"); }

}  // namespace statekit::formats::detail::compressed
