// state.cpp: Python objects to the state encoding and back, with no Value in between.
#include <cstddef>
#include <cstring>
#include <optional>
#include <span>

#include <pybind11/pybind11.h>

#include "channels.hpp"
#include "options.hpp"
#include "own_classes.hpp"
#include "statekit/binary/files.hpp"
#include "statekit/python/bind.hpp"
#include "statekit/python/registry.hpp"

namespace statekit::python::detail {
namespace {

/// Below this many bytes, handing over the GIL costs more than the work.
constexpr std::size_t worth_releasing = std::size_t{64} << 10U;

/// Walks `object` into a writer, which `finish` then completes.
template <class Finish>
auto write_message(py::handle object, const Limits& limits, core::Losses& losses, Finish finish) {
  Bytes buffer;
  core::WalkContext context(core::Activity::Encoding, limits.max_depth, &losses);
  core::Writer writer(context, buffer);
  writer.copy_to_host_with(&copy_to_host);
  const WalkOptions options{.limits = limits, .shares_text = true};
  ObjectEmitter emitter(writer, options);
  emitter.walk(object);
  return finish(writer, buffer);
}

py::object dumps(py::handle object, py::handle limits, py::handle strict) {
  core::Losses losses(to_flag(strict, "strict"), warn_of_losses());
  return write_message(
      object, to_limits(limits), losses, [](core::Writer& writer, const Bytes& structure) {
        const std::uint64_t length = writer.finish();
        py::object result =
            checked(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(length)));
        char* to = PyBytes_AS_STRING(result.ptr());
        const auto append = [&](std::span<const std::byte> chunk) {
          if (!chunk.empty())
            std::memcpy(std::exchange(to, to + chunk.size()), chunk.data(), chunk.size());
        };
        append(structure);
        std::optional<WithoutGil> released;
        if (length - structure.size() >= worth_releasing) released.emplace();
        writer.stream_storages(append);
        released.reset();
        return result;
      });
}

/// `data` is immutable, so no thread can change it between its checksum and its use.
py::object loads(const py::bytes& data, const py::tuple& reading) {
  return read_message({core::bytes_of(bytes_in(data.ptr()))}, to_build_options(reading));
}

void define_tensor_enums(py::module_& module) {
  bind<DType>(module, "DType", "The type of a tensor's elements.");
  bind<Device>(module, "Device", "Where a tensor's memory lives.");
}

/// The form that has no dtype. It assigns the attributes, so that their rules of what fits hold.
TensorProperties properties_on_device(py::handle shape, py::handle device, py::handle device_id) {
  if (PyIndex_Check(device_id.ptr()) == 0) throw py::reference_cast_error();
  const py::object made = py::cast(TensorProperties());
  made.attr("shape") = shape;
  made.attr("device") = device;
  made.attr("device_id") = device_id;
  return made.cast<TensorProperties>();
}

void define_state(py::module_& module) {
  bind_own<TensorProperties>(module, "TensorProperties",
                             "What describes a tensor, apart from its data.")
      .def(py::init(&properties_on_device), py::arg("shape"), py::arg("device"),
           py::arg("device_id"));
  module.def("_dumps", &dumps);
  module.def("_loads", &loads);
  module.def("_reset", [](py::handle instance, const py::capsule& native) {
    const auto* bound = native.get_pointer<const BoundClass>();
    if (bound->reset != nullptr) bound->reset(instance.ptr());
  });
  module.def("_get_tensor_state", [](const Tensor& tensor) {
    return pack_state(DetachedState([&](core::Writer& writer) { writer.tensor(tensor); }),
                      py::none());
  });
  module.def("_tensor_from_state", [](py::handle state) {
    Tensor tensor;
    unpack_state(state, [&](core::Reader& reader) { core::fit(reader, tensor); });
    return tensor;
  });
}

STATEKIT_PYBIND_DEFINE(tensor_enums, define_tensor_enums);
STATEKIT_PYBIND_DEFINE(state, define_state, "tensor");

}  // namespace

void save_message(const Channel& channel, py::handle object, const SaveOptions& options,
                  core::Losses& losses) {
  write_message(object, options.limits, losses, [&](core::Writer& writer, const Bytes& structure) {
    const std::uint64_t length = writer.finish();
    const WithoutGil released;
    core::commit_message(std::move(*channel.open_output(options.durable)), writer, structure,
                         length, options.durable);
  });
}

py::object read_message(const core::Input& input, const BuildOptions& options) {
  std::optional<core::Reader> reader;
  {
    std::optional<WithoutGil> released;
    if (input.bytes.size() >= worth_releasing) released.emplace();
    reader.emplace(input, options.load);
  }
  const CollectorPause pause;
  ObjectBuilder builder(reader->context(), options);
  return reader->read_body([&] { return builder.read_whole(*reader); });
}

}  // namespace statekit::python::detail
