// containers.hpp: Python's containers, made from their finished children.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "objects/class_table.hpp"
#include "objects/hash_flood_guard.hpp"
#include "statekit/core/base/hash_index.hpp"
#include "statekit/python/objects/scalars.hpp"

namespace statekit::python::detail {

/// Gives one str for keys that recur, which saves making and hashing each.
class KeyCache {
 public:
  [[gnu::always_inline]] py::object get(std::string_view text) {
    if (!entries_) [[unlikely]]
      return get_first(text);
    const Ends ends = ends_of(text);
    Entry& known = (*entries_)[core::hash_words(ends[0], ends[1], core::golden_ratio) % size];
    const bool is_same = known.length == text.size() && known.ends[0] == ends[0] &&
                         known.ends[1] == ends[1] &&
                         (text.size() <= sizeof ends || utf8_of(known.text.ptr()) == text);
    if (!is_same) known = {ends, text.size(), text_object(text)};
    return known.text;
  }

 private:
  /// With its length, these tell a key of up to 16 bytes from all others.
  using Ends = std::array<std::uint64_t, 2>;

  struct Entry {
    Ends ends{};
    std::size_t length = std::string_view::npos;
    py::object text;
  };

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
  [[gnu::noinline]] py::object get_first(std::string_view text) {
    if (++seen_ == 32) entries_ = std::make_unique<std::array<Entry, size>>();
    return text_object(text);
  }

  std::size_t seen_ = 0;
  std::unique_ptr<std::array<Entry, size>> entries_;
};

/// Rows have the same keys one after another. Copying a dict that has them already spares each row
/// the growing of its table.
class RowMaker {
 public:
  /// Null unless the keys, which alternate with values, are the very strs of earlier rows.
  py::object make(std::span<const py::object> children) {
    const std::size_t count = children.size() / 2;
    if (count < fewest_keys || count > most_keys || ++seen_ < first_rows) return {};
    Pattern& pattern = pattern_for(count);
    bool is_same = true;
    for (std::size_t at = 0; at < count; ++at) is_same &= pattern.keys[at].is(children[2 * at]);
    if (!is_same) return note(pattern, children), py::object();
    py::object row =
        checked(pattern.blank ? PyDict_Copy(pattern.blank.ptr()) : make_blank(pattern));
    for (std::size_t at = 0; at < children.size(); at += 2) {
      if (PyDict_SetItem(row.ptr(), children[at].ptr(), children[at + 1].ptr()) != 0)
        throw py::error_already_set();
    }
    return static_cast<std::size_t>(PyDict_GET_SIZE(row.ptr())) == count ? row : py::object();
  }

 private:
  static constexpr std::size_t fewest_keys = 6;  // A new dict has room for five.
  static constexpr std::size_t most_keys = 32;
  static constexpr std::size_t first_rows = 8;

  struct Pattern {
    std::vector<py::object> keys;
    py::object blank;
  };

  Pattern& pattern_for(std::size_t count) {
    if (patterns_.empty()) patterns_.resize(most_keys + 1);
    if (patterns_[count].keys.empty()) patterns_[count].keys.resize(count);
    return patterns_[count];
  }

  [[gnu::noinline]] static void note(Pattern& pattern, std::span<const py::object> children) {
    pattern.blank = {};
    for (std::size_t at = 0; at < pattern.keys.size(); ++at) {
      const py::object& key = children[2 * at];
      pattern.keys[at] = PyUnicode_CheckExact(key.ptr()) ? key : py::object();
    }
  }

  /// Gives a copy of it.
  [[gnu::noinline]] static PyObject* make_blank(Pattern& pattern) {
    const py::dict blank;
    for (const py::object& key : pattern.keys) blank[key] = py::none();
    pattern.blank = blank;
    return PyDict_Copy(blank.ptr());
  }

  std::size_t seen_ = 0;
  std::vector<Pattern> patterns_;  ///< By the number of keys.
};

/// Adds a key to a dict or a set by `add`. One that cannot be hashed goes in in its immutable form.
template <class Add>
void add_key(const core::WalkContext& context, py::object& key, Add add) {
  if (add() == 0) [[likely]]
    return;
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw py::error_already_set();
  PyErr_Clear();
  call_python(context, [&] {
    key = attribute<"as_key">(records_module())(key);
    if (add() != 0) throw py::error_already_set();
    return py::object();
  });
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_merged_key(
    const core::WalkContext& context, py::handle key) {
  throw ConversionError(ErrorDetails{
      .reason = core::concat(
          "expected keys that stay distinct in Python, found ",
          core::printable(attribute<"brief">(records_module())(key).cast<std::string>(), 60),
          " beside an equal one"),
      .path = context.path(),
      .hint = "Python takes 1, 1.0 and True for one key"});
}

/// Charges `budget` for the collisions that the keys will meet, before Python suffers them.
[[gnu::noinline]] inline void charge_collisions(const core::WalkContext& context,
                                                core::Budget& budget, bool is_dict,
                                                std::span<py::object> children) {
  const std::size_t stride = is_dict ? 2 : 1;
  bool all_text = true;  // Their hashes differ from run to run.
  for (std::size_t at = 0; all_text && at < children.size(); at += stride)
    all_text = PyUnicode_CheckExact(children[at].ptr()) || PyBytes_CheckExact(children[at].ptr());
  if (all_text) return;
  HashFloodGuard guard(context, budget, is_dict);
  for (std::size_t at = 0; at < children.size(); at += stride) {
    py::object& key = children[at];
    Py_hash_t hash = -1;
    add_key(context, key, [&] { return (hash = PyObject_Hash(key.ptr())) == -1 ? -1 : 0; });
    guard.add(key.ptr(), hash);
  }
}

/// A dict's children are its keys and values in turn. They may be left null.
inline py::object make_container(const core::WalkContext& context, Kind kind,
                                 std::span<py::object> children, core::Budget& collision_budget) {
  const auto count = static_cast<Py_ssize_t>(children.size());
  if (kind == Kind::List || kind == Kind::Tuple) {
    py::object sequence = checked(kind == Kind::List ? PyList_New(count) : PyTuple_New(count));
    PyObject** to = PySequence_Fast_ITEMS(sequence.ptr());
    for (py::object& child : children) *to++ = child.release().ptr();
    return sequence;
  }
  if (kind == Kind::Slice)
    return checked(PySlice_New(children[0].ptr(), children[1].ptr(), children[2].ptr()));
  const bool is_dict = kind == Kind::Dict;
  if (children.size() > HashFloodGuard::most_unguarded)
    charge_collisions(context, collision_budget, is_dict, children);
  py::object table = checked(is_dict ? PyDict_New() : PySet_New(nullptr));
  Py_ssize_t size = 0;
  for (std::size_t at = 0; at < children.size(); at += is_dict ? 2 : 1) {
    py::object& key = children[at];
    add_key(context, key, [&] {
      return is_dict ? PyDict_SetItem(table.ptr(), key.ptr(), children[at + 1].ptr())
                     : PySet_Add(table.ptr(), key.ptr());
    });
    if ((is_dict ? PyDict_GET_SIZE(table.ptr()) : PySet_GET_SIZE(table.ptr())) != ++size)
      refuse_merged_key(context, key);
  }
  return table;
}

inline py::object frozen_container(Kind kind, py::object container) {
  switch (kind) {
    case Kind::List:
      return attribute<"FrozenList">(records_module())(container);
    case Kind::Dict:
      return attribute<"FrozenDict">(records_module())(container);
    case Kind::Set:
      return attribute<"FrozenSet">(records_module())(container);
    default:
      return container;
  }
}

}  // namespace statekit::python::detail
