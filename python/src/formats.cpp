// formats.cpp: files of any format to Python objects and back.
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "channels.hpp"
#include "objects/class_schemas.hpp"
#include "options.hpp"
#include "statekit/formats/catalog/catalog.hpp"
#include "statekit/python/registry.hpp"

namespace statekit::python::detail {
namespace {

namespace files = formats::detail;

/// As from a statekit file, data that does not fit is a fault of the input as well.
py::object content_object(const Value& content, const BuildOptions& options) {
  try {
    const CollectorPause pause;
    if (!options.type) return object_of(content, options);
    ClassSchemas schemas;
    return object_of(
        core::unflatten_by_schema(content, schemas.of(options.type), options.load.limits), options);
  } catch (const ConversionError& error) {
    throw core::MisfitError(error.details());
  }
}

/// A dict in a statekit file may have come from another format, with its dotted keys.
bool holds_dict(const core::Input& input, LoadOptions options) {
  options.verify_tensors = false;
  return core::Reader(input, options).kind() == Kind::Dict;
}

files::Checkpoint open_checkpoint(const Channel& channel, const LoadOptions& options,
                                  core::ProgressTracker& tracker) {
  if (!channel.is_stream()) return files::open_checkpoint(channel.name(), options, tracker);
  FileObjectSource source(channel, tracker);
  return files::take_checkpoint(channel.name(), source, options);
}

/// The content, the metadata and the format's name. Without `classes`, every record is a `Record`.
py::tuple load(const py::tuple& source, const py::tuple& reading, bool classes) {
  const Channel channel(source);
  BuildOptions options = to_build_options(reading);
  options.classes = classes;
  core::ProgressTracker tracker(channel.progress());
  return core::naming_file(channel.name().string(), [&] {
    files::Checkpoint checkpoint{};
    std::optional<formats::Document> document;
    {
      const WithoutGil released;
      checkpoint = open_checkpoint(channel, options.load, tracker);
      if (checkpoint.format != files::Format::State ||
          (options.type && holds_dict(checkpoint.message(), options.load))) {
        document = files::read_checkpoint(channel.name(), checkpoint, options.load);
      }
    }
    const std::string_view format = files::info_of(checkpoint.format).name;
    const core::Input input = checkpoint.message();
    const BuildOptions plain{.tensors = options.tensors, .classes = false, .load = options.load};
    const py::object content =
        document ? content_object(document->content, options) : read_message(input, options);
    const py::object metadata = document ? content_object(document->metadata, plain) : py::dict();
    tracker.finish(checkpoint.file.bytes.size());
    return py::tuple(py::make_tuple(content, metadata, format));
  });
}

files::Metadata to_metadata(const py::dict& metadata) {
  return metadata.empty() ? files::Metadata() : files::Metadata(value_of(metadata));
}

/// Adds to `options` the metadata by which transformers knows torch's weights.
Value state_to_save(py::handle object, files::Format format, formats::WriteOptions& options,
                    core::Losses& losses) {
  using enum files::Format;
  bool met_torch = false;
  Value state;
  try {
    state = value_of(object,
                     {.to_host = true,
                      .limits = options.limits,
                      .shares_text = format == Pickle || format == Torch,
                      .met_torch = &met_torch},
                     &losses);
  } catch (const ConversionError& error) {
    throw EncodeError(error.details());
  }
  if (met_torch && (format == Safetensors || format == Sharded)) {
    files::mark_as_torch(state, options.metadata);
  }
  return state;
}

void save(const py::tuple& target, py::handle object, py::handle durable, py::handle limits,
          const py::dict& metadata, py::handle max_shard_size, const py::bytes& format_name,
          py::handle strict) {
  const Channel channel(target);
  formats::WriteOptions options{.durable = to_flag(durable, "durable", "pass a format as format="),
                                .limits = to_limits(limits),
                                .format = format_name,
                                .progress = channel.progress()};
  options.metadata = to_metadata(metadata);
  if (!max_shard_size.is_none()) options.max_shard_size = max_shard_size.cast<std::uint64_t>();
  core::naming_file(channel.name().string(), [&] {
    core::Losses losses(to_flag(strict, "strict"), warn_of_losses());
    const bool is_name_inferred = target[5].cast<bool>();
    const files::Format format =
        files::format_to_write(channel.name(), options, &losses, is_name_inferred);
    if (format == files::Format::State) {
      return save_message(channel, object, files::save_options(options), losses);
    }
    const Value state = state_to_save(object, format, options, losses);
    files::report_losses(state, files::audit_of(format), losses);
    const WithoutGil released;
    channel.is_stream()
        ? files::write_checkpoint(*channel.open_output(options.durable), format, state, options)
        : files::write_checkpoint(channel.name(), format, state, options);
  });
}

/// `weight_map` holds pairs of a key and its shard's name, as bytes.
void replace_index(const py::tuple& target, [[maybe_unused]] const py::list& weight_map,
                   [[maybe_unused]] const py::dict& metadata,
                   [[maybe_unused]] std::uint64_t total_size, [[maybe_unused]] bool durable) {
  const Channel channel(target);
  core::naming_file(channel.name().string(), [&] {
#if STATEKIT_HAS_JSON
    const files::IndexText text(to_metadata(metadata), total_size);
    std::vector<files::IndexText::Entry> entries;
    for (const py::handle entry : weight_map)
      entries.push_back(entry.cast<files::IndexText::Entry>());
    const WithoutGil released;
    files::check_index_place(channel.name());
    core::AtomicFile file(channel.name());
    text.write(file, entries, durable);
#else
    throw EncodeError(core::missing_library("an index of shards", core::json_library));
#endif
  });
}

/// The name of the format that each suffix stands for; empty for those that statekit lacks.
py::dict suffixes() {
  py::dict names;
  for (const files::FormatInfo& info : files::format_table) {
    for (const std::string_view suffix : info.suffixes) {
      if (!suffix.empty()) names[py::str(suffix)] = info.name;
    }
  }
  for (const std::string_view suffix : files::foreign_suffixes) names[py::str(suffix)] = "";
  return names;
}

void define_formats(py::module_& module) {
  module.def("_load", &load);
  module.def("_replace_index", &replace_index);
  module.def("_save", &save);
  module.def("_suffixes", &suffixes);
}

STATEKIT_PYBIND_DEFINE(formats, define_formats);

}  // namespace
}  // namespace statekit::python::detail
