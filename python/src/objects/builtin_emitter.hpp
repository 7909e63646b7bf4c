// builtin_emitter.hpp: walks Python's built-in scalars, lists, tuples and dicts into a sink.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include <pybind11/pybind11.h>

#include "objects/descriptions.hpp"
#include "objects/expansion_guard.hpp"
#include "objects/met_objects.hpp"
#include "objects/mutation_guard.hpp"
#include "objects/number_lists.hpp"
#include "objects/walk_options.hpp"

namespace statekit::python::detail {

/// What walking some keys has shown that needs a look at them all.
struct KeyDoubts {
  bool may_merge = false;    ///< Another could be stored as the same value.
  bool has_classes = false;  ///< One is or holds a member, a tensor or a record.
};

/// Python code may run in the middle of a walk, and other threads with it. So whatever is being
/// visited is held, and a container that changes size is an error.
///
/// `Self` deals with all other classes, in `visit_instance`, `visit_key` and `check_keys`.
template <class Out, class Self>
class BuiltinEmitter {
 public:
  void walk(py::handle object) { visit(object.ptr(), true); }

 private:
  friend Self;

  BuiltinEmitter(Out& sink, const WalkOptions& options, MetObjects* outer)
      : sink_(sink), options_(options), outer_(outer) {}

  /// `exposed` says that the reference to `object` may itself be met again, as one inside a shared
  /// tuple can. If not, and it is the only reference, there is no identity to keep track of.
  [[gnu::noinline, gnu::flatten]] void visit(PyObject* object, bool exposed) {
    if (!emit_plain(object)) visit_not_plain(object, exposed);
  }

  /// A plain scalar cannot fail, recur or run Python code, so it needs neither a path nor a guard.
  /// False, with nothing written, for any other object.
  bool emit_plain(PyObject* object) {
    std::int64_t number = 0;
    if (is_plain_text(object)) {
      sink_.text(ascii_of(object));
    } else if (PyLong_CheckExact(object) && read_int64(object, number)) {
      sink_.integer(core::Integer::of(number));
    } else if (PyFloat_CheckExact(object)) {
      sink_.real(PyFloat_AS_DOUBLE(object));
    } else if (PyBool_Check(object)) {
      sink_.boolean(object == Py_True);
    } else if (object == Py_None) {
      sink_.none();
    } else {
      return false;
    }
    return true;
  }

  bool emit_plain_key(PyObject* key) {
    if (!is_plain_text(key)) [[unlikely]]
      return emit_plain(key);
    sink_.key_text(ascii_of(key));
    return true;
  }

  static bool is_plain_text(PyObject* object) {
    return PyUnicode_CheckExact(object) && PyUnicode_IS_COMPACT_ASCII(object) &&
           PyUnicode_GET_LENGTH(object) <= Py_ssize_t{ExpansionGuard::small_size};
  }

  void visit_not_plain(PyObject* object, bool exposed) {
    const bool may_recur = exposed || Py_REFCNT(object) > 1;
    if (!may_recur && PyDict_CheckExact(object)) return visit_dict(object);
    if (!may_recur && PyList_CheckExact(object)) return visit_elements(Kind::List, object, false);
    visit_by_form(object, may_recur);
  }

  [[gnu::noinline]] void visit_by_form(PyObject* object, bool may_recur) {
    const Form form = builtin_form(object);
    if (form == Form::Str) return visit_str(object, may_recur);
    if (form == Form::Int) return visit_int(object);
    if (form == Form::Bytes) return visit_bytes(object, may_recur);
    const bool is_shared = Py_REFCNT(object) > 1;
    const auto held = py::reinterpret_borrow<py::object>(object);
    if (form == Form::Other) {
      MutationGuard::before_python_runs(open_dict_);
      return self().visit_instance(object, may_recur, is_shared);
    }
    visit_guarded(object, form != Form::Tuple, may_recur, is_shared, [&](bool exposed) {
      form == Form::Dict ? visit_dict(object)
                         : visit_elements(static_cast<Kind>(form), object, exposed);
    });
  }

  /// Calls `visit_content(exposed)` inside the identity of a mutable object that may recur, or
  /// after charging for an immutable one that has other references.
  template <class VisitContent>
  [[gnu::always_inline]] void visit_guarded(PyObject* object, bool is_mutable, bool may_recur,
                                            bool is_shared, VisitContent visit_content) {
    if (may_recur && is_mutable) return with_identity(object, [&] { visit_content(false); });
    if (!is_shared || is_charged_ || !ExpansionGuard::is_container(object))
      return visit_content(may_recur);
    expansion_.charge(context(), object);
    is_charged_ = true;
    visit_content(true);
    is_charged_ = false;
  }

  /// Runs `write` unless the sink has met the object before.
  template <class Write>
  void with_identity(PyObject* object, Write write) {
    if (outer_ != nullptr && is_known_to_outer(object)) [[unlikely]]
      return sink_.integer(core::Integer::of(reinterpret_cast<std::uintptr_t>(object)));
    const std::size_t id = sink_.open_shared({object});
    if (id == core::met_before) return;
    const MetObjects::Inside inside(met_, object);
    const bool was_charged = std::exchange(is_charged_, false);
    write();
    is_charged_ = was_charged;
    sink_.close_shared(id);
  }

  [[gnu::noinline]] bool is_known_to_outer(PyObject* object) {
    if (outer_->is_inside(object)) context().fail("expected state without cycles, found one");
    return outer_->has(object);
  }

  void visit_str(PyObject* text, bool may_recur) {
    const std::string_view content = text_of(text, context());
    content.size() > ExpansionGuard::small_size ? visit_long_text(text, content, may_recur)
                                                : sink_.text(content);
  }

  void visit_bytes(PyObject* bytes, bool may_recur) {
    const std::string_view content = bytes_in(bytes);
    content.size() > ExpansionGuard::small_size ? visit_long_text(bytes, content, may_recur)
                                                : sink_.bytes(content);
  }

  /// A str or bytes. One in a key is spelled out, as readers charge for hashing what keys share.
  [[gnu::noinline]] void visit_long_text(PyObject* text, std::string_view content, bool may_recur) {
    const auto write = [&] { PyUnicode_Check(text) ? sink_.text(content) : sink_.bytes(content); };
    if (may_recur && options_.shares_text && key_depth_ == 0 && !PyByteArray_Check(text) &&
        !std::is_same_v<Out, core::SortKey>)
      return with_identity(text, write);
    charge_if_long(text, content);
    write();
  }

  void visit_int(PyObject* number) {
    std::int64_t narrow = 0;
    read_int64(number, narrow) ? sink_.integer(core::Integer::of(narrow)) : visit_wide_int(number);
  }

  [[gnu::noinline]] void visit_wide_int(PyObject* number) {
    const auto held = py::reinterpret_borrow<py::object>(number);
    MutationGuard::before_python_runs(open_dict_);
    const core::Integer value = wide_integer_of(number, wide_);
    charge_if_long(number, value.wide);
    sink_.integer(value);
  }

  void charge_if_long(PyObject* object, std::string_view content) {
    if (content.size() > ExpansionGuard::small_size && Py_REFCNT(object) > 1 && !is_charged_)
        [[unlikely]]
      expansion_.charge(context(), object);
  }

  /// `sequence` is a list or a tuple.
  [[gnu::noinline, gnu::flatten]] void visit_elements(Kind kind, PyObject* sequence, bool exposed) {
    context().require_room(1);
    if (kind == Kind::Set || kind == Kind::Slice || !numbers_.emit(sink_, kind, sequence))
      visit_one_by_one(kind, sequence, exposed);
  }

  [[gnu::noinline, gnu::flatten]] void visit_one_by_one(Kind kind, PyObject* sequence,
                                                        bool exposed) {
    const auto held = py::reinterpret_borrow<py::object>(sequence);
    const auto count = static_cast<std::size_t>(Py_SIZE(sequence));
    core::PathFrame frame(context());
    const std::size_t mark = sink_.open(kind, count);
    PyObject* const* elements = PySequence_Fast_ITEMS(sequence);
    for (std::size_t index = 0; index < count; ++index) {
      if (emit_plain(elements[index])) continue;
      if (index + 2 * fetched_ahead < count) fetch_ahead(elements + index);
      frame.at(index);
      visit_not_plain(elements[index], exposed);
      if (static_cast<std::size_t>(Py_SIZE(sequence)) != count) fail_changed(frame);
      elements = PySequence_Fast_ITEMS(sequence);
    }
    frame.at_no_child();
    sink_.close(kind, count, mark);
  }

  /// A large tree is not in the cache, and each container's content lies apart from its head.
  static void fetch_ahead(PyObject* const* elements) {
    constexpr std::size_t cache_line = 64;
    __builtin_prefetch(elements[2 * fetched_ahead]);
    PyObject* const later = elements[fetched_ahead];
    if (PyDict_CheckExact(later)) {
      const auto* table = reinterpret_cast<char*>(reinterpret_cast<PyDictObject*>(later)->ma_keys);
      __builtin_prefetch(table);
      __builtin_prefetch(table + cache_line);
      __builtin_prefetch(table + 2 * cache_line);
    } else if (PyList_CheckExact(later)) {
      __builtin_prefetch(PySequence_Fast_ITEMS(later));
    }
  }

  [[gnu::noinline, gnu::flatten]] void visit_dict(PyObject* dict) {
    const auto held = py::reinterpret_borrow<py::object>(dict);
    const Py_ssize_t count = PyDict_GET_SIZE(dict);
    core::PathFrame frame(context());
    const std::size_t mark = sink_.open(Kind::Dict, static_cast<std::size_t>(count));
    visit_items(frame, dict, count, true);
    sink_.close(Kind::Dict, static_cast<std::size_t>(count), mark);
  }

  /// The values of a dict, each after its key if `with_keys`.
  void visit_items(core::PathFrame& frame, PyObject* dict, Py_ssize_t count, bool with_keys) {
    MutationGuard open(open_dict_, dict);
    KeyDoubts doubts;
    Py_ssize_t position = 0;
    for (std::size_t index = 0; index < static_cast<std::size_t>(count); ++index) {
      PyObject* key = nullptr;
      PyObject* value = nullptr;
      if (PyDict_Next(dict, &position, &key, &value) == 0 || !open.is_in_place(key, index))
        fail_changed(frame);
      if (with_keys && !emit_plain_key(key)) [[unlikely]] {
        visit_item(frame, index, key, value, doubts);
      } else if (!emit_plain(value)) {
        visit_value(frame, index, key, value);
      }
    }
    // A dict whose keys were replaced has items left over.
    if (PyDict_GET_SIZE(dict) != count ||
        (!open.keys().empty() && PyDict_Next(dict, &position, nullptr, nullptr) != 0))
      fail_changed(frame);
    if (doubts.may_merge || doubts.has_classes) self().check_keys(dict, open.keys(), doubts);
  }

  /// One whose key is not plain.
  [[gnu::noinline]] void visit_item(core::PathFrame& frame, std::size_t index, PyObject* key,
                                    PyObject* value, KeyDoubts& doubts) {
    const auto held_key = py::reinterpret_borrow<py::object>(key);
    py::object held_value;
    if (PyUnicode_CheckExact(key)) {
      const std::string_view text = text_of(key, context());
      charge_if_long(key, text);
      sink_.key_text(text);
    } else {
      held_value = py::reinterpret_borrow<py::object>(value);
      ++key_depth_;
      self().visit_key(key, doubts);
      --key_depth_;
    }
    if (!emit_plain(value)) visit_value(frame, index, key, value);
  }

  /// One that is not plain.
  void visit_value(core::PathFrame& frame, std::size_t index, PyObject* key, PyObject* value) {
    const auto held_key = py::reinterpret_borrow<py::object>(key);
    frame.name_by(&name_python_key, key);
    frame.at(index);
    visit_not_plain(value, false);
    frame.at_no_child();
  }

  [[noreturn, gnu::cold, gnu::noinline]] void fail_changed(core::PathFrame& frame) {
    frame.at_no_child();
    context().fail("the container changed while it was being read");
  }

  core::WalkContext& context() { return sink_.context(); }

  Self& self() { return static_cast<Self&>(*this); }

  static constexpr std::size_t fetched_ahead = 4;

  Out& sink_;
  const WalkOptions& options_;
  MetObjects* outer_;
  MetObjects met_;
  NumberLists numbers_;
  ExpansionGuard expansion_{options_.limits.max_bytes};
  bool is_charged_ = false;  ///< Whether `expansion_` has seen what is being visited.
  MutationGuard* open_dict_ = nullptr;
  std::size_t key_depth_ = 0;  ///< The keys and set elements that the walk is inside.
  py::object wide_;
};

}  // namespace statekit::python::detail
