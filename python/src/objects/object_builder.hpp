// object_builder.hpp: the sink that makes Python objects.
#pragma once

#include <algorithm>
#include <array>
#include <complex>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "arrays/arrays.hpp"
#include "arrays/torch_mover.hpp"
#include "arrays/torch_storages.hpp"
#include "objects/class_table.hpp"
#include "objects/containers.hpp"
#include "objects/conversion.hpp"
#include "objects/type_check.hpp"
#include "objects/value_object.hpp"
#include "statekit/core/base/stack.hpp"
#include "statekit/python/objects/scalars.hpp"
#include "statekit/value/walk/note.hpp"

namespace statekit::python::detail {

/// Finished objects wait on a stack until their container closes.
class ObjectBuilder final : public core::Sink<ObjectBuilder> {
 public:
  /// Both must outlive the builder.
  ObjectBuilder(core::ReadContext& context, const BuildOptions& options)
      : core::Sink<ObjectBuilder>(context),
        context_(context),
        options_(options),
        classes_(options.type) {}

  py::object take() { return stack_.take(); }
  [[gnu::always_inline]] void push(py::object object) { stack_.push(std::move(object)); }

  void none() { push(py::none()); }
  void ellipsis() { push(py::ellipsis()); }
  void boolean(bool value) { push(py::bool_(value)); }
  [[gnu::always_inline]] void integer(const core::Integer& value) { push(integer_object(value)); }
  void real(double value) { push(checked(PyFloat_FromDouble(value))); }
  void complex(std::complex<double> value) {
    push(checked(PyComplex_FromDoubles(value.real(), value.imag())));
  }
  void text(std::string_view content) { push(text_object(content)); }
  void bytes(std::string_view content) { push(bytes_object(content)); }
  [[gnu::always_inline]] void key_text(std::string_view content) { push(keys_.get(content)); }

  void tensor(const Tensor& value) {
    const bool is_torch =
        options_.tensors == TensorStyle::Torch && !options_.only_views && value.defined();
    push(call_python(context_, [&] {
      return is_torch ? torch_storages_.view(context_, value)
                      : from_tensor(value, options_.tensors);
    }));
    if (is_torch && options_.make_mover) push(mover_.move(options_.make_mover, take(), value));
    if (const Value* attributes = core::torch_attributes_of(value);
        attributes != nullptr && is_torch)
      give_attributes(*attributes);
  }

  [[gnu::noinline]] void member(const core::Symbol& symbol) {
    const std::size_t id = layout_of(symbol);
    if (!layouts_[id].member) {
      core::SymbolParts parts(symbol.bytes);
      const PythonClass* cls =
          options_.classes ? classes_.named(context_, parts.type(), true) : nullptr;
      const py::object name = layouts_[id].names[0];
      const bool is_known =
          cls != nullptr && (!may_be_namesake(*cls) ||
                             attribute<"__members__">(attribute<"cls">(cls->entry)).contains(name));
      layouts_[id].member =
          is_known ? member_named(*cls, parts.next())
                   : attribute<"EnumMember">(records_module())(layouts_[id].type_name, name);
    }
    last_member_ = id;
    push(layouts_[id].member);
  }

  std::size_t open(Kind /*kind*/, std::size_t /*count*/) { return stack_.size(); }

  void close(Kind kind, std::size_t /*count*/, std::size_t mark) {
    py::object made = kind == Kind::Dict ? rows_.make(stack_.above(mark)) : py::object();
    if (!made) made = make_container(context_, kind, stack_.above(mark), collision_budget_);
    finish(mark, options_.frozen ? frozen_container(kind, std::move(made)) : std::move(made));
  }

  std::size_t open_record(const core::Symbol& /*symbol*/) { return stack_.size(); }

  [[gnu::noinline]] void close_record(const core::Symbol& symbol, std::size_t count,
                                      std::size_t mark) {
    const Layout& layout = layouts_[layout_of(symbol)];
    const py::dict fields;
    for (std::size_t at = 0; at < count; ++at) fields[layout.names[at]] = stack_.above(mark)[at];
    py::object record = attribute<"make_record">(records_module())(layout.type_name, layout.version,
                                                                   fields, options_.frozen);
    if (options_.rebuild) {
      charge_rebuilding(record);
      record =
          call_python(context_, [&] { return attribute<"rebuild">(classes_module())(record); });
    }
    finish(mark, std::move(record));
  }

  // NOLINTBEGIN(*-shadowing-base-method): they replace the sink's defaults.
  static bool open_note() { return true; }

  [[gnu::noinline]] void close_note() {
    const py::object note = take_note();
    const py::object value = take();
    if (options_.classes && PyDict_GetItem(note.ptr(), interned<"rebuild">()) != nullptr)
      charge_rebuilding(value);
    // A member recurs with the same note, and is then the same object.
    const bool is_member =
        last_member_ < layouts_.size() && value.is(layouts_[last_member_].member);
    Noted unkept;
    Noted& last = is_member ? layouts_[last_member_].noted : unkept;
    if (!last.note || !is_same_note(last.note, note)) {
      last = {note, call_python(context_, [&] {
                return attribute<"with_note">(classes_module())(value, note, options_.classes);
              })};
    }
    push(last.result);
  }
  // NOLINTEND(*-shadowing-base-method)

  std::size_t open_shared(core::Identity identity) {
    const auto [id, is_new] = shared_.enter(context_, std::move(identity));
    if (is_new) return id;
    push(shared_[id]);
    return core::met_before;
  }

  void close_shared(std::size_t id) {
    shared_.leave(context_, id);
    shared_[id] = stack_.back();
  }

  /// From now on `takes_ref` is offered each ref, in the place of `takes_as_usual`.
  void offer_refs_to(std::function<bool(const Value&)> takes_ref) {
    takes_ref_ = std::move(takes_ref);
  }

  bool takes_whole(const Value& value) {
    return takes_ref_ && value.is_ref() ? takes_ref_(value) : takes_as_usual(value);
  }

  bool takes_as_usual(const Value& value) {
    if (value.is_ref() && takes_tagged(value)) return true;
    if (value.kind() == Kind::Record) {
      core::ValueSource source(context_, value);
      return takes_record(source);
    }
    if (value.kind() < Kind::Function) return false;
    const py::handle object = held_object(value);
    push(object ? py::reinterpret_borrow<py::object>(object) : wrap_foreign(value));
    return true;
  }

  /// Reads the record as its class, if it has one.
  template <class Source>
  [[gnu::noinline]] bool takes_record(Source& source) {
    if (!options_.classes) return false;
    const PythonClass* cls = classes_.named(context_, source.stored_type().name, false);
    if (cls == nullptr || (may_be_namesake(*cls) && has_other_fields(source, *cls->bound)))
      return false;
    // A bound class keeps its identity in C++. For the rest, the walk comes back inside the marker.
    if (cls->bound == nullptr && source.at_marker() && !source.at_note()) return false;
    if (cls->bound == nullptr && options_.frozen &&
        !py::bool_(attribute<"is_immutable">(cls->entry)))
      return false;
    read_as(source, *cls);
    return true;
  }

  /// Reads all that `source` has, as `options.type` if there is one.
  template <class Source>
  py::object read_whole(Source& source) {
    const py::handle type = options_.type;
    const PythonClass* cls =
        type ? classes_.of(attribute<"entry_for">(classes_module())(type)) : nullptr;
    cls != nullptr ? read_as(source, *cls)
                   : read_wanted(source, type ? classes_.wanted_by(type) : Wanted());
    context_.finish();
    // A class was checked as it was made, but not against type arguments.
    if (type && options_.check_types && (cls == nullptr || !PyType_Check(type.ptr())))
      return type_check_.run<"whole">(take(), type);
    if (!type || cls != nullptr) return take();
    return call_python(context_,
                       [&] { return attribute<"require_type">(classes_module())(take(), type); });
  }

 private:
  struct Noted {
    py::object note;
    py::object result;
  };

  struct Layout {
    py::object type_name;
    py::object version;
    std::vector<py::object> names;
    py::object member;
    Noted noted{};
  };

  /// Only scalars are compared, and with their types, so that this is quick and exact.
  static bool is_same_note(py::handle left, py::handle right) {
    if (PyDict_GET_SIZE(left.ptr()) != PyDict_GET_SIZE(right.ptr())) return false;
    for (const auto [key, ours] : py::reinterpret_borrow<py::dict>(right)) {
      const py::handle theirs = PyDict_GetItem(left.ptr(), key.ptr());
      const Form form = builtin_form(ours.ptr());
      if (!theirs || builtin_form(theirs.ptr()) != form) return false;
      if (!ours.is(theirs) && ((form != Form::Int && form != Form::Str) || !ours.equal(theirs)))
        return false;
    }
    return true;
  }

  /// Reads dicts and names as the wanted class, and all else as it is.
  template <class Source>
  void read_wanted(Source& source, Wanted wanted) {
    if (!options_.digit_keys) wanted.int_keys = 0;
    if (wanted.cls == nullptr && wanted.int_keys == 0) return source.forward(*this);
    const Kind kind = source.kind();
    if (wanted.depth == 0) {
      if (kind == Kind::Dict && source.at_marker() && wanted.cls->bound == nullptr)
        return read_shared_dict(source, *wanted.cls);
      const bool is_untyped =
          kind == Kind::Dict || kind == Kind::Str ||
          (wanted.cls->form == Form::Enum && (kind == Kind::Int || kind == Kind::Float) &&
           py::bool_(attribute<"members_are_values">(wanted.cls->entry)));
      return is_untyped ? read_as(source, *wanted.cls) : source.forward(*this);
    }
    if (kind != Kind::List && kind != Kind::Tuple && kind != Kind::Dict)
      return source.forward(*this);
    if (!source.at_marker()) return read_children(source, kind, wanted);
    const std::shared_ptr<const void> token = source.marker_token();
    const std::size_t id = open_shared({token.get(), nullptr, token});
    if (id == core::met_before) return source.pass();
    source.through_marker([&] { read_wanted(source, wanted); });
    close_shared(id);
  }

  template <class Source>
  void read_shared_dict(Source& source, const PythonClass& cls) {
    const std::shared_ptr<const void> token = source.marker_token();
    const auto [id, is_new] = cls.from_dicts.enter(context_, {token.get(), nullptr, token});
    if (!is_new) return push(cls.from_dicts[id]), source.pass();
    read_as(source, cls);
    cls.from_dicts.leave(context_, id);
    cls.from_dicts[id] = stack_.back();
  }

  [[nodiscard]] bool may_be_namesake(const PythonClass& cls) const {
    return cls.yields_to_namesakes && !options_.load.strict;
  }

  template <class Source>
  static bool has_other_fields(Source& source, const BoundClass& bound) {
    const std::vector<std::string>& known = bound.only_fields;
    const std::vector<std::string_view> stored = source.stored_fields();
    return stored.empty() || std::any_of(stored.begin(), stored.end(), [&](std::string_view name) {
             return std::find(known.begin(), known.end(), name) == known.end();
           });
  }

  template <class Source>
  void read_children(Source& source, Kind kind, Wanted whole) {
    const Wanted wanted{whole.cls, whole.depth - 1, whole.int_keys >> 1U};
    const std::size_t mark = stack_.size();
    core::PathFrame frame(context_);
    if (kind == Kind::Dict) {
      typename Source::Items items(source);
      context_.charge(items.size(), core::cost::node);
      for (std::size_t index = 0; index < items.size(); ++index) {
        items.next_key();
        // Nothing here charges for hashing a key that has parts.
        if (source.kind() > Kind::Bytes && source.kind() != Kind::Enum)
          core::refuse(source, "a str or an int as a key");
        (whole.int_keys & 1U) != 0 && source.kind() == Kind::Str
            ? integer(core::parse_integer_key(context_, source.text()))
            : source.forward(*this);
        frame.name_by(&name_python_key, stack_.back().ptr());
        frame.at(index);
        items.next_value();
        read_wanted(source, wanted);
        frame.at_no_child();
      }
    } else {
      typename Source::Elements elements(source);
      context_.charge(elements.size(), core::cost::node);
      for (std::size_t index = 0; index < elements.size(); ++index) {
        frame.at(index);
        elements.next();
        read_wanted(source, wanted);
      }
      frame.at_no_child();
    }
    close(kind, 0, mark);
  }

  /// Reads a ref as the class that it remembers, if it does.
  [[gnu::noinline]] bool takes_tagged(const Value& value) {
    const py::handle entry = class_entry_of(value);
    if (!entry || !options_.classes || options_.frozen) return false;
    const auto& token = core::ValueAccess::node<core::RefNode>(value).token;
    const std::size_t id = open_shared({token.get(), nullptr, token});
    if (id == core::met_before) return true;
    const Value* note = core::ValueAccess::note(value);
    const Value inner =
        note != nullptr ? core::with_note(value, *note) : core::ValueAccess::target(value);
    core::ValueSource source(context_, inner);
    read_as(source, *classes_.of(py::reinterpret_borrow<py::object>(entry)));
    close_shared(id);
    return true;
  }

  std::size_t layout_of(const core::Symbol& symbol) {
    const std::size_t id = symbols_.intern(symbol);
    if (id == layouts_.size()) {
      core::SymbolParts parts(symbol.bytes);
      Layout layout{text_object(parts.type()), py::int_(parts.version()), {}, {}};
      while (!parts.done()) layout.names.push_back(text_object(parts.next()));
      layouts_.push_back(std::move(layout));
    }
    return id;
  }

  void finish(std::size_t mark, py::object made) { stack_.replace_above(mark, std::move(made)); }

  py::object member_named(const PythonClass& cls, std::string_view name) {
    return call_python(context_, [&] { return attribute<"member">(cls.entry)(text_object(name)); });
  }

  template <class Source>
  void read_as(Source& source, const PythonClass& cls) {
    if (cls.bound != nullptr) return read_bound(source, *cls.bound);
    const Kind kind = source.kind();
    const bool is_noted = source.at_note() && kind != Kind::Enum;
    if (source.at_marker() && !is_noted)
      return source.through_marker([&] { read_as(source, cls); });
    if (cls.form == Form::Enum) return read_member(source, cls);
    if (kind != Kind::Record && kind != Kind::Dict) core::refuse(source, cls.info.name);
    const int version =
        kind == Kind::Record ? core::check_stored_type(source, cls.info) : cls.info.version;
    const bool upgrades = version < cls.info.version && !attribute<"upgrade">(cls.entry).is_none();
    if (!upgrades && !is_noted && cls.form == Form::Fields)
      return construct(cls, read_fields(source, cls), py::none(), false);
    read_stored(core::make<Value>(source), cls, upgrades ? std::optional(version) : std::nullopt);
  }

  template <class Source>
  void read_member(Source& source, const PythonClass& cls) {
    const Kind kind = source.kind();
    if (kind == Kind::Enum) {
      core::check_stored_type(source, cls.info);
      return push(member_named(cls, source.member()));
    }
    // A format that has no enums holds a name or a value.
    if (kind != Kind::Str && kind != Kind::Int && kind != Kind::Float)
      core::refuse(source, cls.info.name);
    source.forward(*this);
    push(call_python(context_, [&] { return attribute<"member_for">(cls.entry)(take()); }));
  }

  /// A record that must be seen whole first: for an upgrade, for its note, or as a state.
  [[gnu::noinline]] void read_stored(const Value& given, const PythonClass& cls,
                                     std::optional<int> older) {
    const Value stored = older ? upgraded(given, cls, *older) : given;
    const bool is_state = holds_state(given, cls);
    py::object values;
    if (cls.form == Form::Fields && !is_state) {
      core::ValueSource fields(context_, core::ValueAccess::target(stored));
      values = read_fields(fields, cls);
    } else {
      core::emit_value(*this, Value::dict({stored.items().begin(), stored.items().end()}));
      values = take();
    }
    const Value* note = core::ValueAccess::note(stored);
    core::emit_value(*this, note != nullptr ? *note : Value::dict());
    const py::dict facts = take_note();
    if (is_state) facts[str_of(core::note_key::is_state)] = true;
    construct(cls, values, facts, older.has_value());
  }

  /// Whether the fields are what `__getstate__` gave, as they are in any record from a pickle.
  static bool holds_state(const Value& stored, const PythonClass& cls) {
    for (const auto& [name, attribute] : core::attributes_of(stored)) {
      if (name == core::state_attribute) return true;
    }
    return core::find_in_note(stored, core::note_key::is_state) != nullptr ||
           (cls.form == Form::Open && stored.type_name() != cls.info.name &&
            attribute<"pickled_name">(cls.entry).equal(str_of(stored.type_name())));
  }

  /// Making a well-known object copies its text, so text that recurs is charged each time.
  [[gnu::noinline]] void charge_rebuilding(const py::object& record) {
    if (!rebuilt_text_) rebuilt_text_ = py::dict();
    const py::object cost = attribute<"cost_of_repeats">(classes_module())(record, rebuilt_text_);
    collision_budget_.charge(cost.cast<std::uint64_t>());
  }

  /// To the torch tensor that was made last.
  [[gnu::noinline]] void give_attributes(const Value& attributes) {
    collision_budget_.charge(attributes.size(), core::cost::node);
    core::emit_value(*this, attributes);
    const py::object made = take();
    attribute<"update">(attribute<"__dict__">(stack_.back()))(made);
  }

  /// Attributes are copied into their object, so those that a file shares are charged each time.
  py::object take_note() {
    py::object note = take();
    PyObject* attributes = PyDict_GetItem(note.ptr(), interned<"attributes">());
    if (attributes != nullptr && PyDict_Check(attributes) && Py_REFCNT(attributes) > 1) {
      collision_budget_.charge(static_cast<std::uint64_t>(PyDict_GET_SIZE(attributes)),
                               core::cost::node);
    }
    return note;
  }

  template <class Source>
  void read_bound(Source& source, const BoundClass& bound) {
    if (bound.read == nullptr) core::refuse(source, "a class that can be made");
    if constexpr (std::is_same_v<Source, core::Reader>) {
      push(bound.read(source));
    } else {
      push(bound.read_value(source));
    }
    if (options_.frozen && Py_REFCNT(stack_.back().ptr()) == 1) Frozen::put_on(stack_.back().ptr());
  }

  Value upgraded(const Value& stored, const PythonClass& cls, int version) {
    const BuildOptions raw{.tensors = options_.tensors, .classes = false};
    ObjectBuilder builder(context_, raw);
    core::emit_value(builder, stored);
    const py::object result = call_python(
        context_, [&] { return attribute<"upgraded">(cls.entry)(builder.take(), version); });
    const Limits limits{context_.max_depth(), core::Budget(options_.load.limits, 0).left()};
    return value_of(result, {.opaque = true, .limits = limits});
  }

  template <class Source>
  py::dict read_fields(Source& source, const PythonClass& cls) {
    py::dict values;
    {
      const bool from_dict = source.kind() == Kind::Dict;
      core::PathFrame frame(context_);
      frame.name_by(cls.info.field_names.data());
      typename Source::Fields fields(source, cls.info, frame);
      for (std::size_t field = fields.next(); field != core::nowhere; field = fields.next()) {
        frame.at(field);
        // Plain data has no type names, so the field's annotation says what it stands for.
        from_dict ? read_wanted(source, classes_.wanted_by_field(cls, field))
                  : source.forward(*this);
        values[cls.fields[field]] = take();
      }
    }
    return values;
  }

  /// Once fields have failed to match, the result will be thrown away, so no user code sees it.
  void construct(const PythonClass& cls, const py::object& values, const py::object& note,
                 bool is_upgraded) {
    if (context_.mismatch_count() != 0) return none();
    if (options_.check_types)
      return push(type_check_.run<"build">(cls.entry, values, note, is_upgraded));
    push(call_python(context_,
                     [&] { return attribute<"build">(cls.entry)(values, note, is_upgraded); }));
  }

  core::ReadContext& context_;
  const BuildOptions& options_;
  core::Stack<py::object> stack_;
  core::Budget collision_budget_{options_.load.limits, 0};
  TypeCheck type_check_{context_, options_, collision_budget_};
  std::function<bool(const Value&)> takes_ref_;
  py::object rebuilt_text_;
  KeyCache keys_;
  RowMaker rows_;
  TorchStorages torch_storages_;
  TorchMover mover_;
  ClassTable classes_;
  std::vector<Layout> layouts_;
  std::size_t last_member_ = core::nowhere;  ///< Of `layouts_`.
  core::SharedWalk<py::object> shared_;
  core::SymbolTable symbols_;
};

}  // namespace statekit::python::detail
