// state.cpp: the walks between Python objects and messages or Values.
#include <cstddef>
#include <cstring>
#include <optional>
#include <span>

#include <pybind11/pybind11.h>

#include "channels.hpp"
#include "objects/bound_state.hpp"
#include "objects/collector_pause.hpp"
#include "objects/held_objects.hpp"
#include "objects/object_builder.hpp"
#include "objects/object_emitter.hpp"
#include "options.hpp"
#include "saving.hpp"
#include "statekit/binary/files.hpp"
#include "statekit/python/classes/field_objects.hpp"
#include "statekit/python/registry.hpp"
#include "statekit/value/walk/sink_to.hpp"
#include "variable_objects.hpp"

namespace statekit::python::detail {
namespace {

static_assert(core::TakesRecord<ObjectBuilder, core::Reader>);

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
py::object loads(const py::bytes& data, const py::dict& keywords) {
  return read_message({core::bytes_of(bytes_in(data.ptr()))}, to_build_options(keywords));
}

void define_state(py::module_& module) {
  module.def("_bound_state", &bound_state);
  module.def("_dumps", &dumps);
  module.def("_loads", &loads);
}

STATEKIT_PYBIND_DEFINE(state, define_state);

Value build_value(core::Activity activity, py::handle object, const WalkOptions& options,
                  core::Losses* losses) {
  core::WalkContext context(activity, options.limits.max_depth, losses);
  core::ValueBuilder builder(context);
  ObjectEmitter emitter(builder, options);
  emitter.walk(object);
  return builder.take();
}

}  // namespace

Value value_of(py::handle object, const WalkOptions& options, core::Losses* losses) {
  return build_value(core::Activity::Converting, object, options, losses);
}

Value stored_value_of(py::handle object, const WalkOptions& options, core::Losses* losses) {
  return build_value(core::Activity::Encoding, object, options, losses);
}

void with_message(py::handle object, const Limits& limits, core::Losses& losses,
                  const std::function<void(const core::Writer&, const Bytes&)>& use) {
  write_message(object, limits, losses, [&](core::Writer& writer, const Bytes& structure) {
    writer.finish();
    use(writer, structure);
  });
}

void walk_with_opaques(py::handle object, core::ValueBuilder& builder) {
  const WalkOptions options{.opaque = true};
  ObjectEmitter(builder, options).walk(object);
}

py::object object_of(const Value& value, const BuildOptions& options) {
  core::ReadContext context(core::Activity::Converting, options.load, 0);
  core::ValueSource source(context, value);
  return ObjectBuilder(context, options).read_whole(source);
}

std::function<py::object(const Value&)> object_maker(const BuildOptions& options) {
  struct Maker {
    BuildOptions options;
    core::ReadContext context{core::Activity::Converting, options.load, 0};
    ObjectBuilder builder{context, options};
  };
  return [maker = std::shared_ptr<Maker>(new Maker{options})](const Value& value) {
    const CollectorPause pause;
    core::emit_value(maker->builder, value);
    return maker->builder.take();
  };
}

py::object frozen_object_of(void (*walk)(FieldSink& sink, const void* held), const void* held) {
  struct Sink final : core::SinkTo<ObjectBuilder, FieldSink> {
    using SinkTo::SinkTo;
    void push(py::object object) override { out().push(std::move(object)); }
  };
  const BuildOptions options{.frozen = true};
  core::ReadContext context(core::Activity::Converting, options.load, 0);
  context.freeze_copies();
  ObjectBuilder builder(context, options);
  Sink sink(builder);
  walk(sink, held);
  context.finish();
  return builder.take();
}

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
  if (core::needs_dequantizing(input, options.load))
    return object_of(core::decode_input<Value>(input, options.load), options);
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

py::object get_object(const Variable& variable) {
  const auto content = core::extension<Variable>::content(variable);
  if (!content) throw NotFoundError("expected a value, found an empty variable");
  return content->untyped ? untyped_object(*content->untyped) : typed_object(*content);
}

void set_object(Variable& variable, py::handle object) {
  const auto content = core::extension<Variable>::content(variable);
  if (content && content->untyped && held_object(content->untyped->value()).is(object)) return;
  ClassTagger tagger;
  WalkOptions options = live_walk();
  options.finish = std::ref(tagger);
  variable.set(value_of(object, options));
}

}  // namespace statekit::python::detail
