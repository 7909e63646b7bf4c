// background.cpp: snapshots of Python objects, and the steps of a `CheckpointManager`.
//
// `statekit._background` gives each save a thread of Python's, which lets go of the GIL before it
// waits for its turn, and takes it back only when the file is written and the snapshot is free.
#include <cstdint>
#include <exception>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "arrays/device_copies.hpp"
#include "saving.hpp"
#include "statekit/binary/background/steps.hpp"
#include "statekit/binary/background/value_copy.hpp"
#include "statekit/core/os/store.hpp"
#include "statekit/python/registry.hpp"

namespace statekit::python::detail {
namespace {

template <class Action>
auto holding_gil(const Action& action) {
  std::optional<py::gil_scoped_acquire> gil;
  hanging_at_exit([&] { gil.emplace(); });
  return action();
}

/// A Python function of a `Channel`, which runs `write` without the GIL. It must not be kept.
template <class Write>
py::object channel_function(const Write& write) {
  return py::cpp_function([write](py::handle target) {
    const Channel channel(target);
    const WithoutGil released;
    write(channel);
  });
}

/// A `statekit._background.UrlStore`.
class PythonStore final : public core::Store {
 public:
  explicit PythonStore(py::object store) : store_(keep_alive(std::move(store))) {}

  /// A URL may hold credentials, so a file goes by its bare name.
  [[nodiscard]] std::string locate(const std::string& name) const override {
    if (!name.empty()) return name;
    return holding_gil([&] { return py::str(kept_object(store_)).cast<std::string>(); });
  }

  [[nodiscard]] std::vector<std::string> names() const override {
    return holding_gil([&] {
      std::vector<std::string> found;
      const py::list all = attribute<"names">(kept_object(store_))();
      for (const py::handle name : all) found.push_back(name.cast<std::string>());
      return found;
    });
  }

  [[nodiscard]] core::FileContent read(const std::string& name) const override {
    return holding_gil([&] {
      const py::bytes content = attribute<"read">(kept_object(store_))(py::bytes(name));
      return core::copy_content(core::bytes_of(std::string_view(content)));
    });
  }

  void write(const std::string& name, const Fill& fill,
             const Progress& /*progress*/) const override {
    holding_gil([&] {
      const auto fill_channel = [&](const Channel& opened) { fill(*opened.open_output(true)); };
      attribute<"write">(kept_object(store_))(py::bytes(name), channel_function(fill_channel));
    });
  }

  void remove(const std::string& name) const override {
    holding_gil([&] { attribute<"remove">(kept_object(store_))(py::bytes(name)); });
  }

 private:
  std::shared_ptr<void> store_;
};

/// `_Snapshot`, which is written or discarded once. `_native.pyi` describes its methods.
class PendingSnapshot {
 public:
  PendingSnapshot(py::handle target, py::handle object, py::handle durable, py::handle limits,
                  const py::dict& metadata, py::handle max_shard_size, const py::bytes& format_name,
                  py::handle strict) {
    SaveRequest request(target, object, durable, limits, metadata, max_shard_size, format_name,
                        strict);
    request.named([&] {
      const files::Format* format = request.choose_format();
      {
        const WithoutGil released;
        // The channel has no callback, so its progress only lets signal handlers run.
        content_ = std::make_unique<Content>([&] { request.channel.progress()(0, 1); });
      }
      format == nullptr ? copy_message(request, object) : copy_value(request, *format);
    });
    content_->options = request.options;
  }

  void write(py::handle target, const py::object& upload) {
    const Channel channel(target);
    in_turn(channel.name(), [&](Content& content) {
      if (upload.is_none()) return content.write(channel);
      holding_gil([&] {
        Callable{upload}(channel_function([&](const Channel& opened) { content.write(opened); }));
      });
    });
  }

  void write_step(core::Steps& steps, std::int64_t step) {
    in_turn(steps.locate(step),
            [&](const Content& content) { steps.write(step, content.snapshot, {}); });
  }

  void discard() {
    if (std::exchange(content_, nullptr)) taken_.set_value();
  }

  void wait_until_taken() const {
    const WithoutGil released;
    is_taken_.wait();
  }

 private:
  struct Content {
    explicit Content(const core::Poll& poll) : snapshot(poll) {}

    void write(const Channel& channel) {
      options.progress = channel.progress();
      core::naming_file(channel.name().string(), [&] {
        if (format != nullptr) return write_value(channel, *format, state, options);
        snapshot.commit_message(std::move(*channel.open_output(options.durable)), options.durable);
      });
    }

    core::Snapshot snapshot;
    const files::Format* format = nullptr;  ///< Null for a message.
    Value state;
    formats::WriteOptions options;
  };

  void copy_message(SaveRequest& request, py::handle object) {
    with_message(object, request.options.limits, request.losses,
                 [&](const core::Writer& writer, const Bytes& structure) {
                   DeviceCopies copier;
                   const WithoutGil released;
                   content_->snapshot.copy_message(writer, structure, &copier);
                 });
  }

  void copy_value(SaveRequest& request, const files::Format& format) {
    const Value state = request.state_for(format, false);
    content_->format = &format;
    {
      DeviceCopies copier;
      const WithoutGil released;
      content_->state = core::copy_value(content_->snapshot, state, &copier);
    }
    // An audit takes only host tensors.
    files::report_losses(content_->snapshot.has_device_tensors() ? content_->state : state,
                         format.audit, request.losses);
  }

  /// The GIL orders this and `discard`, so a save either has its place in the line or never will.
  template <class Write>
  void in_turn(const std::filesystem::path& path, const Write& write_content) {
    if (!content_) return;
    auto place = std::make_unique<core::SaveTurn>(path);
    std::unique_ptr<Content> taken = std::move(content_);
    const WithoutGil released;
    // These end before the GIL is taken back.
    const std::unique_ptr<core::SaveTurn> turn = std::move(place);
    const std::unique_ptr<Content> content = std::move(taken);
    taken_.set_value();
    turn->begin();
    write_content(*content);
  }

  std::unique_ptr<Content> content_;
  std::promise<void> taken_;
  std::future<void> is_taken_ = taken_.get_future();
};

std::optional<std::int64_t> optional_integer(py::handle number) {
  return number.is_none() ? std::nullopt : std::optional(number.cast<std::int64_t>());
}

std::unique_ptr<core::Steps> make_steps(const py::object& folder, py::handle keep,
                                        py::handle keep_every) {
  const core::Steps::Options options{optional_integer(keep), optional_integer(keep_every)};
  if (!py::isinstance<py::bytes>(folder))
    return std::make_unique<core::Steps>(std::make_shared<PythonStore>(folder), options);
  const std::filesystem::path path = folder.cast<std::string>();
  const WithoutGil released;
  return std::make_unique<core::Steps>(path, options);
}

py::list list_steps(const core::Steps& steps) {
  std::vector<std::int64_t> numbers;
  {
    const WithoutGil released;
    numbers = steps.list();
  }
  py::list all;
  for (const std::int64_t number : numbers) all.append(number);
  return all;
}

/// Calls `load`, and wraps in statekit's errors those of Python's that `Steps::read` acts on.
void load_step(py::handle load, const std::string& file) {
  try {
    Callable(py::reinterpret_borrow<py::object>(load))(py::bytes(file));
  } catch (const py::error_already_set& error) {
    const py::module_ errors = py::module_::import("statekit._errors");
    const ErrorDetails details{.reason = errors.attr("explain")(error.value()).cast<std::string>()};
    if (error.matches(errors.attr("DecodeError"))) std::throw_with_nested(DecodeError(details));
    if (error.matches(errors.attr("IoError"))) std::throw_with_nested(IoError(details));
    throw;
  }
}

void read_step(core::Steps& steps, py::handle step, py::handle load, const py::object& warn) {
  const std::optional<std::int64_t> wanted = optional_integer(step);
  try {
    const WithoutGil released;
    steps.read(
        wanted, [&](const std::string& file) { holding_gil([&] { load_step(load, file); }); },
        [&](const std::string& text) { holding_gil([&] { Callable{warn}(text); }); });
  } catch (const Error& error) {
    std::rethrow_if_nested(error);
    throw;
  }
}

void define_background(py::module_& module) {
  py::class_<core::Steps>(module, "_Steps")
      .def(py::init(&make_steps))
      .def("locate", [](const core::Steps& steps,
                        std::int64_t step) { return py::bytes(steps.locate(step)); })
      .def("all", &list_steps)
      .def("read", &read_step);
  py::class_<PendingSnapshot>(module, "_Snapshot")
      .def(py::init<py::handle, py::handle, py::handle, py::handle, const py::dict&, py::handle,
                    const py::bytes&, py::handle>())
      .def("write", &PendingSnapshot::write)
      .def("write_step", &PendingSnapshot::write_step)
      .def("discard", &PendingSnapshot::discard)
      .def("wait_until_taken", &PendingSnapshot::wait_until_taken);
}

STATEKIT_PYBIND_DEFINE(background, define_background);

}  // namespace
}  // namespace statekit::python::detail
