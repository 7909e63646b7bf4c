// progress_tracker.hpp: keeps the promises of `Progress`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "statekit/core/progress.hpp"

namespace statekit::detail {

/// Keeps the promises of `Progress` for one save or load, however many passes that makes.
class ProgressTracker {
 public:
  /// Work is done in pieces no larger, so that it can be cancelled soon.
  static constexpr std::size_t step = std::size_t{4} << 20U;

  explicit ProgressTracker(const Progress& progress = {}) : progress_(progress) {}

  [[nodiscard]] bool is_watched() const { return static_cast<bool>(progress_); }

  /// The total may be an estimate.
  void expect(std::uint64_t total) { total_ = total; }

  /// The work has come to `position`. A second pass over the same bytes starts from 0 again.
  void reach(std::uint64_t position) {
    if (position > done_) done_ = position;
    if (done_ == 0 && total_ == 0) return;  // That would look like the last report.
    if (std::exchange(last_step_, position / step) != position / step) report();
  }

  /// Gives the callback a chance to cancel.
  void report() const { progress_(total_ != 0 && done_ >= total_ ? total_ - 1 : done_, total_); }

  /// The callback for a part of the work that starts at `start`. This must outlive it.
  [[nodiscard]] Progress part(std::uint64_t start) {
    if (!progress_) return {};
    return [this, start](std::uint64_t done, std::uint64_t /*total*/) {
      if (start + done > done_) done_ = start + done;
      report();
    };
  }

  /// The last report, for `size` bytes or as many as were reached.
  void finish(std::uint64_t size) {
    if (size > done_) done_ = size;
    progress_(done_, done_);
  }

 private:
  Progress progress_;
  std::uint64_t total_ = 0;
  std::uint64_t done_ = 0;
  std::uint64_t last_step_ = ~std::uint64_t{0};
};

}  // namespace statekit::detail
