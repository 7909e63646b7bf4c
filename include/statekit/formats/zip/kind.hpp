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

enum class ZipKind : std::uint8_t { Torch, TorchScript, Npz, Other };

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
  const auto any = [&](const auto& test) {
    return std::any_of(members.begin(), members.end(), test);
  };
  if (const std::optional<std::string_view> folder = torch_folder(members)) {
    const std::string constants = concat(*folder, "constants.pkl");
    return any([&](const Member& member) { return member.name == constants; })
               ? ZipKind::TorchScript
               : ZipKind::Torch;
  }
  return members.empty() || any([](const Member& member) { return member.name.ends_with(".npy"); })
             ? ZipKind::Npz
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
