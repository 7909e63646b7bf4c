// losses.hpp: collects the losses of one save, and reports them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/core/base/text.hpp"
#include "statekit/core/error.hpp"
#include "statekit/core/loss.hpp"

namespace statekit::detail {

/// One line for each change, after the paths that it happens to. Long lists are cut short.
[[gnu::cold]] inline std::string describe_losses(const std::vector<SaveLoss>& losses) {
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

/// Collects the losses of one save. Every writer reports to it before it writes a byte.
class Losses {
 public:
  /// `handler` must outlive it.
  Losses(bool strict, const LossHandler& handler) : handler_(handler), strict_(strict) {}

  /// If not, nobody needs to look for losses.
  [[nodiscard]] bool are_wanted() const { return strict_ || static_cast<bool>(handler_); }

  [[gnu::cold, gnu::noinline]] void add(std::string path, std::string change) {
    if (are_wanted()) found_.push_back({std::move(path), std::move(change)});
  }

  /// Refuses the save if it is strict, or else tells the handler, which may throw too.
  void report() {
    if (!found_.empty()) [[unlikely]]
      report_found();
  }

 private:
  [[gnu::cold, gnu::noinline]] void report_found() {
    const std::vector<SaveLoss> found = std::exchange(found_, {});
    if (!strict_) return handler_(found);
    throw EncodeError(ErrorDetails{
        .reason =
            "expected state that loads as it is saved, as the save is strict, found changes:" +
            describe_losses(found),
        .path = found[0].path,
        .reason_names_path = true});
  }

  std::vector<SaveLoss> found_;
  const LossHandler& handler_;
  bool strict_;
};

}  // namespace statekit::detail
