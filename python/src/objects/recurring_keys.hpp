// recurring_keys.hpp: spares the dicts of a load the work on keys that earlier ones had.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/core/base/hash_index.hpp"
#include "statekit/python/objects/forms.hpp"
#include "statekit/python/objects/scalars.hpp"

namespace statekit::python::detail {

/// Gives one str for keys that recur, which saves checking, making and hashing each.
class KeyCache {
 public:
  /// As `new_text`.
  [[gnu::always_inline]] PyObject* get(std::string_view text) {
    if (!pairs_) [[unlikely]]
      return get_first(text);
    const Ends ends = ends_of(text);
    Pair& pair = (*pairs_)[core::hash_words(ends[0], ends[1], core::golden_ratio) % size];
    for (const Entry& known : pair) {
      if (known.is(text, ends)) return Py_NewRef(known.text.ptr());
    }
    return add(pair, text);
  }

 private:
  /// With its length, these tell a key of up to 16 bytes from all others.
  using Ends = std::array<std::uint64_t, 2>;

  struct Entry {
    [[nodiscard, gnu::always_inline]] bool is(std::string_view key, const Ends& its_ends) const {
      return length == key.size() && ends[0] == its_ends[0] && ends[1] == its_ends[1] &&
             (length <= sizeof ends || utf8_of(text.ptr()) == key);
    }

    Ends ends{};
    std::size_t length = std::string_view::npos;
    py::object text;
  };

  /// The newer comes first.
  using Pair = std::array<Entry, 2>;

  static constexpr std::size_t size = 256;

  [[gnu::always_inline]] static Ends ends_of(std::string_view text) {
    const char* end = text.data() + text.size();
    if (text.size() >= 8)
      return {core::load_raw<std::uint64_t>(text.data()), core::load_raw<std::uint64_t>(end - 8)};
    if (text.size() >= 4)
      return {core::load_raw<std::uint32_t>(text.data()), core::load_raw<std::uint32_t>(end - 4)};
    Ends ends{};
    for (const char byte : text) ends[0] = ends[0] << 8U | static_cast<unsigned char>(byte);
    return ends;
  }

  /// A small message is not worth the table.
  [[gnu::noinline]] PyObject* get_first(std::string_view text) {
    if (++seen_ == 32) pairs_ = std::make_unique<std::array<Pair, size>>();
    return new_text(text);
  }

  [[gnu::noinline]] static PyObject* add(Pair& pair, std::string_view text) {
    PyObject* made = new_text(text);
    if (made == nullptr) return nullptr;
    pair[1] = std::exchange(pair[0],
                            {ends_of(text), text.size(), py::reinterpret_borrow<py::object>(made)});
    return made;
  }

  std::size_t seen_ = 0;
  std::unique_ptr<std::array<Pair, size>> pairs_;
};

/// Rows have the same keys again and again. Copying a dict that has them already spares each row
/// the growing of its table.
class RowMaker {
 public:
  /// Null unless the keys, which alternate with values, are the very strs of earlier rows.
  py::object make(std::span<const py::object> children) {
    const std::size_t count = children.size() / 2;
    if (count < fewest_keys || count > most_keys || ++seen_ < first_rows) return {};
    if ((last_ == nullptr || !last_->fits(children)) && !find_pattern(children)) return {};
    py::object row = checked(PyDict_Copy(last_->blank.ptr()));
    for (std::size_t at = 0; at < children.size(); at += 2) {
      PyObject* value = children[at + 1].ptr();
      if (value != Py_None && PyDict_SetItem(row.ptr(), children[at].ptr(), value) != 0)
        throw_python_error();
    }
    return row;
  }

 private:
  static constexpr std::size_t fewest_keys = 6;  // A new dict has room for five.
  static constexpr std::size_t most_keys = 128;
  static constexpr std::size_t first_rows = 8;
  static constexpr std::size_t size = 32;

  struct Pattern {
    [[nodiscard]] bool fits(std::span<const py::object> children) const {
      if (2 * keys.size() != children.size()) return false;
      for (std::size_t at = 0; at < keys.size(); ++at) {
        if (keys[at] != children[2 * at].ptr()) return false;
      }
      return true;
    }

    /// False, with nothing changed, unless the keys are distinct strs.
    [[gnu::noinline]] bool renew(std::span<const py::object> children) {
      std::vector<PyObject*> strs;
      py::dict made;
      for (std::size_t at = 0; at < children.size(); at += 2) {
        if (!PyUnicode_CheckExact(children[at].ptr())) return false;
        strs.push_back(children[at].ptr());
        made[children[at]] = py::none();
      }
      if (made.size() != strs.size()) return false;
      keys = std::move(strs);
      blank = std::move(made);
      return true;
    }

    std::vector<PyObject*> keys;    ///< Those of `blank`, which holds them.
    py::object blank;               ///< All its values are None.
    std::uint64_t last_misfit = 0;  ///< Keys take the place only when they come a second time.
  };

  /// Sets `last_`, unless it gives false.
  [[gnu::noinline]] bool find_pattern(std::span<const py::object> children) {
    std::uint64_t digest = 0;
    for (std::size_t at = 0; at < children.size(); at += 2)
      digest = std::rotl(digest, 7) + reinterpret_cast<std::uintptr_t>(children[at].ptr());
    if (!patterns_) patterns_ = std::make_unique<std::array<Pattern, size>>();
    Pattern& pattern = (*patterns_)[core::mix(digest) % size];
    if (!pattern.fits(children) &&
        (std::exchange(pattern.last_misfit, digest) != digest || !pattern.renew(children)))
      return false;
    last_ = &pattern;
    return true;
  }

  const Pattern* last_ = nullptr;
  std::size_t seen_ = 0;
  std::unique_ptr<std::array<Pattern, size>> patterns_;
};

}  // namespace statekit::python::detail
