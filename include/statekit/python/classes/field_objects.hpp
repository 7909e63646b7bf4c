// field_objects.hpp: the Python object that shows what C++ holds, live or as a frozen copy.
#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/python/classes/detached.hpp"
#include "statekit/python/classes/walks_in_place.hpp"
#include "statekit/python/objects/scalars.hpp"
#include "statekit/python/objects/tensor_object.hpp"
#include "statekit/reflect/walk/any_sink.hpp"

namespace statekit::python::detail {

/// The instance for a shared object; frozen while Python has reached it only as const.
template <class T>
py::object live_object(const std::shared_ptr<T>& pointer) {
  py::object instance = find_bound<std::remove_const_t<T>>()->wrap(pointer);
  if constexpr (!std::is_const_v<T>) {
    Frozen::take_off(instance.ptr());
  } else if (Py_REFCNT(instance.ptr()) == 1) {
    Frozen::put_on(instance.ptr());
  }
  return instance;
}

/// Shows what C++ holds: shared objects and tensors as they are, and the rest as frozen copies.
class FieldSink : public core::AnySink {
 public:
  static constexpr bool is_lossless = false;

  using AnySink::AnySink;

  template <std::same_as<Shape> T>  // A vector converts to a Shape, and is not one.
  bool takes_object(const T& shape) {
    return take_if(from_shape(shape));
  }

  template <core::Enumeration E>
    requires(!core::NumberedEnum<E>)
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
      const BoundClass* bound = find_bound<Actual>();
      if (bound == nullptr || bound->copy == nullptr) return;
      copy = bound->info->create(bound->copy(std::addressof(actual)));
      Frozen::put_on(copy.ptr());
    });
    return take_if(std::move(copy));
  }

 protected:
  ~FieldSink() = default;
  virtual void push(py::object object) = 0;

 private:
  bool take_if(py::object object) {
    if (!object) return false;
    push(std::move(object));
    return true;
  }
};

/// Whether no Python code runs before a walk over a `T` has seen all of it.
template <class T>
constexpr bool is_walked_at_once() {
  using enum core::Category;
  return !core::In<T, Record, Adapted, Pointer, Extension> &&
         []<class... Parts>(core::TypeList<Parts...>) {
           return (core::In<Parts, Bool, Integer, Float, Text> && ...);
         }(core::parts_of<T>());
}

/// Whether a `T` is copied before it is shown, as another thread may assign the field meanwhile.
template <class T>
constexpr bool is_read_from_copy() {
  using enum core::Category;
  if constexpr (core::In<T, Record, Adapted, Pointer> || !Copyable<T> || is_walked_at_once<T>()) {
    return false;
  } else {
    return []<class... Parts>(core::TypeList<Parts...>) {
      return (Copyable<Parts> && ...);
    }(core::parts_of<T>());
  }
}

template <class T>
[[gnu::noinline]] py::object built_object(const T& value) {
  const auto show = [](FieldSink& sink, const void* address) {
    const T& held = *static_cast<const T*>(address);
    if constexpr (is_read_from_copy<T>()) {
      core::emit(sink, T(held));
    } else {
      const core::WalkInPlace walk = WalksInPlace::over(held, !is_walked_at_once<T>());
      core::emit(sink, held);
    }
  };
  return package().frozen_object_of(show, std::addressof(value));
}

/// What reading an attribute of type `T` gives. The commonest types need no builder.
template <class T>
[[gnu::always_inline]] inline py::object field_object(const T& value) {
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

}  // namespace statekit::python::detail
