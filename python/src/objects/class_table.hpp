// class_table.hpp: the Python classes that stored names stand for.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "objects/bound_objects.hpp"
#include "statekit/python/objects/scalars.hpp"
#include "statekit/reflect/walk/field_matching.hpp"

namespace statekit::python::detail {

/// Runs Python code on a user's class. Its exception becomes a `ConversionError` that says where.
template <class Call>
py::object call_python(const core::WalkContext& context, Call call) {
  try {
    return call();
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) throw;
    const py::object text = attribute<"explain">(classes_module())(error.value());
    std::throw_with_nested(
        ConversionError(ErrorDetails{.reason = text.cast<std::string>(), .path = context.path()}));
  }
}

inline constexpr core::Remedies python_remedies{
    "if the class was renamed, give its former name with statekit.register(cls, was=...)",
    "was it saved by a newer program? if this class is as new, say so with "
    "statekit.register(cls, version=...)",
    "they hold tensors, so rename a record's fields with statekit.register(cls, version=..., "
    "upgrade=...), or allow the loss with allow_unknown_tensors=True, or with a default value and "
    "allow_missing_tensors=True"};

class PythonClass;

/// The class that an annotation has inside `depth` containers, as `list[Stage]` has in one.
struct Wanted {
  const PythonClass* cls = nullptr;
  int depth = 0;
  /// A bit for each of those that has int keys, from the outermost.
  std::uint64_t int_keys = 0;
};

/// A `statekit._classes.Entry`, in the terms of the rules that match fields to C++ records.
class PythonClass {
 public:
  explicit PythonClass(py::object python_entry)
      : entry(std::move(python_entry)),
        form(form_named(attribute<"form">(entry))),
        fields(attribute<"fields">(entry)),
        name_(attribute<"name">(entry)),
        was_(attribute<"was">(entry)) {
    if (form == Form::Bound)
      bound = py::capsule(attribute<"native">(entry)).get_pointer<const BoundClass>();
    if (fields.size() > core::max_fields)
      throw ConversionError("expected a class of at most 512 fields");
    for (const py::handle field : fields) field_names_.push_back(utf8_of(field.ptr()));
    for (const py::handle former : was_) former_names_.push_back(utf8_of(former.ptr()));
    std::size_t index = 0;
    for (const py::handle holds : attribute<"holds_weights">(entry))
      holds_weights_[index++] = holds.cast<bool>();
    const int version = attribute<"version">(entry).cast<int>();
    const std::string_view name = utf8_of(name_.ptr());
    symbol_ = core::pack_symbol(name, static_cast<std::uint64_t>(version), field_names_);
    info.name = name;
    info.version = version;
    info.symbol = symbol_;
    info.field_names = field_names_;
    info.holds_weights = {holds_weights_.data(), index};
    info.former_type_names = former_names_;
    info.remedies = &python_remedies;
  }
  PythonClass(const PythonClass&) = delete;
  PythonClass& operator=(const PythonClass&) = delete;
  ~PythonClass() = default;

  /// Whether `filled_with` all its fields does what the entry's `build` does.
  bool is_only_filled(const core::WalkContext& context) const {
    if (!filled_class_)
      filled_class_ = call_python(context, [&] { return attribute<"class_to_fill">(entry)(); });
    return !filled_class_.is_none();
  }

  /// A new instance, with names and values in turn set as `object.__setattr__` does.
  [[nodiscard]] py::object filled_with(std::span<const py::object> attributes) const {
    auto* type = reinterpret_cast<PyTypeObject*>(filled_class_.ptr());
    py::object instance = checked(type->tp_new(type, py::tuple().ptr(), nullptr));
    for (std::size_t at = 0; at < attributes.size(); at += 2) {
      const auto set = [&] {
        return PyObject_GenericSetAttr(instance.ptr(), attributes[at].ptr(),
                                       attributes[at + 1].ptr());
      };
      if (hanging_at_exit(set) != 0) throw_python_error();
    }
    return instance;
  }

  // NOLINTBEGIN(*-non-private-member-variables-in-classes): facts about the class.
  py::object entry;
  Form form;
  py::tuple fields;
  const BoundClass* bound = nullptr;
  core::RecordInfo info{};
  /// Whether it is one of statekit's own, and the caller did not ask for it.
  mutable bool yields_to_namesakes = false;
  /// For each field, once `ClassTable` has been asked.
  mutable std::vector<Wanted> wanted{};
  /// The instances that shared dicts were read into.
  mutable core::SharedWalk<py::object> from_dicts{};
  // NOLINTEND(*-non-private-member-variables-in-classes)

 private:
  mutable py::object filled_class_;
  py::object name_;
  py::tuple was_;
  std::string symbol_;
  std::vector<std::string_view> field_names_;
  std::vector<std::string_view> former_names_;
  std::array<bool, core::max_fields> holds_weights_{};
};

/// Looks each name up once a load. Nothing is ever imported: a name that is not known stays data.
class ClassTable {
 public:
  /// `type` is the annotation that the caller asked for, or null; its classes count as registered.
  explicit ClassTable(py::handle type) : type_(type) {}

  const PythonClass* named(const core::WalkContext& context, std::string_view name, bool is_enum) {
    const std::uint64_t hash = core::hash_text(name, core::hash_seed(this));
    const std::size_t at = index_.find(hash, [&](std::size_t candidate) {
      return names_[candidate].name == name && names_[candidate].is_enum == is_enum;
    });
    if (at != core::HashIndex::absent) return names_[at].found;
    const py::object entry = call_python(context, [&] {
      return attribute<"resolve">(classes_module())(text_object(name), is_enum,
                                                    type_ ? type_ : py::none());
    });
    const PythonClass* found = of(entry);
    if (found != nullptr) {
      found->yields_to_namesakes = py::bool_(
          attribute<"yields_to_namesakes">(classes_module())(entry, type_ ? type_ : py::none()));
    }
    names_.push_back({std::string(name), is_enum, found});
    index_.insert(hash, names_.size() - 1);
    return names_.back().found;
  }

  /// Null for None.
  const PythonClass* of(const py::object& entry) {
    if (entry.is_none()) return nullptr;
    for (const auto& known : classes_) {
      if (known->entry.is(entry)) return known.get();
    }
    const py::object cls = attribute<"cls">(entry);  // One that is not registered has many entries.
    for (const auto& known : classes_) {
      if (attribute<"cls">(known->entry).is(cls)) return known.get();
    }
    return classes_.emplace_back(std::make_unique<PythonClass>(entry)).get();
  }

  Wanted wanted_by(py::handle annotation) {
    const py::tuple answer = attribute<"innermost_entry">(classes_module())(annotation);
    return {of(answer[0]), answer[1].cast<int>(), answer[2].cast<std::uint64_t>()};
  }

  Wanted wanted_by_field(const PythonClass& cls, std::size_t field) {
    if (cls.wanted.empty()) {
      std::vector<Wanted> all;
      for (const py::handle hint : attribute<"hints">(cls.entry)) all.push_back(wanted_by(hint));
      cls.wanted = std::move(all);
    }
    return cls.wanted.at(field);
  }

 private:
  struct Name {
    std::string name;
    bool is_enum;
    const PythonClass* found;
  };

  py::handle type_;
  std::vector<Name> names_;
  core::HashIndex index_;
  std::vector<std::unique_ptr<PythonClass>> classes_;
};

}  // namespace statekit::python::detail
