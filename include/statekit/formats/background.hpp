// background.hpp: saving any format while the program goes on. formats.hpp leaves this header out.
#pragma once

#include <concepts>
#include <filesystem>
#include <future>
#include <memory>
#include <utility>

#include "statekit/binary/background.hpp"
#include "statekit/formats.hpp"

namespace statekit::formats {

/// `formats::save`, in the background as `statekit::save_async` is.
template <class T>
std::future<void> save_async(const std::filesystem::path& path, const T& state,
                             const WriteOptions& options = {}) {
  return detail::naming_file(path.string(), [&] {
    const SaveOptions common = detail::save_options(options);
    detail::Losses losses(options.strict, options.on_loss);
    const detail::Format& format = detail::format_to_write(path, options, &losses);
    const auto as_value = [&] { return detail::value_to_save(state, {.limits = options.limits}); };
    if (format.is_own() || detail::gives_way(format, options, losses, as_value)) {
      return detail::start_saving_message(
          path, detail::snapshot_message(state, options.limits, losses), common);
    }
    auto snapshot = std::make_shared<detail::Snapshot>();
    Value copy = snapshot->copy_value(detail::value_to_save(state, common, format.audit));
    const std::filesystem::path place = detail::fixed_path(path);
    return detail::start_save(
        place, [place, &format, options, snapshot = std::move(snapshot), copy = std::move(copy)] {
          detail::naming_file(place.string(),
                              [&] { detail::write_checkpoint(place, format, copy, options); });
        });
  });
}

/// A template, so that options in braces mean `WriteOptions`.
template <class T, std::same_as<SaveOptions> Options>
std::future<void> save_async(const std::filesystem::path& path, const T& state,
                             const Options& options) {
  return formats::save_async(path, state, detail::write_options(options));
}

}  // namespace statekit::formats
