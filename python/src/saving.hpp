// saving.hpp: what a save and a background save share: their options, format and walks.
#pragma once

#include <cstdint>
#include <functional>

#include <pybind11/pybind11.h>

#include "channels.hpp"
#include "options.hpp"
#include "statekit/formats/catalog/catalog.hpp"

namespace statekit::python::detail {

namespace files = formats::detail;

inline files::Metadata to_metadata(const py::dict& metadata) {
  return metadata.empty() ? files::Metadata() : files::Metadata(value_of(metadata));
}

/// As `value_of`, but device tensors stay where they are if they can be viewed there.
Value stored_value_of(py::handle object, const WalkOptions& options, core::Losses* losses);

/// Gives `use` a writer that has finished the message of `object`, and its structure.
void with_message(py::handle object, const Limits& limits, core::Losses& losses,
                  const std::function<void(const core::Writer&, const Bytes&)>& use);

/// Saves `object` in the state encoding.
void save_message(const Channel& channel, py::handle object, const SaveOptions& options,
                  core::Losses& losses);

/// In any format but statekit's own. It needs no GIL.
inline void write_value(const Channel& channel, const files::Format& format, const Value& state,
                        const formats::WriteOptions& options) {
  channel.is_stream()
      ? files::write_checkpoint(*channel.open_output(options.durable), format, state, options)
      : files::write_checkpoint(channel.name(), format, state, options);
}

/// The arguments of one save, which must outlive this, and the format that they come to.
class SaveRequest {
 public:
  SaveRequest(py::handle target, py::handle object, py::handle durable, py::handle limits,
              const py::dict& metadata, py::handle max_shard_size, const py::bytes& format_name,
              py::handle strict)
      : channel(target),
        options{.durable = to_flag(durable, "durable", "pass a format as format="),
                .limits = to_limits(limits),
                .metadata = to_metadata(metadata),
                .format = format_name,
                .progress = channel.progress()},
        losses(named([&] { return to_flag(strict, "strict"); }), warn_of_losses()),
        object_(object),
        is_name_inferred_(attribute<"is_name_inferred">(target).cast<bool>()) {
    if (!max_shard_size.is_none()) options.max_shard_size = max_shard_size.cast<std::uint64_t>();
  }

  /// Runs `action`, whose errors then name the file.
  template <class Action>
  auto named(const Action& action) const -> decltype(action()) {
    return core::naming_file(channel.name().string(), action);
  }

  /// Null for statekit's own.
  const files::Format* choose_format() {
    const files::Format& format =
        files::format_to_write(channel.name(), options, &losses, is_name_inferred_);
    const auto as_value = [&] { return walk(format, true, nullptr); };
    return format.is_own() || files::gives_way(format, options, losses, as_value) ? nullptr
                                                                                  : &format;
  }

  /// Adds to `options` the metadata by which transformers knows torch's weights.
  Value state_for(const files::Format& format, bool to_host) {
    return walk(format, to_host, &losses);
  }

  Channel channel;
  formats::WriteOptions options;
  core::Losses losses;

 private:
  Value walk(const files::Format& format, bool to_host, core::Losses* found) {
    bool met_torch = false;
    const WalkOptions how{.to_host = to_host,
                          .limits = options.limits,
                          .shares_text = format.is_pickled,
                          .met_torch = &met_torch};
    Value state;
    try {
      state = to_host ? value_of(object_, how, found) : stored_value_of(object_, how, found);
    } catch (const ConversionError& error) {
      throw EncodeError(error.details());
    }
    if (met_torch && format.takes_metadata) files::mark_as_torch(state, options.metadata);
    return state;
  }

  py::handle object_;
  bool is_name_inferred_;
};

}  // namespace statekit::python::detail
