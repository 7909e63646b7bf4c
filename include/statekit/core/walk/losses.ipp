// losses.ipp: the compiled part of losses.hpp.
#pragma once

#include "statekit/core/walk/losses.hpp"

namespace statekit::detail {

STATEKIT_FUNC std::string describe_losses(const std::vector<SaveLoss>& losses) {
  constexpr std::size_t most_shown = 40;
  struct Group {
    std::string_view change;
    std::string paths{};
    std::size_t count = 0;
  };
  std::vector<Group> groups;
  std::size_t others = 0;
  for (const SaveLoss& loss : losses) {
    std::size_t at = 0;
    while (at < groups.size() && groups[at].change != loss.change) ++at;
    if (at == most_shown) {
      ++others;
      continue;
    }
    Group& group = at < groups.size() ? groups[at] : groups.emplace_back(Group{loss.change});
    if (++group.count > most_shown) continue;
    group.paths.append(group.count > 1 ? ", " : "")
        .append(loss.path.empty() ? "the whole" : loss.path);
  }
  std::string text;
  for (const Group& group : groups) {
    text.append("\n  ").append(group.paths);
    if (group.count > most_shown) text += concat(" and ", group.count - most_shown, " more");
    text.append(": ").append(group.change);
  }
  return others == 0 ? text : concat(text, "\n  and ", others, " more");
}

[[gnu::noinline]] STATEKIT_FUNC void Losses::add(std::string path, std::string change) {
  if (are_wanted()) found_.push_back({std::move(path), std::move(change)});
}

[[gnu::noinline]] STATEKIT_FUNC void Losses::report_found() {
  const std::vector<SaveLoss> found = std::exchange(found_, {});
  if (!strict_) return handler_(found);
  throw EncodeError(ErrorDetails{
      .reason = "expected state that loads as it is saved, as the save is strict, found changes:" +
                describe_losses(found),
      .path = found[0].path,
      .reason_names_path = true});
}

}  // namespace statekit::detail
