// background.hpp: saving while the program goes on.
//
//   std::future<void> saved = statekit::save_async("run.sk", trainer);
//   trainer.step();
//   saved.get();
#pragma once

#include <filesystem>
#include <future>

#include "statekit/binary/background/futures.hpp"
#include "statekit/binary/files.hpp"

namespace statekit {

/// Copies `state`, which may change as soon as this returns, and has another thread write the file
/// that `save` would. While two earlier copies are still unwritten, it waits first.
///
/// Losses, and state that cannot be stored, surface here. Any later failure is in the future. The
/// exit waits for the save, and prints the failure too, unless it is statekit's and `what()` was
/// called. `options.progress` is called on the other thread.
template <class T>
std::future<void> save_async(const std::filesystem::path& path, const T& state,
                             const SaveOptions& options = {}) {
  return detail::naming_file(path.string(), [&] {
    detail::Losses losses(options.strict, options.on_loss);
    return detail::start_saving_message(path, state, options, losses);
  });
}

}  // namespace statekit
