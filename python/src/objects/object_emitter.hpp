// object_emitter.hpp: walks a Python object into a sink.
#pragma once

#include <cstddef>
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
#include "objects/builtin_emitter.hpp"
#include "objects/descriptions.hpp"
#include "objects/distinct_keys.hpp"
#include "objects/held_objects.hpp"
#include "objects/met_objects.hpp"
#include "objects/notes.hpp"
#include "objects/value_object.hpp"
#include "objects/walk_options.hpp"
#include "statekit/value/walk/note.hpp"

namespace statekit::python::detail {

/// To the walk over built-in data, it adds the objects of all other classes.
template <class Out>
class ObjectEmitter : public BuiltinEmitter<Out, ObjectEmitter<Out>> {
  using Base = BuiltinEmitter<Out, ObjectEmitter>;
  friend Base;
  using Base::context, Base::visit, Base::visit_dict, Base::visit_elements, Base::visit_items;
  using Base::key_depth_, Base::met_, Base::options_, Base::sink_;

 public:
  /// All must outlive the walker. With `outer`, this is a trial of a part of that walk: what the
  /// walk has finished is passed over, and what it is inside is a cycle.
  ObjectEmitter(Out& sink, const WalkOptions& options, MetObjects* outer = nullptr)
      : Base(sink, options, outer) {}

 private:
  /// An object of no exact built-in type, which the caller holds.
  [[gnu::always_inline]] void visit_instance(PyObject* object, bool may_recur, bool is_shared) {
    if ((options_.intercept || options_.substitute) && visit_by_hooks(object)) return;
    const Description& description = descriptions_.of(object);
    if (description.form == Form::Bound) return visit_bound(object, *description.bound);
    this->visit_guarded(object, is_mutable(object, description), may_recur, is_shared,
                        [&](bool exposed) { visit_described(object, description, exposed); });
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
        return this->visit_str(object, true);
      case Form::Int:
        return this->visit_int(object);
      case Form::Bytes:
        return this->visit_bytes(object, true);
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

  void visit_key(PyObject* key, KeyDoubts& doubts) {
    const std::size_t conversions = conversions_;
    const std::size_t classes = classes_met_;
    visit(key, true);
    doubts.may_merge |= conversions_ != conversions;
    doubts.has_classes |= classes_met_ != classes;
  }

  [[gnu::noinline]] void check_keys(py::handle dict, std::span<const py::object> keys,
                                    KeyDoubts doubts) {
    if (doubts.may_merge) require_distinct_keys(keys);
    if (doubts.has_classes && is_saving())
      report_clashing_keys(context(), dict, sort_keys(checked(PyDict_Keys(dict.ptr()))));
  }

  void require_distinct_keys(std::span<const py::object> keys) {
    py::list values;
    for (const py::object& key : keys) {
      if (has_no_identity(descriptions_, key.ptr())) values.append(key);
    }
    distinct_in_order(context(), sort_keys(values), "a dict of distinct keys, found two");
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
    has_identity ? this->with_identity(object, write) : write();
  }

  /// None if there is none.
  py::object stand_in_for(py::handle object) {
    ++conversions_;
    return attribute<"stand_in">(classes_module())(object);
  }

  /// Sorting keys is a part of a save too, but one that stores nothing.
  bool is_saving() { return context().losses() != nullptr && !std::is_same_v<Out, core::SortKey>; }

  static constexpr std::size_t longest_remedy = 400;

  Descriptions descriptions_;
  core::IdentityMap<Member> members_;
  std::size_t conversions_ = 0;  ///< How many objects were stored as unequal ones.
  std::size_t classes_met_ = 0;  ///< How many members, tensors and records were visited.
};

}  // namespace statekit::python::detail
