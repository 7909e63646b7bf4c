// background.hpp: saving while the program goes on. statekit.hpp leaves this header out.
//
//   std::future<void> saved = statekit::save_async("run.sk", trainer);
//   trainer.step();
//   saved.get();
#pragma once

#include <filesystem>
#include <future>

#include "statekit/binary/background/snapshot.hpp"
#include "statekit/statekit.hpp"

namespace statekit {

/// Copies `state`, which may change as soon as this returns, and has another thread write the file
/// that `save` would. While two earlier copies are still unwritten, it waits first.
///
/// Losses, and state that cannot be stored, surface here. Any later failure is in the future. As
/// that cannot tell whether it was asked, the failure is also printed at exit, which waits for the
/// save. `options.progress` is called on the other thread.
template <class T>
std::future<void> save_async(const std::filesystem::path& path, const T& state,
                             const SaveOptions& options = {}) {
  return detail::naming_file(path.string(), [&] {
    detail::Losses losses(options.strict, options.on_loss);
    return detail::start_saving_message(
        path, detail::snapshot_message(state, options.limits, losses), options);
  });
}

}  // namespace statekit
