// steps.hpp: the numbered checkpoints of one run: their names, which stay, and which one to load.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "statekit/binary/background/snapshot.hpp"

namespace statekit::detail {

class Store;

/// The whole of a `CheckpointManager`, in C++ and in Python, but for waiting on its saves.
class Steps {
 public:
  /// Which checkpoints stay.
  struct Options {
    /// How many of the newest. Unset: all.
    std::optional<std::int64_t> keep{};
    /// Besides those, each whose step is a multiple of this.
    std::optional<std::int64_t> keep_every{};
  };

  /// Loads the file that `locate` names so.
  using Read = Callback<const std::string&>;
  using Warn = Callback<const std::string&>;

  /// Makes the folder.
  Steps(const std::filesystem::path& folder, const Options& options);
  Steps(std::shared_ptr<const Store> store, const Options& options);

  /// Refuses a step below 0.
  [[nodiscard]] std::string locate(std::int64_t step) const;

  /// In rising order, without those that `read` has found damaged.
  [[nodiscard]] std::vector<std::int64_t> list() const;

  /// Writes a snapshot of a message, and then removes the checkpoints that it makes needless.
  void write(std::int64_t step, const Snapshot& snapshot, const Progress& progress);

  /// Has `load` read that step, or else the newest that is not damaged.
  void read(std::optional<std::int64_t> step, const Read& load, const Warn& warn);

 private:
  [[nodiscard]] std::vector<std::int64_t> stored() const;
  [[nodiscard]] bool has(std::int64_t step) const;

  /// The steps that can go once `newest` is durable.
  [[nodiscard]] std::vector<std::int64_t> needless_after(std::int64_t newest) const;

  /// Does what a writer left undone if it was killed after its file was in place.
  void catch_up(std::int64_t next);

  /// Tells damage from other causes of a `DecodeError`, such as a limit or a type that differs.
  [[nodiscard]] bool is_whole(std::int64_t step) const;

  /// The caller holds `lock_saves`.
  [[nodiscard]] bool is_damaged(std::int64_t step) const;
  void set_damaged(std::int64_t step, bool damaged);

  Options options_;
  std::shared_ptr<const Store> store_;
  std::vector<std::int64_t> damaged_;  ///< Under `lock_saves`.
  std::atomic<bool> has_written_{false};
};

/// Prints a line to the standard error.
void print_warning(const std::string& text);

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/background/steps.ipp"
#endif
