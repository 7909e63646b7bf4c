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
[[gnu::cold]] std::string describe_losses(const std::vector<SaveLoss>& losses);

/// Collects the losses of one save. Every writer reports to it before it writes a byte.
class Losses {
 public:
  /// `handler` must outlive it.
  Losses(bool strict, const LossHandler& handler) : handler_(handler), strict_(strict) {}
  Losses(bool strict, const LossHandler&& temporary) = delete;

  /// If not, nobody needs to look for losses.
  [[nodiscard]] bool are_wanted() const { return strict_ || static_cast<bool>(handler_); }

  [[gnu::cold]] void add(std::string path, std::string change);

  /// Refuses the save if it is strict, or else tells the handler, which may throw too.
  void report() {
    if (!found_.empty()) [[unlikely]]
      report_found();
  }

 private:
  [[gnu::cold]] void report_found();

  std::vector<SaveLoss> found_;
  const LossHandler& handler_;
  bool strict_;
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/core/walk/losses.ipp"
#endif
