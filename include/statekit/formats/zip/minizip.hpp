// minizip.hpp: the library's headers, which pkg-config and the wrap offer without their folder.
#pragma once

#include <zlib.h>

#include <cstdint>

#if __has_include(<unzip.h>)
#include <unzip.h>  // IWYU pragma: export
#include <zip.h>    // IWYU pragma: export
#else
#include <minizip/unzip.h>  // IWYU pragma: export
#include <minizip/zip.h>    // IWYU pragma: export
#endif

namespace statekit::formats::detail::zip {

/// What minizip takes for a file. A subclass has `read` or `write`.
struct Stream {
  std::uint64_t position = 0;
  std::uint64_t size = 0;

  /// All the callbacks but those two.
  zlib_filefunc64_def callbacks() {
    zlib_filefunc64_def table{};
    table.opaque = this;
    table.zopen64_file = [](void* self, const void* /*name*/, int /*mode*/) { return self; };
    table.zclose_file = [](void* /*self*/, void* /*stream*/) { return 0; };
    table.zerror_file = [](void* /*self*/, void* /*stream*/) { return 0; };
    table.ztell64_file = [](void* self, void* /*stream*/) -> ZPOS64_T {
      return static_cast<Stream*>(self)->position;
    };
    table.zseek64_file = [](void* self, void* /*stream*/, ZPOS64_T offset, int origin) -> long {
      Stream& stream = *static_cast<Stream*>(self);
      if (origin == ZLIB_FILEFUNC_SEEK_CUR) offset += stream.position;
      if (origin == ZLIB_FILEFUNC_SEEK_END) offset += stream.size;
      if (offset > stream.size) return -1;
      stream.position = offset;
      return 0;
    };
    return table;
  }
};

}  // namespace statekit::formats::detail::zip
