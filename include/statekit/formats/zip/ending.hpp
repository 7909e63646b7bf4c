// ending.hpp: the records that end a zip archive, which must be all that its file holds.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "statekit/formats/common/parse_context.hpp"
#include "statekit/formats/zip/records.hpp"

namespace statekit::formats::detail::zip {

inline std::string_view part(std::string_view bytes, std::uint64_t start, std::uint64_t length) {
  if (start > bytes.size() || length > bytes.size() - start) {
    refuse("expected a zip header within its bounds, found one that runs past them", damaged_hint);
  }
  return bytes.substr(start, length);
}

template <class Number>
std::uint64_t number(std::string_view bytes, std::uint64_t start) {
  return load_raw<Number>(part(bytes, start, sizeof(Number)).data());
}

inline bool has_record(std::string_view bytes, std::uint64_t start, const Record& record) {
  return start <= bytes.size() && bytes.size() - start >= record.size &&
         bytes.substr(start).starts_with(record.mark);
}

struct Ending {
  std::string_view directory;
  std::uint64_t count = 0;  ///< Of the directory's entries.
  std::uint64_t start = 0;  ///< Of the archive: the place that its offsets count from.
  std::uint64_t stop = 0;   ///< Of the archive, with its comment.
};

/// Empty unless there is an end record at `place`, with its directory right before it.
inline std::optional<Ending> ending_at(std::string_view bytes, std::uint64_t place) {
  if (!has_record(bytes, place, end_record)) return {};
  const std::uint64_t stop = place + end_record.size + number<std::uint16_t>(bytes, place + 20);
  std::uint64_t count = number<std::uint16_t>(bytes, place + 10);
  std::uint64_t size = number<std::uint32_t>(bytes, place + 12);
  std::uint64_t offset = number<std::uint32_t>(bytes, place + 16);
  // Before the start of the file, these places wrap around to beyond its end.
  const std::uint64_t locator = place - zip64_locator.size;
  if (has_record(bytes, locator, zip64_locator)) {
    place = locator - zip64_end_record.size;
    // One with more than the fixed fields is found by the locator only.
    if (!has_record(bytes, place, zip64_end_record))
      place = number<std::uint64_t>(bytes, locator + 8);
    if (!has_record(bytes, place, zip64_end_record)) return {};
    count = number<std::uint64_t>(bytes, place + 32);
    size = number<std::uint64_t>(bytes, place + 40);
    offset = number<std::uint64_t>(bytes, place + 48);
  }
  if (stop > bytes.size() || size > place || offset > place - size) return {};
  if (size != 0 && !has_record(bytes, place - size, directory_entry)) return {};
  return Ending{bytes.substr(place - size, size), count, place - size - offset, stop};
}

/// That of the archive that the file ends with, if it does.
inline std::optional<Ending> last_ending(std::string_view bytes) {
  // On its way to a pipe, bsdtar fills up its last block with zeros.
  constexpr std::size_t block_size = 10240;
  const auto ends_file = [&](std::uint64_t stop) {
    const std::string_view rest = bytes.substr(stop);
    return rest.empty() || (bytes.size() % block_size == 0 && rest.size() < block_size &&
                            rest.find_first_not_of('\0') == std::string_view::npos);
  };
  const std::uint64_t farthest =
      std::min<std::uint64_t>(bytes.size(), end_record.size + 0xFFFF + block_size);
  for (std::uint64_t distance = end_record.size; distance <= farthest; ++distance) {
    const std::optional<Ending> ending = ending_at(bytes, bytes.size() - distance);
    if (ending && ends_file(ending->stop)) return ending;
  }
  return {};
}

/// For a file that is not one whole archive. If it ends with one, that has `before` bytes before
/// it.
[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_extent(std::string_view bytes,
                                                                 std::uint64_t before) {
  for (std::size_t place = bytes.find(end_record.mark); place != std::string_view::npos;
       place = bytes.find(end_record.mark, place + 1)) {
    const std::optional<Ending> first = ending_at(bytes, place);
    if (!first || first->start != 0 || first->stop == bytes.size()) continue;
    const std::string_view rest = bytes.substr(first->stop);
    const bool is_archive =
        rest.starts_with(local_header.mark) || rest.starts_with(end_record.mark);
    throw DecodeError(ErrorDetails{
        .reason = concat("expected the end of the file after its zip archive, found ", rest.size(),
                         " more bytes", is_archive ? ", which start another archive" : ""),
        .offset = first->stop,
        .hint = is_archive ? "archives that lie end to end, as in a .distcp file of "
                             "torch.distributed.checkpoint, are not one checkpoint; open its folder"
                           : "was something appended to the file?"});
  }
  if (before != 0) {
    refuse(concat("expected a zip archive that starts with the file, found ", before,
                  " other bytes before it"),
           "was it appended to something?");
  }
  refuse("expected a zip archive's directory at its end, found none", cut_short_hint);
}

}  // namespace statekit::formats::detail::zip
