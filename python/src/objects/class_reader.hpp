// class_reader.hpp: reads records, dicts and names as the Python classes that they stand for.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "objects/class_table.hpp"
#include "objects/conversion.hpp"
#include "objects/type_check.hpp"
#include "objects/value_object.hpp"
#include "statekit/value/walk/note.hpp"

namespace statekit::python::detail {

/// A part of `Builder`, the sink that makes Python objects. What it reads, it pushes there.
template <class Builder>
class ClassReader {
 public:
  /// All must outlive it.
  ClassReader(Builder& out, core::ReadContext& context, const BuildOptions& options,
              core::Budget& collision_budget)
      : out_(out),
        context_(context),
        options_(options),
        type_check_(context, options, collision_budget),
        classes_(options.type) {}

  /// The member of a known enum; otherwise null.
  py::object known_member(std::string_view type_name, std::string_view name) {
    const PythonClass* cls = options_.classes ? classes_.named(context_, type_name, true) : nullptr;
    const bool is_known =
        cls != nullptr &&
        (!may_be_namesake(*cls) ||
         attribute<"__members__">(attribute<"cls">(cls->entry)).contains(text_object(name)));
    return is_known ? member_named(*cls, name) : py::object();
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
      return type_check_.run<"whole">(out_.take(), type);
    if (!type || cls != nullptr) return out_.take();
    return call_python(
        context_, [&] { return attribute<"require_type">(classes_module())(out_.take(), type); });
  }

  /// Reads a ref as the class that it remembers, if it does.
  [[gnu::noinline]] bool takes_tagged(const Value& value) {
    const py::handle entry = class_entry_of(value);
    if (!entry || !options_.classes || options_.frozen) return false;
    const auto& token = core::ValueAccess::node<core::RefNode>(value).token;
    const std::size_t id = out_.open_shared({token.get(), nullptr, token});
    if (id == core::met_before) return true;
    const Value* note = core::ValueAccess::note(value);
    const Value inner =
        note != nullptr ? core::with_note(value, *note) : core::ValueAccess::target(value);
    core::ValueSource source(context_, inner);
    read_as(source, *classes_.of(py::reinterpret_borrow<py::object>(entry)));
    out_.close_shared(id);
    return true;
  }

 private:
  /// Reads dicts and names as the wanted class, and all else as it is.
  template <class Source>
  void read_wanted(Source& source, Wanted wanted) {
    if (!options_.digit_keys) wanted.int_keys = 0;
    if (wanted.cls == nullptr && wanted.int_keys == 0) return source.forward(out_);
    const Kind kind = source.kind();
    if (wanted.depth == 0) {
      if (kind == Kind::Dict && source.at_marker() && wanted.cls->bound == nullptr)
        return read_shared_dict(source, *wanted.cls);
      const bool is_untyped =
          kind == Kind::Dict || kind == Kind::Str ||
          (wanted.cls->form == Form::Enum && (kind == Kind::Int || kind == Kind::Float) &&
           py::bool_(attribute<"members_are_values">(wanted.cls->entry)));
      return is_untyped ? read_as(source, *wanted.cls) : source.forward(out_);
    }
    if (kind != Kind::List && kind != Kind::Tuple && kind != Kind::Dict)
      return source.forward(out_);
    if (!source.at_marker()) return read_children(source, kind, wanted);
    const std::shared_ptr<const void> token = source.marker_token();
    const std::size_t id = out_.open_shared({token.get(), nullptr, token});
    if (id == core::met_before) return source.pass();
    source.through_marker([&] { read_wanted(source, wanted); });
    out_.close_shared(id);
  }

  template <class Source>
  void read_shared_dict(Source& source, const PythonClass& cls) {
    const std::shared_ptr<const void> token = source.marker_token();
    const auto [id, is_new] = cls.from_dicts.enter(context_, {token.get(), nullptr, token});
    if (!is_new) return out_.push(cls.from_dicts[id]), source.pass();
    read_as(source, cls);
    cls.from_dicts.leave(context_, id);
    cls.from_dicts[id] = out_.stack_.back();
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
    const std::size_t mark = out_.stack_.size();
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
            ? out_.integer(core::parse_integer_key(context_, source.text()))
            : source.forward(out_);
        frame.name_by(&name_python_key, out_.stack_.back().ptr());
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
    out_.close(kind, 0, mark);
  }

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
    if (!upgrades && !is_noted && cls.form == Form::Fields) return read_instance(source, cls);
    read_stored(core::make<Value>(source), cls, upgrades ? std::optional(version) : std::nullopt);
  }

  template <class Source>
  void read_member(Source& source, const PythonClass& cls) {
    const Kind kind = source.kind();
    if (kind == Kind::Enum) {
      core::check_stored_type(source, cls.info);
      return out_.push(member_named(cls, source.member()));
    }
    // A format that has no enums holds a name or a value.
    if (kind != Kind::Str && kind != Kind::Int && kind != Kind::Float)
      core::refuse(source, cls.info.name);
    source.forward(out_);
    out_.push(
        call_python(context_, [&] { return attribute<"member_for">(cls.entry)(out_.take()); }));
  }

  /// A record that must be seen whole first: for an upgrade, for its note, or as a state.
  [[gnu::noinline]] void read_stored(const Value& given, const PythonClass& cls,
                                     std::optional<int> older) {
    const Value stored = older ? upgraded(given, cls, *older) : given;
    const bool is_state = holds_state(given, cls);
    py::object values;
    if (cls.form == Form::Fields && !is_state) {
      core::ValueSource fields(context_, core::ValueAccess::target(stored));
      const std::size_t mark = out_.stack_.size();
      push_fields(fields, cls);
      values = take_fields(mark);
    } else {
      core::emit_value(out_, Value::dict({stored.items().begin(), stored.items().end()}));
      values = out_.take();
    }
    const Value* note = core::ValueAccess::note(stored);
    core::emit_value(out_, note != nullptr ? *note : Value::dict());
    const py::dict facts = out_.take_note();
    if (is_state) facts[text_object(core::note_key::is_state)] = true;
    construct(cls, values, facts, older.has_value());
  }

  /// Whether the fields are what `__getstate__` gave, as they are in any record from a pickle.
  static bool holds_state(const Value& stored, const PythonClass& cls) {
    for (const auto& [name, attribute] : core::attributes_of(stored)) {
      if (name == core::state_attribute) return true;
    }
    return core::find_in_note(stored, core::note_key::is_state) != nullptr ||
           (cls.form == Form::Open && stored.type_name() != cls.info.name &&
            attribute<"pickled_name">(cls.entry).equal(text_object(stored.type_name())));
  }

  template <class Source>
  void read_bound(Source& source, const BoundClass& bound) {
    if (bound.read == nullptr) core::refuse(source, "a class that can be made");
    if constexpr (std::is_same_v<Source, core::Reader>) {
      out_.push(bound.read(source));
    } else {
      out_.push(bound.read_value(source));
    }
    if (options_.frozen && Py_REFCNT(out_.stack_.back().ptr()) == 1)
      Frozen::put_on(out_.stack_.back().ptr());
  }

  Value upgraded(const Value& stored, const PythonClass& cls, int version) {
    const BuildOptions raw{.tensors = options_.tensors, .classes = false};
    Builder builder(context_, raw);
    core::emit_value(builder, stored);
    const py::object result = call_python(
        context_, [&] { return attribute<"upgraded">(cls.entry)(builder.take(), version); });
    const Limits limits{context_.max_depth(), core::Budget(options_.load.limits, 0).left()};
    return value_of(result, {.opaque = true, .limits = limits});
  }

  /// Pushes names and values in turn. True if those are all the fields of the class, in its order.
  template <class Source>
  bool push_fields(Source& source, const PythonClass& cls) {
    const bool from_dict = source.kind() == Kind::Dict;
    core::PathFrame frame(context_);
    frame.name_by(cls.info.field_names.data());
    typename Source::Fields fields(source, cls.info, frame);
    std::size_t count = 0;
    bool in_order = true;
    for (std::size_t field = fields.next(); field != core::nowhere; field = fields.next()) {
      in_order &= field == count++;
      frame.at(field);
      out_.push(py::reinterpret_borrow<py::object>(
          PyTuple_GET_ITEM(cls.fields.ptr(), static_cast<Py_ssize_t>(field))));
      // Plain data has no type names, so the field's annotation says what it stands for.
      from_dict ? read_wanted(source, classes_.wanted_by_field(cls, field)) : source.forward(out_);
    }
    return in_order && count == cls.info.field_names.size();
  }

  py::object take_fields(std::size_t mark) {
    py::dict values;
    const std::span<py::object> fields = out_.stack_.above(mark);
    for (std::size_t at = 0; at < fields.size(); at += 2) values[fields[at]] = fields[at + 1];
    out_.stack_.replace_above(mark, std::move(values));
    return out_.take();
  }

  template <class Source>
  void read_instance(Source& source, const PythonClass& cls) {
    const std::size_t mark = out_.stack_.size();
    const bool is_whole = push_fields(source, cls);
    if (!is_whole || context_.mismatch_count() != 0 || options_.check_types ||
        !cls.is_only_filled(context_))
      return construct(cls, take_fields(mark), py::none(), false);
    out_.stack_.replace_above(
        mark, call_python(context_, [&] { return cls.filled_with(out_.stack_.above(mark)); }));
  }

  /// Once fields have failed to match, the result will be thrown away, so no user code sees it.
  void construct(const PythonClass& cls, const py::object& values, const py::object& note,
                 bool is_upgraded) {
    if (context_.mismatch_count() != 0) return out_.none();
    if (options_.check_types)
      return out_.push(type_check_.run<"build">(cls.entry, values, note, is_upgraded));
    out_.push(call_python(
        context_, [&] { return attribute<"build">(cls.entry)(values, note, is_upgraded); }));
  }

  Builder& out_;
  core::ReadContext& context_;
  const BuildOptions& options_;
  TypeCheck type_check_;
  ClassTable classes_;
};

}  // namespace statekit::python::detail
