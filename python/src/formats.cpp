// formats.cpp: files of any format to Python objects and back.
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <pybind11/pybind11.h>

#include "options.hpp"
#include "outlines.hpp"
#include "statekit/formats/catalog.hpp"
#include "statekit/python/registry.hpp"
#include "statekit/python/walker.hpp"

namespace statekit::python::detail {
namespace {

namespace files = formats::detail;

/// As from a statekit file, data that does not fit is a fault of the input as well.
py::object content_object(const Value& content, const BuildOptions& options) {
  try {
    const CollectorPause pause;
    if (!options.type) return object_of(content, options);
    ClassOutlines outlines;
    return object_of(
        core::Regrouping(options.load.limits).regroup(content, outlines.of(options.type)), options);
  } catch (const ConversionError& error) {
    throw core::MisfitError(error.details());
  }
}

/// A dict in a statekit file may have come from another format, with its dotted keys.
bool holds_dict(const core::Input& input, LoadOptions options) {
  options.verify_tensors = false;
  return core::Reader(input, options).kind() == Kind::Dict;
}

/// The content, the metadata and the format's name. Without `classes`, every record is a `Record`.
py::tuple load(const py::bytes& name, const py::tuple& reading, bool classes) {
  const std::filesystem::path path = to_path(name);
  BuildOptions options = to_build_options(reading);
  options.classes = classes;
  return core::naming_file(path.string(), [&]() -> py::tuple {
    std::optional<py::gil_scoped_release> released(std::in_place);
    const files::Checkpoint checkpoint = files::open_checkpoint(path, options.load);
    const std::string_view format = files::info_of(checkpoint.format).name;
    const core::Input input{checkpoint.file.bytes, checkpoint.file.owner};
    if (checkpoint.format == files::Format::State &&
        !(options.type && holds_dict(input, options.load))) {
      released.reset();
      return py::make_tuple(read_message(input, options), py::dict(), format);
    }
    const formats::Document document = files::read_checkpoint(path, checkpoint, options.load);
    released.reset();
    const BuildOptions plain{.tensors = options.tensors, .classes = false, .load = options.load};
    return py::make_tuple(content_object(document.content, options),
                          content_object(document.metadata, plain), format);
  });
}

/// False, with nothing written, if the suffix asks for a statekit file.
bool save_other(const py::bytes& name, py::handle object, bool durable, py::handle limits,
                const py::dict& metadata, py::handle max_shard_size) {
  const std::filesystem::path path = to_path(name);
  formats::WriteOptions options{durable, to_limits(limits)};
  for (const auto& [key, text] : metadata) {
    options.metadata.emplace(key.cast<std::string>(), text.cast<std::string>());
  }
  if (!max_shard_size.is_none()) options.max_shard_size = max_shard_size.cast<std::uint64_t>();
  return core::naming_file(path.string(), [&] {
    const files::Format format = files::format_to_write(path, options);
    if (format == files::Format::State) return false;
    Value state;
    try {
      state = value_of(object, {.to_host = true, .max_depth = options.limits.max_depth});
    } catch (const ConversionError& error) {
      throw EncodeError(error.details());
    }
    const py::gil_scoped_release released;
    files::write_checkpoint(path, format, state, options);
    return true;
  });
}

void define_formats(py::module_& module) {
  module.def("_load", &load);
  module.def("_save_other", &save_other);
}

STATEKIT_PYBIND_DEFINE(formats, define_formats);

}  // namespace
}  // namespace statekit::python::detail
