// object_emitter.hpp: walks a Python object into a sink.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "arrays/arrays.hpp"
#include "objects/bound_objects.hpp"
#include "objects/descriptions.hpp"
#include "objects/distinct_keys.hpp"
#include "objects/expansion_guard.hpp"
#include "objects/met_objects.hpp"
#include "objects/mutation_guard.hpp"
#include "objects/notes.hpp"
#include "objects/number_lists.hpp"
#include "objects/value_object.hpp"
#include "objects/walk_options.hpp"
#include "statekit/value/walk/note.hpp"

namespace statekit::python::detail {

/// Python code may run in the middle of a walk, and other threads with it. So whatever is being
/// visited is held, and a container that changes size is an error.
template <class Out>
class ObjectEmitter {
 public:
  /// All must outlive the walker. With `outer`, this is a trial of a part of that walk: what the
  /// walk has finished is passed over, and what it is inside is a cycle.
  ObjectEmitter(Out& sink, const WalkOptions& options, MetObjects* outer = nullptr)
      : sink_(sink), options_(options), outer_(outer) {}

  void walk(py::handle object) { visit(object.ptr(), true); }

 private:
  /// `exposed` says that the reference to `object` may itself be met again, as one inside a shared
  /// tuple can. If not, and it is the only reference, there is no identity to keep track of.
  [[gnu::always_inline]] void visit(PyObject* object, bool exposed) {
    const Form form = builtin_form(object);
    switch (form) {
      case Form::Str:
        return visit_str(object, exposed);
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

  [[gnu::always_inline]] void visit_str(PyObject* text, bool exposed) {
    const std::string_view content = text_of(text, context());
    if (content.size() > ExpansionGuard::small_size) [[unlikely]]
      return visit_long_text(text, content, exposed || Py_REFCNT(text) > 1);
    sink_.text(content);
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

  [[gnu::always_inline]] void visit_int(PyObject* number) {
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

  [[gnu::always_inline]] void charge_if_long(PyObject* object, std::string_view content) {
    if (content.size() > ExpansionGuard::small_size && Py_REFCNT(object) > 1 && !is_charged_)
        [[unlikely]]
      expansion_.charge(context(), object);
  }

  [[gnu::noinline]] void visit_composite(PyObject* object, Form form, bool may_recur) {
    if (form == Form::Bytes) return visit_bytes(object, may_recur);
    const bool is_shared = Py_REFCNT(object) > 1;
    const auto held = py::reinterpret_borrow<py::object>(object);
    const Description* description = nullptr;
    if (form == Form::Other) {
      MutationGuard::before_python_runs(open_dict_);
      if ((options_.intercept || options_.substitute) && visit_by_hooks(held)) return;
      description = &descriptions_.of(object);
      form = description->form;
    }
    if (form == Form::Bound) return visit_bound(object, *description->bound);
    if (may_recur && is_mutable(object, form, description))
      return with_identity(object, [&] { visit_content(object, form, description, false); });
    if (!is_shared || is_charged_ || !ExpansionGuard::is_container(object))
      return visit_content(object, form, description, may_recur);
    expansion_.charge(context(), object);
    is_charged_ = true;
    visit_content(object, form, description, true);
    is_charged_ = false;
  }

  void visit_bytes(PyObject* bytes, bool may_recur) {
    const std::string_view content = bytes_in(bytes);
    content.size() > ExpansionGuard::small_size ? visit_long_text(bytes, content, may_recur)
                                                : sink_.bytes(content);
  }

  /// False if the hooks leave the object to the walker.
  [[gnu::noinline]] bool visit_by_hooks(py::handle object) {
    py::object other;
    std::optional<Value> value;
    try {
      if (options_.substitute) other = options_.substitute(object);
      if (!other && options_.intercept) value = options_.intercept(object);
    } catch (const ConversionError& error) {
      context().fail(error.details());
    }
    if (value) core::emit_value(sink_, *value);
    if (!other) return value.has_value();
    const core::PathFrame frame(context());
    visit(other.ptr(), true);
    return true;
  }

  void finish(PyObject* object) {
    if constexpr (std::is_same_v<Out, core::ValueBuilder>) {
      if (options_.finish) sink_.push(options_.finish(sink_.take(), object));
    }
  }

  [[gnu::always_inline]] void visit_content(PyObject* object, Form form,
                                            const Description* description, bool exposed) {
    if (description != nullptr) return visit_described(object, *description, exposed);
    if (form == Form::Dict) return visit_dict(object);
    visit_elements(static_cast<Kind>(form), object, exposed && form == Form::Tuple);
  }

  [[gnu::noinline]] void visit_described(PyObject* object, const Description& description,
                                         bool exposed) {
    if (description.form >= Form::Enum && description.form <= Form::Open) ++classes_met_;
    const bool has_notes = options_.notes && !std::is_same_v<Out, core::SortKey>;
    const std::optional<Note> note = has_notes ? storable_note(object, description) : std::nullopt;
    const bool is_noted = note && !note->empty() && sink_.open_note();
    visit_rare(object, description, exposed);
    if (is_noted) visit_note(*note);
    if (description.form == Form::Enum || description.form == Form::Fields) finish(object);
  }

  [[gnu::noinline]] std::optional<Note> storable_note(PyObject* object,
                                                      const Description& description) {
    if (description.form == Form::Enum) return member_of(object, description).note;
    std::optional<Note> note = note_on(object, description);
    if (note) {
      leave_out_unstorable<ObjectEmitter<core::ValueBuilder>>(note->attributes, description.form,
                                                              context(), options_.limits, met_);
    }
    return note;
  }

  /// The attributes are named as the fields are, in the paths of errors and losses.
  [[gnu::noinline]] void visit_note(const Note& note) {
    const std::size_t count = note.facts.size() + (note.attributes.empty() ? 0 : 1);
    core::PathFrame frame(context());
    const std::size_t mark = sink_.open(Kind::Dict, count);
    visit_items(frame, note.facts.ptr(), static_cast<Py_ssize_t>(note.facts.size()), true);
    if (!note.attributes.empty()) {
      sink_.key_text(core::note_key::attributes);
      visit_dict(note.attributes.ptr());
    }
    sink_.close(Kind::Dict, count, mark);
    sink_.close_note();
  }

  /// Apart from `visit_rare`, whose frame each level of records has on the stack.
  [[gnu::noinline]] void visit_scalar(PyObject* object, Form form) {
    switch (form) {
      case Form::Str:
        return visit_str(object, true);
      case Form::Int:
        return visit_int(object);
      case Form::Bytes:
        return visit_bytes(object, true);
      case Form::Float:
        return sink_.real(PyFloat_AS_DOUBLE(object));
      case Form::Complex:
        return sink_.complex({PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object)});
      default:
        return sink_.ellipsis();
    }
  }

  [[gnu::noinline]] void visit_rare(PyObject* object, const Description& description,
                                    bool exposed) {
    if (description.form <= Form::Bytes || description.form == Form::Ellipsis)
      return visit_scalar(object, description.form);
    switch (description.form) {
      case Form::List:
        return visit_elements(Kind::List, object, false);
      case Form::Tuple:
        return visit_elements(Kind::Tuple, object, exposed);
      case Form::Dict:
        // A copy adds a reference to each value, so they count as exposed by themselves.
        return visit_dict(exact_dict(object).ptr());
      case Form::Set:
        return visit_set(object);
      case Form::Enum:
        return sink_.member(core::make_symbol(member_of(object, description).symbol, false));
      case Form::Tensor:
        return visit_array(object);
      case Form::Fields:
        return visit_fields(object, description);
      case Form::Open:
        return visit_open(object);
      case Form::Converted:
        return visit(converted(Callable(description.convert)(py::handle(object))).ptr(), exposed);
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

  /// Unlike a NumPy scalar, an object that is stored as text does not equal what is stored.
  py::object converted(py::object result) {
    if (PyUnicode_Check(result.ptr()) || PyBytes_Check(result.ptr())) ++conversions_;
    return result;
  }

  /// `sequence` is a list or a tuple.
  [[gnu::noinline]] void visit_elements(Kind kind, PyObject* sequence, bool exposed) {
    const Py_ssize_t count = Py_SIZE(sequence);
    context().require_room(1);
    if (kind != Kind::Set && kind != Kind::Slice && numbers_.emit(sink_, kind, sequence)) return;
    core::PathFrame frame(context());
    const std::size_t mark = sink_.open(kind, static_cast<std::size_t>(count));
    for (Py_ssize_t index = 0; index < count; ++index) {
      frame.at(static_cast<std::size_t>(index));
      visit(PySequence_Fast_GET_ITEM(sequence, index), exposed);
      if (Py_SIZE(sequence) != count) fail_changed(frame);
    }
    frame.at_no_child();
    sink_.close(kind, static_cast<std::size_t>(count), mark);
  }

  /// The values of a dict, each after its key if `with_keys`.
  [[gnu::always_inline]] void visit_items(core::PathFrame& frame, PyObject* dict, Py_ssize_t count,
                                          bool with_keys) {
    MutationGuard open(open_dict_, dict);
    bool may_merge = false;
    bool has_classes = false;
    Py_ssize_t position = 0;
    for (Py_ssize_t index = 0; index < count; ++index) {
      PyObject* key = nullptr;
      PyObject* value = nullptr;
      if (PyDict_Next(dict, &position, &key, &value) == 0 ||
          !open.is_in_place(key, static_cast<std::size_t>(index)))
        fail_changed(frame);
      const auto held_key = py::reinterpret_borrow<py::object>(key);
      py::object held_value;
      if (with_keys && PyUnicode_CheckExact(key)) [[likely]] {
        const std::string_view text = text_of(key, context());
        charge_if_long(key, text);
        sink_.key_text(text);
      } else if (with_keys) {
        held_value = py::reinterpret_borrow<py::object>(value);
        may_merge |= visit_key(key, has_classes);
      }
      frame.name_by(&name_python_key, key);
      frame.at(static_cast<std::size_t>(index));
      visit(value, false);
      frame.at_no_child();
    }
    // A dict whose keys were replaced has items left over.
    if (PyDict_GET_SIZE(dict) != count || PyDict_Next(dict, &position, nullptr, nullptr) != 0)
      fail_changed(frame);
    if (may_merge) require_distinct_keys(open.keys());
    if (has_classes) report_on_keys(dict);
  }

  /// Gives whether another key of the dict could be stored as the same value.
  [[gnu::noinline]] bool visit_key(PyObject* key, bool& has_classes) {
    const std::size_t conversions = conversions_;
    const std::size_t classes = classes_met_;
    ++key_depth_;
    visit(key, true);
    --key_depth_;
    has_classes |= classes_met_ != classes;
    return conversions_ != conversions;
  }

  [[gnu::noinline]] void report_on_keys(py::handle dict) {
    if (is_saving())
      report_clashing_keys(context(), dict, sort_keys(checked(PyDict_Keys(dict.ptr()))));
  }

  [[gnu::noinline]] void require_distinct_keys(std::span<const py::object> keys) {
    py::list values;
    for (const py::object& key : keys) {
      if (has_no_identity(descriptions_, key.ptr())) values.append(key);
    }
    distinct_in_order(context(), sort_keys(values), "a dict of distinct keys, found two");
  }

  [[gnu::noinline]] void visit_dict(PyObject* dict) {
    const Py_ssize_t count = PyDict_GET_SIZE(dict);
    core::PathFrame frame(context());
    const std::size_t mark = sink_.open(Kind::Dict, static_cast<std::size_t>(count));
    visit_items(frame, dict, count, true);
    sink_.close(Kind::Dict, static_cast<std::size_t>(count), mark);
  }

  std::vector<std::string> sort_keys(const py::list& elements) {
    core::SortKey key(context());
    ObjectEmitter<core::SortKey> key_emitter(key, options_);
    std::vector<std::string> keys;
    const core::PathFrame frame(context());
    for (const py::handle element : elements) {
      key_emitter.walk(element);
      keys.push_back(key.take());
    }
    return keys;
  }

  void visit_set(PyObject* set) {
    const py::list elements = checked(PySequence_List(set));
    if constexpr (std::is_same_v<Out, core::SortKey>) {
      const std::size_t mark = sink_.open(Kind::Set, elements.size());
      sink_.elements_by_keys(sort_keys(elements));
      sink_.close(Kind::Set, elements.size(), mark);
    } else {
      py::list sorted;
      for (const std::size_t at : distinct_in_order(context(), sort_keys(elements),
                                                    "a set of distinct values, found two elements"))
        sorted.append(elements[at]);
      const std::size_t classes = classes_met_;
      ++key_depth_;
      visit_elements(Kind::Set, sorted.ptr(), true);
      --key_depth_;
      if (classes_met_ != classes && is_saving()) report_clashing_keys(context(), sorted, {});
    }
  }

  struct Member {
    std::string symbol;
    std::optional<Note> note;
  };

  /// Asks about each member once a walk.
  const Member& member_of(PyObject* member, const Description& description) {
    const auto [id, is_new] = members_.meet({member});
    if (is_new) {
      met_.keep(member);
      const StoredNames names = stored_names_of(member);
      if (names.detail.is_none()) {
        context().fail(
            core::concat("expected an enum value that has a name, found ",
                         core::printable(py::repr(member).template cast<std::string>())));
      }
      members_[id] = {core::pack_member_symbol(text_of(names.type_name.ptr(), context()),
                                               text_of(names.detail.ptr(), context())),
                      note_on(member, description)};
    }
    return members_[id];
  }

  void visit_array(PyObject* array) {
    Tensor tensor;
    try {
      const bool is_stored = context().activity() == core::Activity::Encoding && !options_.to_host;
      tensor = is_stored ? to_stored_tensor(array) : to_tensor(array, options_.to_host);
    } catch (const ConversionError& error) {
      if (options_.opaque) return visit_unknown(array);
      const py::object other = stand_in_for(array);  // As a sparse tensor has.
      if (other.is_none()) context().fail(error.details());
      return visit(other.ptr(), false);
    }
    if (key_depth_ != 0 && is_saving())
      context().lose("a tensor is a key, which loads only with tensors='torch'");
    if (options_.met_torch != nullptr)
      *options_.met_torch |= is_instance(array, torch_tensor_type());
    sink_.tensor(tensor);
  }

  void visit_fields(PyObject* object, const Description& description) {
    const core::Symbol symbol{description.symbol, description.symbol_hash};
    core::PathFrame frame(context());
    const std::size_t mark = sink_.open_record(symbol);
    std::size_t index = 0;
    for (const py::handle name : description.fields) {
      frame.name_by(&name_python_key, name.ptr());
      frame.at(index++);
      const py::object field = py::getattr(object, name, py::handle());
      if (!field) context().fail("expected a value, found a field that was never set");
      visit(field.ptr(), false);
    }
    sink_.close_record(symbol, index, mark);
  }

  void visit_open(PyObject* object) {
    const auto [fields, packed] = open_record_of(object, context());
    const Py_ssize_t count = PyDict_GET_SIZE(fields.ptr());
    const core::Symbol symbol = core::make_symbol(packed, false);
    core::PathFrame frame(context());
    const std::size_t mark = sink_.open_record(symbol);
    visit_items(frame, fields.ptr(), count, false);
    sink_.close_record(symbol, static_cast<std::size_t>(count), mark);
  }

  [[gnu::noinline]] void visit_bound(PyObject* instance, const BoundClass& bound) {
    if (has_other_cpp_state(instance, *bound.info)) {
      if (options_.opaque) return visit_unknown(instance);
      context().fail(unknown_cpp_state(instance, *bound.info));
    }
    if (is_overriding(instance, bound)) {
      if (options_.opaque) return visit_unknown(instance);
      context().fail(core::concat("expected an object whose class is written in C++, found a ",
                                  type_name_of(instance)),
                     core::python_class_remedy);
    }
    if (may_have_python_state(instance, *bound.info) &&
        py::bool_(attribute<"python_state">(classes_module())(py::handle(instance)))) {
      if (options_.opaque) return visit_unknown(instance);
      context().fail(core::concat("expected an object whose state is all in C++, found a ",
                                  type_name_of(instance), " with Python attributes"),
                     "pickle keeps them; or delete them, or store them beside the object");
    }
    const void* object = bound.info->address_in(instance);
    if (object == nullptr) return visit_unknown(instance);
    const std::size_t id = sink_.open_shared({object, bound.info->cpp_type});
    if (id == core::met_before) return;
    met_.keep(instance);
    if constexpr (std::is_same_v<Out, core::Writer>) {
      bound.write(sink_, object);
    } else if constexpr (std::is_same_v<Out, core::ValueBuilder>) {
      bound.build(sink_, object);
    } else {
      core::ValueBuilder builder(context());
      bound.build(builder, object);
      core::emit_value(sink_, builder.take());
    }
    sink_.close_shared(id);
  }

  void visit_unknown(PyObject* object) {
    if (const Value* wrapped = value_in(object)) return core::emit_value(sink_, *wrapped);
    if (options_.opaque) return core::emit_value(sink_, opaque_of(object));
    const py::object other = stand_in_for(object);
    if (other.is_none()) {
      const py::str remedy = attribute<"remedy">(classes_module())(py::handle(object));
      context().fail("expected state that can be stored, found " + type_name_of(object),
                     core::printable(utf8_of(remedy.ptr()), longest_remedy));
    }
    const auto write = [&] { visit(other.ptr(), false); };
    const bool has_identity = is_unhashable(object) || descriptions_.of(object).has_identity;
    has_identity ? with_identity(object, write) : write();
  }

  /// None if there is none.
  py::object stand_in_for(py::handle object) {
    ++conversions_;
    return attribute<"stand_in">(classes_module())(object);
  }

  [[noreturn, gnu::cold, gnu::noinline]] void fail_changed(core::PathFrame& frame) {
    frame.at_no_child();
    context().fail("the container changed while it was being read");
  }

  core::WalkContext& context() { return sink_.context(); }

  /// Sorting keys is a part of a save too, but one that stores nothing.
  bool is_saving() { return context().losses() != nullptr && !std::is_same_v<Out, core::SortKey>; }

  static constexpr std::size_t longest_remedy = 400;

  Out& sink_;
  const WalkOptions& options_;
  Descriptions descriptions_;
  MetObjects* outer_;
  MetObjects met_;
  core::IdentityMap<Member> members_;
  NumberLists numbers_;
  ExpansionGuard expansion_{options_.limits.max_bytes};
  bool is_charged_ = false;  ///< Whether `expansion_` has seen what is being visited.
  MutationGuard* open_dict_ = nullptr;
  std::size_t conversions_ = 0;  ///< How many objects were stored as unequal ones.
  std::size_t classes_met_ = 0;  ///< How many members, tensors and records were visited.
  std::size_t key_depth_ = 0;    ///< The keys and set elements that the walk is inside.
  py::object wide_;
};

}  // namespace statekit::python::detail
