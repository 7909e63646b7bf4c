// walker.hpp: walks a Python object into a sink.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/python/arrays.hpp"
#include "statekit/python/bound_type.hpp"
#include "statekit/python/forms.hpp"
#include "statekit/python/value_object.hpp"

namespace statekit::python::detail {

struct WalkOptions {
  /// Copies device tensors to the host.
  bool to_host = false;
  /// Carries what has no stored form as an opaque object, instead of refusing it.
  bool opaque = false;
  std::size_t max_depth = Limits().max_depth;
  /// Sees each object that is no exact str, int, float, bool, None, bytes, list, tuple or dict, and
  /// may give its Value.
  std::function<std::optional<Value>(py::handle)> intercept{};
  /// Sees those objects first, and may give another to walk in its place, one level down.
  std::function<py::object(py::handle)> substitute{};
  /// Sees the Value of each dataclass, named tuple and enum member, and gives the one to keep.
  std::function<Value(Value, py::handle)> finish{};
};

/// A Python object as the `subject` of a `Step`.
[[gnu::cold]] inline std::string name_python_key(const void* subject, std::size_t index) {
  auto* key = static_cast<PyObject*>(const_cast<void*>(subject));  // NOLINT(*-const-cast)
  if (PyUnicode_Check(key)) return core::name_in_path(utf8_of(key));
  if (!PyLong_CheckExact(key)) return core::concat("[entry ", index, "]");
  py::object storage;
  return core::concat("[", core::to_text(integer_of(key, storage)), "]");
}

/// Python code may run in the middle of a walk, and other threads with it. So whatever is being
/// visited is held, and a container that changes size is an error.
template <class Out>
class Walker {
 public:
  /// Both must outlive the walker.
  Walker(Out& sink, const WalkOptions& options) : sink_(sink), options_(options) {}

  void walk(py::handle object) { visit(object.ptr(), true); }

 private:
  /// `exposed` says that the reference to `object` may itself be met again, as one inside a shared
  /// tuple can. If not, and it is the only reference, there is no identity to keep track of.
  [[gnu::always_inline]] void visit(PyObject* object, bool exposed) {
    const Form form = builtin_form(object);
    switch (form) {
      case Form::Str:
        return visit_str(object);
      case Form::Int:
        return visit_int(object);
      case Form::Float:
        return sink_.real(PyFloat_AS_DOUBLE(object));
      case Form::Bool:
        return sink_.boolean(object == Py_True);
      case Form::None:
        return sink_.none();
      default:
        return visit_composite(object, form, exposed || Py_REFCNT(object) > 1);
    }
  }

  [[gnu::always_inline]] void visit_str(PyObject* text) { sink_.text(text_of(text, trail())); }
  [[gnu::always_inline]] void visit_int(PyObject* number) {
    sink_.integer(integer_of(number, wide_));
  }

  [[gnu::noinline]] void visit_composite(PyObject* object, Form form, bool may_recur) {
    const auto held = py::reinterpret_borrow<py::object>(object);
    const Description* description = nullptr;
    if (form == Form::Other) {
      if ((options_.intercept || options_.substitute) && visit_by_hooks(held)) return;
      description = &descriptions_.of(object);
      form = description->form;
    }
    if (form == Form::Bound) return visit_bound(object, *description->bound);
    if (!may_recur || !is_mutable(object, form))
      return visit_content(object, form, description, may_recur);
    const std::size_t id = sink_.open_shared({object});
    if (id == core::met_before) return;
    kept_.push_back(held);
    visit_content(object, form, description, false);
    sink_.close_shared(id);
  }

  /// False if the hooks leave the object to the walker.
  [[gnu::noinline]] bool visit_by_hooks(py::handle object) {
    py::object other;
    std::optional<Value> value;
    try {
      if (options_.substitute) other = options_.substitute(object);
      if (!other && options_.intercept) value = options_.intercept(object);
    } catch (const ConversionError& error) {
      trail().fail(error.details());
    }
    if (value) core::emit_value(sink_, *value);
    if (!other) return value.has_value();
    const core::Step step(trail());
    visit(other.ptr(), true);
    return true;
  }

  void finish(PyObject* object) {
    if constexpr (std::is_same_v<Out, core::ValueBuilder>) {
      if (options_.finish) sink_.push(options_.finish(sink_.take(), object));
    }
  }

  static bool is_unhashable(PyObject* object) {
    return Py_TYPE(object)->tp_hash == &PyObject_HashNotImplemented;
  }

  static bool is_mutable(PyObject* object, Form form) {
    switch (form) {
      case Form::List:
      case Form::Dict:
      case Form::Tensor:
      case Form::Open:
        return true;
      case Form::Set:
        return !PyFrozenSet_CheckExact(object);
      case Form::Fields:
        return !PyTuple_Check(object);
      case Form::Converted:
        return is_unhashable(object);
      default:
        return false;
    }
  }

  [[gnu::always_inline]] void visit_content(PyObject* object, Form form,
                                            const Description* description, bool exposed) {
    if (form == Form::List) return visit_elements(Kind::List, object, false);
    if (form == Form::Tuple) return visit_elements(Kind::Tuple, object, exposed);
    // A copy of a mapping adds a reference to each value, so they count as exposed by themselves.
    if (form == Form::Dict)
      return visit_dict(description != nullptr ? plain_dict(object).ptr() : object);
    if (form == Form::Bytes) return sink_.bytes(bytes_in(object));
    visit_rare(object, *description, exposed);
  }

  [[gnu::noinline]] void visit_rare(PyObject* object, const Description& description,
                                    bool exposed) {
    switch (description.form) {
      case Form::Str:
        return visit_str(object);
      case Form::Int:
        return visit_int(object);
      case Form::Float:
        return sink_.real(PyFloat_AS_DOUBLE(object));
      case Form::Complex:
        return sink_.complex({PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object)});
      case Form::Ellipsis:
        return sink_.ellipsis();
      case Form::Set:
        return visit_set(object);
      case Form::Enum:
        return visit_member(object);
      case Form::Tensor:
        return visit_array(object);
      case Form::Fields:
        return visit_fields(object, description);
      case Form::Open:
        return visit_open(object);
      case Form::Converted:
        return visit(Callable(description.convert)(py::handle(object)).ptr(), exposed);
      case Form::Slice: {
        const auto* slice = reinterpret_cast<PySliceObject*>(object);
        return visit_elements(
            Kind::Slice, checked(PyTuple_Pack(3, slice->start, slice->stop, slice->step)).ptr(),
            true);
      }
      default:
        return visit_unknown(object);
    }
  }

  /// `sequence` is a list or a tuple.
  [[gnu::noinline]] void visit_elements(Kind kind, PyObject* sequence, bool exposed) {
    const Py_ssize_t count = Py_SIZE(sequence);
    trail().require_room(1);
    if (kind != Kind::Set && kind != Kind::Slice && visit_numbers(kind, sequence)) return;
    core::Step step(trail());
    const std::size_t mark = sink_.open(kind, static_cast<std::size_t>(count));
    for (Py_ssize_t index = 0; index < count; ++index) {
      step.at(static_cast<std::size_t>(index));
      visit(PySequence_Fast_GET_ITEM(sequence, index), exposed);
      if (Py_SIZE(sequence) != count) fail_changed(step);
    }
    step.at_no_child();
    sink_.close(kind, static_cast<std::size_t>(count), mark);
  }

  /// Hands a sequence of plain ints, or of plain floats, to the sink whole.
  [[gnu::always_inline]] bool visit_numbers(Kind kind, PyObject* sequence) {
    const std::span items(PySequence_Fast_ITEMS(sequence),
                          static_cast<std::size_t>(Py_SIZE(sequence)));
    if (items.empty()) return false;
    if (PyFloat_CheckExact(items[0])) {
      return gather(kind, items, reals_, [](PyObject* item, double& out) {
        return PyFloat_CheckExact(item) && (out = PyFloat_AS_DOUBLE(item), true);
      });
    }
    return PyLong_CheckExact(items[0]) &&
           gather(kind, items, integers_, [](PyObject* item, std::int64_t& out) {
             return PyLong_CheckExact(item) && read_int64(item, out);
           });
  }

  template <class Number, class Read>
  [[gnu::always_inline]] bool gather(Kind kind, std::span<PyObject* const> items,
                                     std::vector<Number>& numbers, Read read) {
    if (numbers.size() < items.size()) numbers.resize(items.size());
    for (std::size_t at = 0; at < items.size(); ++at) {
      if (!read(items[at], numbers[at])) return false;
    }
    sink_.numbers(kind, std::span<const Number>(numbers.data(), items.size()));
    return true;
  }

  /// The values of a dict, each after its key if `with_keys`.
  [[gnu::always_inline]] void visit_items(core::Step& step, PyObject* dict, Py_ssize_t count,
                                          bool with_keys) {
    Py_ssize_t position = 0;
    for (Py_ssize_t index = 0; index < count; ++index) {
      PyObject* key = nullptr;
      PyObject* value = nullptr;
      if (PyDict_Next(dict, &position, &key, &value) == 0) fail_changed(step);
      const auto held_key = py::reinterpret_borrow<py::object>(key);
      py::object held_value;
      if (with_keys && PyUnicode_CheckExact(key)) [[likely]] {
        sink_.key_text(text_of(key, trail()));
      } else if (with_keys) {
        held_value = py::reinterpret_borrow<py::object>(value);
        visit_key(key);
      }
      step.name_by(&name_python_key, key);
      step.at(static_cast<std::size_t>(index));
      visit(value, false);
      step.at_no_child();
    }
    // A dict whose keys were replaced has items left over.
    if (PyDict_GET_SIZE(dict) != count || PyDict_Next(dict, &position, nullptr, nullptr) != 0)
      fail_changed(step);
  }

  [[gnu::noinline]] void visit_key(PyObject* key) { visit(key, true); }

  [[gnu::noinline]] void visit_dict(PyObject* dict) {
    const Py_ssize_t count = PyDict_GET_SIZE(dict);
    core::Step step(trail());
    const std::size_t mark = sink_.open(Kind::Dict, static_cast<std::size_t>(count));
    visit_items(step, dict, count, true);
    sink_.close(Kind::Dict, static_cast<std::size_t>(count), mark);
  }

  void visit_set(PyObject* set) {
    const py::list elements = checked(PySequence_List(set));
    core::SortKey key(trail());
    Walker<core::SortKey> key_walker(key, options_);
    std::vector<std::string> keys;
    {
      const core::Step step(trail());
      for (const py::handle element : elements) {
        key_walker.walk(element);
        keys.push_back(key.take());
      }
    }
    py::list sorted;
    const std::string* previous = nullptr;
    for (const std::size_t at : core::sorted_positions(keys)) {
      if (previous != nullptr && *previous == keys[at]) {
        trail().fail("expected a set of distinct values, found two elements with the same state");
      }
      previous = &keys[at];
      sorted.append(elements[at]);
    }
    visit_elements(Kind::Set, sorted.ptr(), true);
  }

  void visit_member(PyObject* member) {
    const auto [id, is_new] = members_.meet({member});
    if (is_new) {
      kept_.push_back(py::reinterpret_borrow<py::object>(member));
      const StoredNames names = stored_names_of(member);
      if (names.detail.is_none()) {
        trail().fail(core::concat("expected an enum value that has a name, found ",
                                  core::printable(py::repr(member).template cast<std::string>())));
      }
      members_[id] = core::pack_member_symbol(text_of(names.type_name.ptr(), trail()),
                                              text_of(names.detail.ptr(), trail()));
    }
    sink_.member(core::make_symbol(members_[id], false));
    finish(member);
  }

  void visit_array(PyObject* array) {
    Tensor tensor;
    try {
      tensor = to_tensor(array, options_.to_host);
    } catch (const ConversionError& error) {
      if (!options_.opaque) trail().fail(error.details());
      return visit_unknown(array);
    }
    sink_.tensor(tensor);
  }

  void visit_fields(PyObject* object, const Description& description) {
    const core::Symbol symbol{description.symbol, description.symbol_hash};
    core::Step step(trail());
    const std::size_t mark = sink_.open_record(symbol);
    std::size_t index = 0;
    for (const py::handle name : description.fields) {
      step.name_by(&name_python_key, name.ptr());
      step.at(index++);
      const py::object field = py::getattr(object, name, py::handle());
      if (!field) trail().fail("expected a value, found a field that was never set");
      visit(field.ptr(), false);
    }
    sink_.close_record(symbol, index, mark);
    finish(object);
  }

  void visit_open(PyObject* object) {
    const StoredNames stored = stored_names_of(object);
    const py::dict fields =
        checked(PyDict_Copy(checked(PyObject_GenericGetDict(object, nullptr)).ptr()));
    std::vector<std::string_view> names;
    for (const auto [name, value] : fields) {
      if (!PyUnicode_Check(name.ptr()))
        trail().fail("expected a str as a field name, found " + type_name_of(name.ptr()));
      names.push_back(text_of(name.ptr(), trail()));
    }
    const std::string packed = core::pack_symbol(text_of(stored.type_name.ptr(), trail()),
                                                 stored.detail.cast<std::uint32_t>(), names);
    const core::Symbol symbol = core::make_symbol(packed, false);
    core::Step step(trail());
    const std::size_t mark = sink_.open_record(symbol);
    visit_items(step, fields.ptr(), PyDict_GET_SIZE(fields.ptr()), false);
    sink_.close_record(symbol, names.size(), mark);
  }

  [[gnu::noinline]] void visit_bound(PyObject* instance, const BoundType& bound) {
    if (has_other_cpp_state(instance, *bound.info)) {
      if (options_.opaque) return visit_unknown(instance);
      trail().fail(unknown_cpp_state(instance, *bound.info));
    }
    if (may_have_python_state(instance, *bound.info) &&
        py::bool_(attribute<"python_state">(classes_module())(py::handle(instance)))) {
      if (options_.opaque) return visit_unknown(instance);
      trail().fail(core::concat("expected an object whose state is all in C++, found a ",
                                type_name_of(instance), " with Python attributes"),
                   "pickle keeps them; or delete them, or store them beside the object");
    }
    const void* object = bound.info->address_in(instance);
    if (object == nullptr) return visit_unknown(instance);
    const std::size_t id = sink_.open_shared({object, bound.info->cpp_type});
    if (id == core::met_before) return;
    kept_.push_back(py::reinterpret_borrow<py::object>(instance));
    if constexpr (std::is_same_v<Out, core::Writer>) {
      bound.write(sink_, object);
    } else if constexpr (std::is_same_v<Out, core::ValueBuilder>) {
      bound.build(sink_, object);
    } else {
      core::ValueBuilder builder(trail());
      bound.build(builder, object);
      core::emit_value(sink_, builder.take());
    }
    sink_.close_shared(id);
  }

  void visit_unknown(PyObject* object) {
    if (const Value* wrapped = value_in(object)) return core::emit_value(sink_, *wrapped);
    if (options_.opaque) return core::emit_value(sink_, opaque_of(object));
    const py::object other = attribute<"stand_in">(classes_module())(py::handle(object));
    if (other.is_none()) {
      const py::str remedy = attribute<"remedy">(classes_module())(py::handle(object));
      trail().fail("expected state that can be stored, found " + type_name_of(object),
                   core::printable(utf8_of(remedy.ptr())));
    }
    if (!is_unhashable(object)) return visit(other.ptr(), false);
    const std::size_t id = sink_.open_shared({object});
    if (id == core::met_before) return;
    kept_.push_back(py::reinterpret_borrow<py::object>(object));
    visit(other.ptr(), false);
    sink_.close_shared(id);
  }

  [[noreturn, gnu::cold, gnu::noinline]] void fail_changed(core::Step& step) {
    step.at_no_child();
    trail().fail("the container changed while it was being read");
  }

  core::Trail& trail() { return sink_.trail(); }

  Out& sink_;
  const WalkOptions& options_;
  Descriptions descriptions_;
  std::vector<py::object> kept_;  ///< So that no address that is an identity is reused.
  core::IdentityMap<std::string> members_;
  std::vector<std::int64_t> integers_;
  std::vector<double> reals_;
  py::object wide_;
};

/// Any Python object as a Value. What has no place in one is a `ConversionError` with its path.
inline Value value_of(py::handle object, const WalkOptions& options = {}) {
  core::Trail trail(core::Activity::Converting, options.max_depth);
  core::ValueBuilder builder(trail);
  Walker walker(builder, options);
  walker.walk(object);
  return builder.take();
}

}  // namespace statekit::python::detail
