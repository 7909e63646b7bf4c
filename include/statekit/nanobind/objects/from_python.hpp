// from_python.hpp: a Python object becomes a Value, and that fits a C++ type by the usual rules.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/shared_ptr.h>

#include <complex>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "statekit/nanobind/objects/arrays.hpp"
#include "statekit/nanobind/objects/bound_types.hpp"
#include "statekit/nanobind/objects/copies.hpp"

namespace statekit::nanobind::detail {

inline std::string_view text_in(nb::handle text) {
  Py_ssize_t size = 0;
  const char* content = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (content == nullptr) throw nb::python_error();
  return {content, static_cast<std::size_t>(size)};
}

inline std::string_view bytes_in(nb::handle object) {
  const auto content = nb::borrow<nb::bytes>(object);
  return {content.c_str(), content.size()};
}

/// A Python object as a Value, in which each instance of a bound class is a ref to its state.
class [[gnu::visibility("hidden")]] Given {
 public:
  explicit Given(nb::handle object) : value_(convert(object)) {}

  [[nodiscard]] const Value& value() const { return value_; }

  /// The instance that a ref with this token was made of, or null.
  [[nodiscard]] nb::handle instance_for(const void* token) const {
    const auto found = instances_.find(token);
    return found != instances_.end() ? nb::handle(found->second) : nb::handle();
  }

 private:
  Value convert(nb::handle object) {
    PyObject* pointer = object.ptr();
    if (object.is_none()) return {};
    if (PyBool_Check(pointer)) return pointer == Py_True;
    if (PyLong_CheckExact(pointer)) return integer(object);
    if (PyFloat_CheckExact(pointer)) return PyFloat_AsDouble(pointer);
    if (PyUnicode_CheckExact(pointer)) return text_in(object);
    if (PyList_Check(pointer)) return Value::list(elements(object));
    if (PyTuple_Check(pointer)) return Value::tuple(elements(object));
    if (PyDict_Check(pointer)) return Value::dict(items(object));
    if (PyAnySet_Check(pointer)) return Value::set_of(elements(object));
    if (const RecordType* type = record_type_of(object)) return instance(object, *type);
    const auto bound_enum = bound_types().enums.find(object.type().ptr());
    if (bound_enum != bound_types().enums.end()) return bound_enum->second(object);
    return convert_rare(object);
  }

  Value convert_rare(nb::handle object) {
    PyObject* pointer = object.ptr();
    if (const nb::object form = support("stored_form")(object); !form.is_none()) {
      const std::string_view kind = text_in(form[0]);
      if (kind == "same") return convert(form[1]);
      if (kind == "member") return Value::enum_member(text_in(form[1]), text_in(form[2]));
      return Value::record(text_in(form[1]), items(form[2]), nb::cast<int>(form[3]));
    }
    if (PyLong_Check(pointer)) return integer(object);
    if (PyFloat_Check(pointer)) return PyFloat_AsDouble(pointer);
    if (PyUnicode_Check(pointer)) return text_in(object);
    if (PyBytes_Check(pointer)) return Value::bytes(bytes_in(object));
    if (PyComplex_Check(pointer))
      return std::complex(PyComplex_RealAsDouble(pointer), PyComplex_ImagAsDouble(pointer));
    if (pointer == Py_Ellipsis) return Value::ellipsis();
    if (PySlice_Check(pointer)) {
      const std::vector<Value> ends =
          elements(nb::make_tuple(object.attr("start"), object.attr("stop"), object.attr("step")));
      return Value::slice(ends[0], ends[1], ends[2]);
    }
    if (Tensor tensor = tensor_in(object); tensor.defined()) return tensor;
    return std::make_shared<HeldObject>(object);
  }

  static Value integer(nb::handle number) {
    int overflow = 0;
    const auto narrow = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
    if (overflow == 0) return narrow;
    const auto size = nb::cast<std::size_t>(number.attr("bit_length")()) / 8 + 1;
    const nb::object bytes = number.attr("to_bytes")(size, "little", nb::arg("signed") = true);
    return Value::int_from_bytes(core::bytes_of(bytes_in(bytes)));
  }

  // These two walk a copy, as Python code may run meanwhile. Their frames bound the depth.
  std::vector<Value> elements(nb::handle container) {
    core::PathFrame frame(context_);
    std::vector<Value> made;
    for (const nb::handle element : nb::tuple(owned(PySequence_Tuple(container.ptr())))) {
      frame.at(made.size());
      made.push_back(convert(element));
    }
    return made;
  }

  std::vector<Value::Item> items(nb::handle dict) {
    const core::PathFrame frame(context_);
    std::vector<Value::Item> made;
    for (const nb::handle item : nb::list(owned(PyMapping_Items(dict.ptr())))) {
      Value key = convert(item[0]);
      made.emplace_back(std::move(key), convert(item[1]));
    }
    return made;
  }

  Value instance(nb::handle object, const RecordType& type) {
    Value& ref = refs_[object.ptr()];
    if (ref.is_none()) {
      ref = Value::ref(type.state(object_in(object)));
      const auto& token = core::ValueAccess::node<core::RefNode>(ref).token;
      instances_[token.get()] = nb::borrow(object);
    }
    return ref;
  }

  core::WalkContext context_{core::Activity::Converting, Limits().max_depth};
  std::map<PyObject*, Value> refs_;
  std::map<const void*, nb::object> instances_;
  Value value_;
};

/// Reads a `Given`. An instance is itself copied or shared, as its state lacks skipped members.
class [[gnu::visibility("hidden")]] GivenSource : public core::ValueSource {
 public:
  /// Both must outlive it. Someone typed this data, so an unknown field is an error.
  GivenSource(core::ReadContext& context, const Given& given)
      : ValueSource(context, given.value()), given_(given) {
    context.refuse_unknown_fields();
  }

  /// For errors. It names the class of an object that has no stored form.
  [[nodiscard]] std::string found() {
    if (kind() == Kind::Opaque) return std::string(value().type_name());
    return core::found_at<ValueSource>(*this);
  }

  template <core::In<core::Category::Record> T>
    requires core::Concrete<T> && std::is_move_assignable_v<T>
  bool takes_object(T& out) {
    const nb::handle object = instance();
    if (!object.is_valid() || nb::type_info(object.type()) != typeid(T)) return false;
    out = detail::copy_of(*nb::inst_ptr<T>(object));
    return true;
  }

  template <core::In<core::Category::Record> T>
  bool takes_object(std::shared_ptr<T>& out) {
    const nb::handle object = instance();
    if (!object.is_valid() || (!std::is_const_v<T> && is_frozen(object))) return false;
    return nb::try_cast(object, out, false);
  }

  bool takes_object(Tensor& out) {
    if (kind() == Kind::None) out = Tensor();
    return kind() == Kind::None;
  }

  bool takes_object(Value& out) {
    out = value();
    return true;
  }

 private:
  [[nodiscard]] nb::handle instance() const {
    return value().is_ref() ? given_.instance_for(marker_token().get()) : nb::handle();
  }

  const Given& given_;
};

/// A field that is left out keeps its default, also if it holds tensors.
inline constexpr LoadOptions given_options{.allow_missing_tensors = true};

}  // namespace statekit::nanobind::detail
