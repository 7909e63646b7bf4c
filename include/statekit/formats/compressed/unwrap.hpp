// unwrap.hpp: the file inside a compressed one.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "statekit/formats/compressed/inflate.hpp"

namespace statekit::formats::detail::compressed {

/// The zlib stream after joblib's old header, which is padded with spaces.
inline std::span<const std::byte> without_old_header(std::span<const std::byte> bytes) {
  constexpr std::size_t header_size = 21;
  const std::size_t start = chars_of(bytes).find_first_not_of(' ', header_size);
  if (start == std::string_view::npos) {
    refuse("expected zlib data after joblib's header, found the end of the file", cut_short_hint);
  }
  return bytes.subspan(start);
}

/// Narrows `limits` to those under which the result is read. They go by the size of `file`, or a
/// bomb would earn itself a budget by inflating.
inline FileContent unwrap(const FileContent& file, Limits& limits) {
  Budget budget(limits, file.bytes.size());
  budget.charge(file.bytes.size());
  // Less than an archive's, whose sizes are declared: finding that it is exceeded takes time.
  const std::uint64_t allowance = inflation_allowance(limits) / 4;
  FileContent content =
      inflated(is_old_joblib(chars_of(file.bytes)) ? without_old_header(file.bytes) : file.bytes,
               budget, allowance);
  limits.max_bytes = saturating_add(budget.left(), content.bytes.size());
  return content;
}

}  // namespace statekit::formats::detail::compressed
