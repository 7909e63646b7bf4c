// attributes.hpp: a bound record's fields as attributes. A write takes effect or raises.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/python/errors.hpp"
#include "statekit/python/raw_function.hpp"
#include "statekit/python/source.hpp"

namespace statekit::python::detail {

/// The instance for a shared object; frozen while Python has reached it only as const.
template <class T>
py::object live_object(const std::shared_ptr<T>& pointer) {
  py::object instance = py::cast(std::const_pointer_cast<std::remove_const_t<T>>(pointer));
  if constexpr (!std::is_const_v<T>) {
    thaw(instance.ptr());
  } else if (Py_REFCNT(instance.ptr()) == 1) {
    freeze(instance.ptr());
  }
  return instance;
}

/// Shows what C++ holds: shared objects and tensors as they are, and the rest as frozen copies.
class FieldBuilder final : public BasicBuilder<FieldBuilder> {
 public:
  static constexpr bool is_lossless = false;

  using BasicBuilder::BasicBuilder;

  template <std::same_as<Shape> T>  // A vector converts to a Shape, and is not one.
  bool takes_object(const T& shape) {
    return take_if(from_shape(shape));
  }

  template <core::Enumeration E>
  bool takes_object(const E& member) {
    return take_if(member_object(member));
  }

  template <class T>
    requires Bindable<std::remove_const_t<T>>
  bool takes_object(const std::shared_ptr<T>& pointer) {
    return pointer && find_bound<std::remove_const_t<T>>() != nullptr &&
           take_if(live_object(pointer));
  }

  template <Bindable T>
  bool takes_object(const T& object) {
    py::object copy;
    core::with_dynamic_type(object, [&]<class Actual>(const Actual& actual) {
      if (find_bound<Actual>() == nullptr) return;
      copy = live_object<const Actual>(copy_of<std::shared_ptr<Actual>>(actual));
    });
    return take_if(std::move(copy));
  }

 private:
  bool take_if(py::object object) {
    if (!object) return false;
    push(std::move(object));
    return true;
  }
};

/// Whether a `T` is copied before it is shown. Python code runs meanwhile, unless all is numbers
/// and text, and another thread may then assign the field.
template <class T>
constexpr bool is_shown_from_copy() {
  using enum core::Category;
  if constexpr (core::In<T, Record, Adapted, Pointer> || !Copyable<T>) {
    return false;
  } else {
    return []<class... Parts>(core::TypeList<Parts...>) {
      return (Copyable<Parts> && ...) &&
             (core::In<T, Extension> || !(core::In<Parts, Bool, Integer, Float, Text> && ...));
    }(core::parts_of<T>());
  }
}

template <class T>
[[gnu::noinline]] py::object built_object(const T& value) {
  const BuildOptions options{.frozen = true};
  core::Fitting fitting(core::Activity::Converting, options.load, 0);
  FieldBuilder builder(fitting, options);
  // NOLINTNEXTLINE(*-unnecessary-copy-initialization): another thread may change the original.
  const std::conditional_t<is_shown_from_copy<T>(), T, const T&> steady(value);
  core::emit(builder, steady);
  fitting.finish();
  return builder.take();
}

/// What reading an attribute of type `T` gives. The commonest types need no builder.
template <class T>
py::object show(const T& value) {
  using enum core::Category;
  if constexpr (core::In<T, Bool>) {
    return py::bool_(value);
  } else if constexpr (core::In<T, Integer>) {
    return integer_object(core::Integer::of(static_cast<core::integer_t<T>>(value)));
  } else if constexpr (core::In<T, Float>) {
    return checked(PyFloat_FromDouble(static_cast<double>(value)));
  } else if constexpr (core::In<T, Text>) {
    return core::is_utf8(value) ? text_object(value) : bytes_object(value);
  } else if constexpr (std::is_same_v<T, Tensor>) {
    return wrap_tensor(value);
  } else if constexpr (std::is_same_v<T, Shape>) {
    return from_shape(value);
  } else if constexpr (core::In<T, Enum>) {
    py::object member = member_object(value);
    return member ? member : built_object(value);
  } else {
    return built_object(value);
  }
}

/// The instance for a direct member, which keeps its parent alive and is frozen if that is.
template <class T>
py::object member_instance(T& member, const ClassInfo& info, PyObject* parent) {
  py::object instance = find_instance(std::addressof(member), info);
  if (instance) return instance;
  instance = new_instance(info);
  install(part_of(instance.ptr(), info),
          std::shared_ptr<T>(keep_alive(py::reinterpret_borrow<py::object>(parent)),
                             std::addressof(member)));
  if (is_frozen(parent)) freeze(instance.ptr());
  return instance;
}

inline void* require_object(PyObject* instance, const ClassInfo& info) {
  void* object = address_in(instance, info);
  if (object == nullptr) [[unlikely]] {
    throw ConversionError(
        core::concat("expected ", info.type->tp_name, ", found ", type_name_of(instance)));
  }
  return object;
}

inline void require_writable(PyObject* instance) {
  if (is_frozen(instance)) [[unlikely]]
    attribute<"refuse_write">(records_module())(py::handle(instance));
}

template <class T, std::size_t Index>
PyObject* get_field(PyObject* /*closure*/, PyObject* instance) {
  return guarded([&] {
    using Field = core::Field<T, Index>;
    using Content = core::field_t<T, Index>;
    T& object = *static_cast<T*>(require_object(instance, *find_bound<T>()->info));
    if constexpr (Field::direct && Bindable<Content>) {
      if (const BoundType* bound = find_bound<Content>())
        return member_instance(Field::get(object), *bound->info, instance);
    }
    return show(Field::get(std::as_const(object)));
  });
}

template <class T>
concept Validated = requires(const T& object) { describe<T>::validate(object); };

/// Replaces the field whole or not at all, and puts the old value back if `validate` objects.
template <class T, std::size_t Index>
void assign_field(PythonSource& source, core::Step& step, T& object) {
  using Field = core::Field<T, Index>;
  using Content = core::field_t<T, Index>;
  const auto replace = [&](Content& content) {
    if constexpr (Field::direct) {
      std::swap(Field::get(object), content);
    } else if constexpr (Validated<T>) {
      Content old(Field::get(std::as_const(object)));
      source.fitting().run_hook(
          [&] { Field::set(object, std::exchange(content, std::move(old))); });
    } else {
      source.fitting().run_hook([&] { Field::set(object, std::move(content)); });
    }
  };
  const auto commit = [&](Content& content) {
    source.fitting().finish();
    replace(content);
    if constexpr (Validated<T>) {
      try {
        core::validate(source.fitting(), object);
      } catch (...) {
        step.at_no_child();
        replace(content);
        throw;
      }
    }
  };
  if constexpr (std::is_array_v<Content>) {
    Content content{};
    core::fit(source, content);
    commit(content);
  } else if constexpr (std::is_swappable_v<Content>) {
    auto content = core::make<Content>(source);
    commit(content);
  } else {
    source.fitting().fail("cannot be assigned as a whole", "assign its fields one by one");
  }
}

template <class T, std::size_t Index>
PyObject* set_field(PyObject* /*closure*/, PyObject* const* arguments, Py_ssize_t count) {
  return guarded([&] {
    if (count != 2) throw py::type_error("expected an object and a value");
    T& object = *static_cast<T*>(require_object(arguments[0], *find_bound<T>()->info));
    require_writable(arguments[0]);
    core::Fitting fitting(core::Activity::Converting, argument_options, 0);
    core::Step step(fitting);
    step.name_by(core::field_names<T>.data());
    step.at(Index);
    PythonSource source(fitting, arguments[1]);
    assign_field<T, Index>(source, step, object);
    return py::none();
  });
}

/// A field's accessors and type hints, with its type erased.
struct Attribute {
  std::string_view name;
  std::string hint_in;
  std::string hint_out;
  PyCFunction get;
  FastFunction set;
};

[[gnu::noinline]] inline void define_attribute(py::handle cls, const std::string& class_hint,
                                               const Attribute& attribute) {
  const py::object get = raw_function(
      "", core::concat("(self: ", class_hint, ") -> ", attribute.hint_out), attribute.get);
  const py::object set = raw_function(
      "", core::concat("(self: ", class_hint, ", value: ", attribute.hint_in, ") -> None"),
      attribute.set);
  const py::handle property = reinterpret_cast<PyObject*>(&PyProperty_Type);
  py::setattr(cls, python_name(attribute.name).c_str(), property(get, set, py::none(), ""));
}

}  // namespace statekit::python::detail
