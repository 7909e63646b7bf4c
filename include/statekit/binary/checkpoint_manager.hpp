// checkpoint_manager.hpp: the checkpoints of a training run.
//
//   statekit::CheckpointManager manager("runs/a", {.keep = 3, .keep_every = 1000});
//   if (manager.latest_step()) trainer = manager.load<Trainer>();
//   manager.save(trainer.step, trainer);
#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "statekit/binary/background/steps.hpp"
#include "statekit/binary/restoring.hpp"

namespace statekit {

/// A folder of files such as `step-00001000.sk`, which are saved in the background. It removes one
/// only once a later one is durable, and touches no file of another name.
///
/// Each call first throws the failure of an earlier save, if there is one, and all but `save` wait
/// for the pending saves before that. A failure that no call has thrown is printed at exit.
class CheckpointManager {
 public:
  /// `keep` is how many of the newest checkpoints stay; unset, all do. So does each whose step is a
  /// multiple of `keep_every`.
  using Options = detail::Steps::Options;

  /// Makes the folder.
  explicit CheckpointManager(const std::filesystem::path& folder, const Options& options = {})
      : steps_(std::make_shared<detail::Steps>(folder, options)) {}
  CheckpointManager(const CheckpointManager&) = default;
  CheckpointManager& operator=(const CheckpointManager&) = default;
  ~CheckpointManager() { detail::await_saves_of(steps_.get()); }

  /// As `save_async`, but always durable. A step that exists is replaced.
  template <class T>
  void save(std::int64_t step, const T& state, const SaveOptions& options = {}) {
    detail::rethrow_failure(steps_.get());
    const std::string file = steps_->locate(step);
    detail::Losses losses(options.strict, options.on_loss);
    auto snapshot = detail::naming_file(
        file, [&] { return detail::snapshot_message(state, options.limits, losses); });
    detail::start_save(
        file,
        [steps = steps_, step, snapshot = std::move(snapshot), progress = options.progress] {
          steps->write(step, *snapshot, progress);
        },
        {}, steps_);
  }

  /// Returns once every save so far is durable.
  void wait() const {
    detail::await_saves_of(steps_.get());
    detail::rethrow_failure(steps_.get());
  }

  /// In rising order, without those that a load has passed over.
  [[nodiscard]] std::vector<std::int64_t> steps() const {
    wait();
    return steps_->list();
  }

  /// The last of `steps`, or nothing.
  [[nodiscard]] std::optional<std::int64_t> latest_step() const {
    const std::vector<std::int64_t> all = steps();
    return all.empty() ? std::nullopt : std::optional(all.back());
  }

  /// The newest checkpoint that is whole. Each damaged one before it is named on the standard
  /// error. It is a `NotFoundError` if there is none at all, and a `DecodeError` if all are
  /// damaged.
  template <class T = Value>
  T load(const LoadOptions& options = {}) const {
    return load_step<T>(std::nullopt, options);
  }

  /// The step's type is deduced so that `{}` means options.
  template <class T = Value, class Step>
    requires std::convertible_to<Step, std::int64_t>
  T load(Step step, const LoadOptions& options = {}) const {
    return load_step<T>(static_cast<std::int64_t>(step), options);
  }

  /// As `load`, into an object that exists.
  template <class T>
  void load_into(T& object, const LoadOptions& options = {}) const {
    read(std::nullopt,
         [&](const std::string& file) { statekit::load_into(file, object, options); });
  }

  template <class T>
  void load_into(std::int64_t step, T& object, const LoadOptions& options = {}) const {
    read(step, [&](const std::string& file) { statekit::load_into(file, object, options); });
  }

 private:
  void read(std::optional<std::int64_t> step, const detail::Steps::Read& load_file) const {
    wait();
    steps_->read(step, load_file, &detail::print_warning);
  }

  template <class T>
  T load_step(std::optional<std::int64_t> step, const LoadOptions& options) const {
    std::optional<T> state;
    read(step, [&](const std::string& file) { state.emplace(statekit::load<T>(file, options)); });
    return std::move(*state);
  }

  std::shared_ptr<detail::Steps> steps_;
};

}  // namespace statekit
