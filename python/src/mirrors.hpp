// mirrors.hpp: fills the placeholders of remote files, through `statekit._remote.mirrors`.
//
// It knows them by their paths alone, so pending bytes hold no Python object.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <pybind11/pybind11.h>

#include "statekit/binary/wire/frame.hpp"
#include "statekit/core/os/file.hpp"
#include "statekit/core/os/mirror.hpp"
#include "statekit/formats/common/signatures.hpp"
#include "statekit/python/cpython/gil.hpp"
#include "statekit/python/cpython/imports.hpp"

namespace statekit::python::detail {

class PythonMirror final : public core::Mirror {
 public:
  void place(const std::string& path) const override {
    const HeldGil gil;
    call("place", path);
  }

  [[nodiscard]] core::FileContent whole(const std::string& path, std::size_t size,
                                        core::ProgressTracker& tracker) const override {
    const std::shared_ptr<std::byte> block = core::allocate_aligned(size, false);
    tracker.expect(size);
    tracker.reach(0);
    read(path, 0, {block.get(), size}, tracker);
    return core::FileImage::of_block(block, size, size);
  }

  [[nodiscard]] core::FileContent pending(const std::string& path, const core::FileContent& blank,
                                          bool map, core::ProgressTracker& tracker) const override {
    if (!fill_structure(path, blank.bytes)) {
      return core::InputFile(downloaded(path, tracker), tracker).pending(map);
    }
    const auto fetch = [path](std::size_t offset, std::size_t size) {
      core::FileContent part = core::allocate_content(size);
      core::ProgressTracker unwatched;
      read(path, offset, part.bytes, unwatched);
      return part;
    };
    return core::pending_content(
        core::PendingBytes::make(blank.bytes.size(), core::PendingBytes::Access::Parts, fetch),
        blank);
  }

 private:
  /// For any thread, also one that Python has never seen.
  class HeldGil {
   public:
    HeldGil() : state_(hanging_at_exit([] { return PyGILState_Ensure(); })) {}
    HeldGil(const HeldGil&) = delete;
    HeldGil& operator=(const HeldGil&) = delete;
    ~HeldGil() { PyGILState_Release(state_); }

   private:
    PyGILState_STATE state_;
  };

  [[nodiscard]] bool holds(const std::string& path) const override {
    // Other paths must not cost the GIL.
    if (path.find("/statekit-mirror-") == std::string::npos) return false;
    const HeldGil gil;
    return call("holds", path).cast<bool>();
  }

  template <class... Numbers>
  static py::object call(const char* name, const std::string& path, Numbers... numbers) {
    const py::object function = py::module_::import("statekit._remote.mirrors").attr(name);
    const py::tuple all = py::make_tuple(py::bytes(path), numbers...);
    return checked(hanging_at_exit([&] { return PyObject_CallObject(function.ptr(), all.ptr()); }));
  }

  /// Gives `take` each of the bytes objects that a generator yields.
  template <class Take>
  static void for_each_piece(const py::object& pieces, const Take& take) {
    while (PyObject* next = hanging_at_exit([&] { return PyIter_Next(pieces.ptr()); })) {
      const py::bytes piece = py::reinterpret_steal<py::object>(next);
      take(core::bytes_of(std::string_view(piece)));
    }
    if (PyErr_Occurred() != nullptr) throw py::error_already_set();
  }

  static void read(const std::string& path, std::size_t offset, std::span<std::byte> room,
                   core::ProgressTracker& tracker) {
    std::size_t done = 0;
    const HeldGil gil;
    for_each_piece(call("pieces", path, offset, room.size()), [&](auto piece) {
      if (piece.size() <= room.size() - std::min(done, room.size())) {
        const WithoutGil released;
        std::copy(piece.begin(), piece.end(), room.subspan(done).begin());
      }
      tracker.reach(done += piece.size());
    });
    if (done != room.size()) core::throw_io_error(path, "read", EIO);
  }

  /// The path of a local copy.
  static std::string downloaded(const std::string& path, core::ProgressTracker& tracker) {
    std::size_t done = 0;
    const HeldGil gil;
    for_each_piece(call("download", path),
                   [&](auto piece) { tracker.reach(done += piece.size()); });
    return call("copy_of", path).cast<std::string>();
  }

  /// Fetches all that the reader of a pending file looks at, if its format tells where that is.
  /// With lengths that cannot be, the start is enough for the reader to refuse it.
  static bool fill_structure(const std::string& path, std::span<std::byte> file) {
    const auto fill = [&](std::size_t begin, std::size_t end) {
      core::ProgressTracker unwatched;
      if (begin < end) read(path, begin, file.subspan(begin, end - begin), unwatched);
    };
    const std::span<const std::byte> start = file.first(std::min<std::size_t>(file.size(), 4096));
    fill(0, start.size());
    if (formats::detail::looks_like_safetensors(start)) {
      const std::size_t end = sizeof(std::uint64_t) + core::load_raw<std::uint64_t>(start.data());
      if (end <= file.size()) fill(start.size(), end);
      return true;
    }
    if (!core::has_state_magic(start) || start.size() < core::wire::header_size) return false;
    const auto length_at = [&](std::size_t at) {
      return core::load_raw<std::uint64_t>(&start[at]) & core::wire::max_length;
    };
    const std::size_t structure = length_at(core::wire::structure_length_at);
    const std::size_t tables = length_at(core::wire::tables_offset_at);
    if (structure > file.size() || tables > structure) return true;
    fill(start.size(), structure);
    // The storages' checksums come last, and each storage takes a byte of the tables at least.
    const std::size_t most_checksums = core::wire::checksum_size * (structure - tables);
    fill(file.size() - std::min(most_checksums, file.size() - structure), file.size());
    return true;
  }
};

}  // namespace statekit::python::detail
