// kind.hpp: what a zip archive holds, going by the names of its members.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "statekit/formats/zip/archive.hpp"

namespace statekit::formats::detail {

enum class ZipKind : std::uint8_t { Torch, Npz, Other };

namespace zip {

/// The folder that holds `data.pkl`, with its slash.
inline std::optional<std::string_view> torch_folder(const std::vector<Member>& members) {
  for (const Member& member : members) {
    const std::string_view name = member.name;
    const std::size_t slash = name.find('/');
    if (slash != std::string_view::npos && name.substr(slash) == "/data.pkl") {
      return name.substr(0, slash + 1);
    }
  }
  return std::nullopt;
}

inline ZipKind kind_of(const std::vector<Member>& members) {
  if (torch_folder(members)) return ZipKind::Torch;
  const auto is_array = [](const Member& member) { return member.name.ends_with(".npy"); };
  return members.empty() || std::any_of(members.begin(), members.end(), is_array) ? ZipKind::Npz
                                                                                  : ZipKind::Other;
}

/// A phrase to follow "found".
[[gnu::cold]] inline std::string describe(const std::vector<Member>& members) {
  constexpr std::size_t most_shown = 4;
  std::string text = members.empty() ? "an empty zip archive" : "a zip archive of ";
  for (std::size_t index = 0; index < std::min(members.size(), most_shown); ++index) {
    text += concat(index == 0 ? "" : ", ", quote(members[index].name, 60));
  }
  return members.size() > most_shown ? text + ", ..." : text;
}

}  // namespace zip
}  // namespace statekit::formats::detail
