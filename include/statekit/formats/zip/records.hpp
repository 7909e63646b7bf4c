// records.hpp: the fixed parts of the zip format, as PKWARE's APPNOTE.TXT gives them.
#pragma once

#include <cstdint>
#include <string_view>

namespace statekit::formats::detail::zip {

/// What a record starts with, and its size up to its parts of variable length.
struct Record {
  std::string_view mark;
  std::uint64_t size;
};

inline constexpr Record local_header{"PK\x03\x04", 30};
inline constexpr Record directory_entry{"PK\x01\x02", 46};
inline constexpr Record zip64_end_record{"PK\x06\x06", 56};
inline constexpr Record zip64_locator{"PK\x06\x07", 20};
inline constexpr Record end_record{"PK\x05\x06", 22};

/// A number from these on does not fit its field, and is in a zip64 field or record.
inline constexpr std::uint64_t large_size = 0xFFFFFFFF;
inline constexpr std::uint64_t large_count = 0xFFFF;
inline constexpr std::uint16_t zip64_field_id = 1;

inline constexpr unsigned stored_method = 0;
inline constexpr unsigned deflated_method = 8;

}  // namespace statekit::formats::detail::zip
