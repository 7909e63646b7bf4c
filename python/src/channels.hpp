// channels.hpp: the path or file object of a save or a load, and its progress callback.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <pybind11/pybind11.h>

#include "statekit/core/os/file.hpp"
#include "statekit/python/cpython/gil.hpp"
#include "statekit/python/cpython/imports.hpp"
#include "statekit/reflect/options.hpp"

namespace statekit::python::detail {

/// A Python callable, for a thread that may have let go of the GIL since it made this.
class Callback {
 public:
  explicit Callback(py::handle callable)
      : callable_(callable), thread_(has_gil() ? PyThreadState_Get() : nullptr) {}

  [[nodiscard]] bool is_none() const { return callable_.is_none(); }

  /// Runs `action` with the GIL, and gives it a function that calls the callable.
  template <class Action>
  auto with_gil(Action action) const {
    const bool takes = thread_ != nullptr && !has_gil();
    if (takes) hanging_at_exit([&] { PyEval_RestoreThread(thread_); });
    const auto give_back = [](PyThreadState* /*taken*/) { PyEval_SaveThread(); };
    const std::unique_ptr<PyThreadState, decltype(give_back)> held(takes ? thread_ : nullptr);
    return action([&](const auto&... arguments) {
      const py::tuple all = py::make_tuple(arguments...);
      return checked(
          hanging_at_exit([&] { return PyObject_CallObject(callable_.ptr(), all.ptr()); }));
    });
  }

 private:
  py::handle callable_;
  PyThreadState* thread_;
};

/// A `statekit._channels.Channel`, which must outlive this. Only the constructor needs the GIL.
class Channel {
 public:
  explicit Channel(py::handle fields)
      : name_(attribute<"name">(fields).cast<std::string>()),
        transfer_(attribute<"stream">(fields)),
        size_(attribute<"size">(fields).cast<std::uint64_t>()),
        progress_(watch(Callback(attribute<"progress">(fields)),
                        attribute<"gets_signals">(fields).cast<bool>())) {}

  [[nodiscard]] const std::filesystem::path& name() const { return name_; }
  [[nodiscard]] bool is_stream() const { return !transfer_.is_none(); }
  [[nodiscard]] Callback transfer() const { return transfer_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] const Progress& progress() const { return progress_; }

  [[nodiscard]] std::unique_ptr<core::Output> open_output(bool durable) const;

 private:
  /// Python runs a signal's handler, as for Ctrl-C, only when asked. Without a callback that is
  /// done seldom, since taking the GIL from a busy thread means a wait of milliseconds.
  static Progress watch(Callback callback, bool gets_signals) {
    if (callback.is_none() && !gets_signals) return {};
    using Clock = std::chrono::steady_clock;
    return [callback, due = Clock::time_point()](std::uint64_t done, std::uint64_t total) mutable {
      if (callback.is_none() && done != total && Clock::now() < due) return;
      callback.with_gil([&](auto call) {
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
        if (!callback.is_none()) call(done, total);
      });
      due = Clock::now() + std::chrono::milliseconds(50);
    };
  }

  std::filesystem::path name_;
  Callback transfer_;
  std::uint64_t size_;
  Progress progress_;
};

/// The file object gets copies, as it may keep what it is given.
class FileObjectOutput final : public core::Output {
 public:
  explicit FileObjectOutput(const Channel& channel)
      : Output(channel.progress()), write_(channel.transfer()) {}

  void commit(bool /*durable*/) override {
    flush();
    write_.with_gil([](auto write) { write(py::none()); });
    tracker().finish(size());
  }

 private:
  void put(std::span<const std::byte> bytes, std::uint64_t /*offset*/) override {
    write_.with_gil([&](auto write) { write(py::bytes(core::chars_of(bytes))); });
  }

  Callback write_;
};

class FileObjectSource final : public core::ByteSource {
 public:
  FileObjectSource(const Channel& channel, core::ProgressTracker& tracker)
      : ByteSource(tracker), read_(channel.transfer()) {
    expect(channel.size());
  }

 private:
  std::size_t read_some(std::span<std::byte> room) override {
    return read_.with_gil([&](auto read) {
      const py::bytes chunk = read(room.size());
      return std::string_view(chunk).copy(reinterpret_cast<char*>(room.data()), room.size());
    });
  }

  Callback read_;
};

inline std::unique_ptr<core::Output> Channel::open_output(bool durable) const {
  if (is_stream()) return std::make_unique<FileObjectOutput>(*this);
  return std::make_unique<core::AtomicFile>(name_, progress_, durable);
}

}  // namespace statekit::python::detail
