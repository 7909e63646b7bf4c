// directory.hpp: the names, sizes and places of the members of a zip archive in memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "statekit/formats/zip/ending.hpp"

namespace statekit::formats::detail::zip {

struct Member {
  std::string_view name;  ///< In the archive's bytes.
  std::uint64_t size = 0;
  std::uint64_t stored_size = 0;
  std::uint64_t header = 0;  ///< The place of its local header.
  std::uint64_t offset = 0;  ///< The place of its data, once located.
  std::uint32_t crc = 0;
  unsigned method = stored_method;
  bool is_encrypted = false;
};

inline bool has_signature(std::span<const std::byte> bytes) {
  return chars_of(bytes).starts_with(local_header.mark) ||
         chars_of(bytes).starts_with(end_record.mark);
}

/// The content of the extra field that holds the numbers too large for 32 bits, if there is one.
inline std::string_view zip64_field(std::string_view extra) {
  while (extra.size() >= 4) {
    const std::string_view content = extra.substr(4, number<std::uint16_t>(extra, 2));
    if (number<std::uint16_t>(extra, 0) == zip64_field_id) return content;
    extra.remove_prefix(4 + content.size());
  }
  return {};
}

/// Removes the first entry from `directory`.
inline Member take_entry(std::string_view& directory) {
  const auto take = [&](std::uint64_t length) {
    const std::string_view taken = part(directory, 0, length);
    directory.remove_prefix(length);
    return taken;
  };
  const std::string_view entry = take(directory_entry.size);
  if (!entry.starts_with(directory_entry.mark)) {
    refuse(concat("expected an entry of the zip directory, found ", quote(entry, 4, true)),
           damaged_hint);
  }
  const std::string_view name = take(number<std::uint16_t>(entry, 28));
  const std::string_view large = zip64_field(take(number<std::uint16_t>(entry, 30)));
  take(number<std::uint16_t>(entry, 32));  // The comment.
  std::uint64_t large_fields = 0;
  const auto widened = [&](std::uint64_t field) {
    const std::uint64_t small = number<std::uint32_t>(entry, field);
    if (small != large_size || large.empty()) return small;
    return number<std::uint64_t>(large, sizeof(std::uint64_t) * large_fields++);
  };
  return {.name = name,
          .size = widened(24),
          .stored_size = widened(20),
          .header = widened(42),
          .crc = static_cast<std::uint32_t>(number<std::uint32_t>(entry, 16)),
          .method = static_cast<unsigned>(number<std::uint16_t>(entry, 10)),
          .is_encrypted = (number<std::uint16_t>(entry, 8) & 1U) != 0};
}

/// Reads only the directory. A file that holds anything before or after its archive is refused.
[[gnu::noinline]] inline std::vector<Member> list_members(std::span<const std::byte> file) {
  const std::string_view bytes = chars_of(file);
  const std::optional<Ending> ending = last_ending(bytes);
  if (!ending) refuse_extent(bytes, 0);
  if (ending->start != 0) refuse_extent(bytes, ending->start);
  std::vector<Member> members;
  members.reserve(std::min(ending->count, ending->directory.size() / directory_entry.size));
  auto first = static_cast<std::uint64_t>(ending->directory.data() - bytes.data());
  for (std::string_view rest = ending->directory; !rest.empty();) {
    first = std::min(first, members.emplace_back(take_entry(rest)).header);
  }
  // Writers that lack zip64 let the count stop at its highest, or wrap around.
  if (members.size() != ending->count && ending->count != large_count &&
      members.size() % (large_count + 1) != ending->count) {
    refuse(
        concat("expected ", ending->count, " entries in the zip directory, found ", members.size()),
        damaged_hint);
  }
  // Python counts offsets from the start of the file, whatever that held before the archive.
  if (first != 0) refuse_extent(bytes, first);
  return members;
}

[[gnu::cold]] inline std::string method_name(unsigned method) {
  // clang-format off
  switch (method) {
    case 9: return "Deflate64";
    case 12: return "bzip2";
    case 14: return "LZMA";
    case 93: return "Zstandard";
    case 95: return "xz";
    case 98: return "PPMd";
    default: return "unknown";
  }
  // clang-format on
}

inline void locate(std::string_view bytes, Member& member) {
  constexpr std::uint64_t best_deflate_ratio = 1032;  // Two bits can stand for 258 bytes.
  const auto fail = [&](std::string_view reason, std::string_view hint) {
    refuse(concat("the zip member ", quote(member.name), reason), hint);
  };
  if (member.is_encrypted) fail(" is encrypted", "unpack it first");
  if (member.size == 0 && member.crc == 0) {  // Nothing is nothing, however it was packed.
    member.method = stored_method;
    member.stored_size = 0;
  }
  if (member.method != stored_method && member.method != deflated_method) {
    fail(concat(" has compression method ", member.method, " (", method_name(member.method), ")"),
         "only stored and deflated are read, so unpack the archive and zip it again");
  }
  const std::string_view header = part(bytes, member.header, local_header.size);
  const std::string_view name =
      part(bytes, member.header + header.size(), number<std::uint16_t>(header, 26));
  member.offset = member.header + header.size() + name.size() + number<std::uint16_t>(header, 28);
  // No checksum covers a name, but it is stored twice.
  if (!header.starts_with(local_header.mark) || name != member.name ||
      saturating_add(member.offset, member.stored_size) > bytes.size() ||
      (member.method == stored_method && member.size != member.stored_size)) {
    fail(" is not as the directory describes it", damaged_hint);
  }
  if (member.size > member.stored_size * best_deflate_ratio) {
    fail(concat(" claims ", member.size, " bytes, which its ", member.stored_size, " cannot hold"),
         damaged_hint);
  }
}

/// Members that overlap would let a small file hold the same bytes any number of times.
inline void require_apart(const std::vector<Member>& members) {
  std::vector<const Member*> order;
  order.reserve(members.size());
  for (const Member& member : members) order.push_back(&member);
  std::sort(order.begin(), order.end(),
            [](const Member* left, const Member* right) { return left->header < right->header; });
  for (std::size_t at = 1; at < order.size(); ++at) {
    const Member& before = *order[at - 1];
    if (before.offset + before.stored_size <= order[at]->header) continue;
    refuse(concat("expected zip members that lie apart, found that ", quote(before.name),
                  " overlaps ", quote(order[at]->name)),
           "is the file damaged, or a zip bomb?");
  }
}

/// The members, each of which can be read, with the places of their data.
[[gnu::noinline]] inline std::vector<Member> locate_members(std::span<const std::byte> file) {
  std::vector<Member> members = list_members(file);
  for (Member& member : members) locate(chars_of(file), member);
  require_apart(members);
  return members;
}

}  // namespace statekit::formats::detail::zip
