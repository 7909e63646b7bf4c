// formats.cpp: files of any format to Python objects and back.
#include "statekit/formats.hpp"

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "channels.hpp"
#include "objects/class_schemas.hpp"
#include "objects/collector_pause.hpp"
#include "options.hpp"
#include "saving.hpp"
#include "statekit/formats/common/signatures.hpp"
#include "statekit/python/registry.hpp"

namespace statekit::python::detail {
namespace {

/// As from a statekit file, data that does not fit is a fault of the input as well.
py::object content_object(const Value& content, BuildOptions options,
                          files::Keys keys = files::Keys::Dotted) {
  try {
    const CollectorPause pause;
    options.digit_keys = keys == files::Keys::Whole;
    if (!options.type || keys == files::Keys::Whole) return object_of(content, options);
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

files::OpenedFile open_checkpoint(const Channel& channel, const LoadOptions& options,
                                  core::ProgressTracker& tracker,
                                  files::Reading reading = files::Reading::Now) {
  if (!channel.is_stream())
    return files::open_checkpoint(channel.name(), options, tracker, reading);
  FileObjectSource source(channel, tracker);
  return files::take_checkpoint(channel.name(), source, options, reading);
}

py::object metadata_object(const Value& metadata, const BuildOptions& options) {
  return content_object(metadata,
                        {.tensors = options.tensors, .classes = false, .load = options.load});
}

template <class Action>
decltype(auto) without_gil(const Action& action) {
  const WithoutGil released;
  return action();
}

/// `_Contents`, behind a `Checkpoint`. `_native.pyi` describes its methods.
class OpenContents {
 public:
  OpenContents(const Channel& channel, py::dict keywords, core::ProgressTracker& tracker)
      : keywords_(std::move(keywords)), options_(to_build_options(keywords_)) {
    const std::string file = channel.name().string();
    contents_ = core::naming_file(file, [&] {
      const WithoutGil released;
      return files::contents_of(
          open_checkpoint(channel, options_.load, tracker, files::Reading::Later), file,
          options_.load);
    });
  }

  [[nodiscard]] std::uint64_t size() const { return contents_->size; }
  [[nodiscard]] std::string_view format() const { return contents_->format->name; }

  [[nodiscard]] py::list names() const {
    py::list all;
    for (const std::string& name : *without_gil([&] { return &contents_->names(); })) {
      all.append(checked(PyUnicode_DecodeUTF8(name.data(), std::ssize(name), "surrogateescape")));
    }
    return all;
  }

  [[nodiscard]] bool contains(const std::string& name) const {
    return without_gil([&] { return contents_->contains(name); });
  }

  [[nodiscard]] py::object metadata() const {
    return metadata_object(without_gil([&] { return contents_->metadata(); }), options_);
  }

  [[nodiscard]] TensorProperties properties(const std::string& name) const {
    return without_gil([&] { return files::properties_of(*contents_, name); });
  }

  [[nodiscard]] py::object read(const std::string& name) const {
    return object([&] { return files::read_leaf(*contents_, name); });
  }

  [[nodiscard]] py::object read_part(const std::string& name,
                                     core::ProgressTracker& tracker) const {
    return object([&] { return files::read_part(*contents_, name, tracker); });
  }

  [[nodiscard]] py::object read_view(const std::string& name, const py::list& runs,
                                     const py::list& shape) const {
    const Value leaf = without_gil([&] { return files::pending_leaf(*contents_, name); });
    if (core::is_packed_tensor(leaf)) {
      throw ConversionError(
          ErrorDetails{.reason = "expected a tensor to slice, found a quantized one",
                       .path = core::printable(name),
                       .hint = "open it with a dtype"});
    }
    const auto tensor = leaf.as<Tensor>();
    Shape counts = tensor.shape();
    Shape strides = tensor.strides();
    std::int64_t offset = tensor.offset();
    for (std::size_t axis = 0; axis < counts.rank(); ++axis) {
      const auto [start, count, step] =
          runs[axis].cast<std::tuple<std::int64_t, std::int64_t, std::int64_t>>();
      if (count != 0) offset += start * strides[axis];
      counts[axis] = count;
      strides[axis] *= step;
    }
    Shape wanted;
    for (const py::handle length : shape) wanted.push_back(length.cast<std::int64_t>());
    return object(
        [&] { return core::read_packed(tensor.view(counts, strides, offset)).reshape(wanted); });
  }

 private:
  template <class Read>
  py::object object(const Read& read) const {
    return core::naming_file(contents_->file, [&] {
      return content_object(without_gil(read), options_, contents_->format->keys);
    });
  }

  py::dict keywords_;  ///< Keeps what the options borrow.
  BuildOptions options_;
  std::shared_ptr<const files::Contents> contents_;
};

OpenContents open(py::handle source, const py::dict& keywords) {
  const Channel channel(source);
  core::ProgressTracker tracker(channel.progress());
  OpenContents contents(channel, keywords, tracker);
  tracker.finish(contents.size());
  return contents;
}

/// The part of this name, and none of the other parts' tensors.
py::object load_part(py::handle source, const py::dict& keywords, const std::string& name) {
  const Channel channel(source);
  core::ProgressTracker unwatched;
  core::ProgressTracker tracker(channel.progress());
  // A stream is read whole, and a file only where the part lies.
  const OpenContents contents(channel, keywords, channel.is_stream() ? tracker : unwatched);
  py::object part = contents.read_part(name, channel.is_stream() ? unwatched : tracker);
  tracker.finish(0);
  return part;
}

/// The content, the metadata and the format's name.
py::tuple load(py::handle source, const py::dict& keywords) {
  const Channel channel(source);
  const BuildOptions options = to_build_options(keywords);
  core::ProgressTracker tracker(channel.progress());
  return core::naming_file(channel.name().string(), [&] {
    files::OpenedFile checkpoint{};
    std::optional<formats::Document> document;
    {
      const WithoutGil released;
      checkpoint = open_checkpoint(channel, options.load, tracker);
      if (!checkpoint.is_direct() ||
          (options.type && holds_dict(checkpoint.message(), options.load))) {
        document = files::read_checkpoint(checkpoint, options.load);
      }
    }
    const std::string_view format = checkpoint.format->name;
    const core::Input input = checkpoint.message();
    const py::object content =
        document ? content_object(document->content, options, checkpoint.format->keys)
                 : read_message(input, options);
    const py::object metadata =
        document ? metadata_object(document->metadata, options) : py::dict();
    tracker.finish(checkpoint.file.bytes.size());
    return py::tuple(py::make_tuple(content, metadata, format));
  });
}

void save(py::handle target, py::handle object, py::handle durable, py::handle limits,
          const py::dict& metadata, py::handle max_shard_size, const py::bytes& format_name,
          py::handle strict) {
  SaveRequest request(target, object, durable, limits, metadata, max_shard_size, format_name,
                      strict);
  const Channel& channel = request.channel;
  const formats::WriteOptions& options = request.options;
  request.named([&] {
    const files::Format* format = request.choose_format();
    if (format == nullptr)
      return save_message(channel, object, files::save_options(options), request.losses);
    const Value state = request.state_for(*format, true);
    files::report_losses(state, format->audit, request.losses);
    const WithoutGil released;
    write_value(channel, *format, state, options);
  });
}

void save_index(const std::string& path, const py::list& shards, const py::dict& metadata,
                py::handle durable) {
  std::vector<std::filesystem::path> paths;
  for (const py::handle shard : shards) paths.emplace_back(shard.cast<std::string>());
  const formats::WriteOptions options{
      .durable = to_flag(durable, "durable"),
      .metadata = core::naming_file(path, [&] { return to_metadata(metadata); })};
  const WithoutGil released;
  formats::save_index(path, paths, options);
}

/// The content as a `_Node`, whose tensors are pending; the metadata and the format, as from
/// `load`; the file that stands for it; and whether its structure had checksums that matched.
py::tuple open_tree(py::handle source, const py::dict& keywords) {
  const Channel channel(source);
  BuildOptions options = to_build_options(keywords);
  options.classes = false;
  const std::uint64_t matched = core::checksums_matched();
  std::string path;
  const formats::Document document = core::naming_file(channel.name().string(), [&] {
    core::ProgressTracker tracker(channel.progress());
    const WithoutGil released;
    const files::OpenedFile opened =
        open_checkpoint(channel, options.load, tracker, files::Reading::Later);
    path = opened.path.string();
    return files::read_checkpoint(opened, options.load);
  });
  options.load.dtype = {};
  return py::make_tuple(root_node(document.content, options),
                        metadata_object(document.metadata, options), document.format,
                        py::bytes(path), core::checksums_matched() != matched);
}

/// The table of formats, by their names.
py::dict format_facts() {
  py::dict all;
  for (const files::Format& format : files::all_formats()) {
    py::list suffixes;
    for (const std::string_view suffix : format.suffixes) {
      if (!suffix.empty()) suffixes.append(suffix);
    }
    all[py::str(format.name)] = py::module_::import("types").attr("SimpleNamespace")(
        py::arg("suffixes") = suffixes, py::arg("checks") = format.checks,
        py::arg("is_read_only") = format.is_read_only,
        py::arg("takes_metadata") = format.takes_metadata,
        py::arg("needs_named_tensors") = format.needs_named_tensors,
        py::arg("is_pickled") = format.is_pickled);
  }
  return all;
}

/// The name of the format that the suffix stands for: empty if statekit lacks it, None if none.
py::object format_of_name(const std::string& name) {
  if (const files::Format* format = files::format_by_suffix(name)) return py::str(format->name);
  return files::foreign_suffix_of(name).empty() ? py::object(py::none()) : py::str();
}

void define_formats(py::module_& module) {
  module.def("_load", &load);
  py::class_<OpenContents>(module, "_Contents")
      .def("format", &OpenContents::format)
      .def("names", &OpenContents::names)
      .def("contains", &OpenContents::contains)
      .def("metadata", &OpenContents::metadata)
      .def("properties", &OpenContents::properties)
      .def("read", &OpenContents::read)
      .def("read_view", &OpenContents::read_view);
  module.def("_open", &open);
  module.def("_load_part", &load_part);
  module.def("_open_tree", &open_tree);
  module.def("_save", &save);
  module.def("_save_index", &save_index);
  module.def("_format_of_name", &format_of_name);
  module.def("_default_budget", [](std::uint64_t size) { return core::Budget({}, size).left(); });
  module.attr("_formats") = format_facts();
  py::list signatures;
  for (const std::string_view start : files::file_signatures) signatures.append(py::bytes(start));
  module.attr("_signatures") = py::tuple(signatures);
}

STATEKIT_PYBIND_DEFINE(formats, define_formats);

}  // namespace
}  // namespace statekit::python::detail
