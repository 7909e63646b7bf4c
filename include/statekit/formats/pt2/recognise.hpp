// recognise.hpp: tells the archives of torch.export by the names of their members.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "statekit/formats/zip/kind.hpp"

namespace statekit::formats::detail::pt2 {

/// Before torch 2.8, an archive had this member, and no folder.
inline constexpr std::string_view old_program = "serialized_exported_program.json";

/// The folder that holds all the members, with its slash.
inline std::optional<std::string_view> find_folder(const std::vector<zip::Member>& members) {
  for (const zip::Member& member : members) {
    const std::size_t start = member.name.find('/') + 1;
    if (member.name == old_program || member.name.substr(start) == "archive_format") {
      return member.name.substr(0, start);
    }
  }
  return std::nullopt;
}

inline std::string_view require_folder(const std::vector<zip::Member>& members) {
  const std::optional<std::string_view> folder = find_folder(members);
  if (!folder) refuse(concat("expected a .pt2 archive, found ", zip::describe(members)));
  return *folder;
}

}  // namespace statekit::formats::detail::pt2
