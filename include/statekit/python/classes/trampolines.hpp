// trampolines.hpp: makes, copies and pickles the objects behind Python subclasses that override
// virtual methods. Such an object is of the trampoline's type, and has the state of the bound one.
#pragma once

#include <memory>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/python/classes/definition.hpp"

namespace statekit::python::detail {

template <class T, class Derived>
class Overriding {
  static constexpr bool is_record = core::In<T, core::Category::Record>;
  static constexpr bool is_filled =
      core::is_default_constructible<Derived> && (is_record || std::is_move_assignable_v<T>);
  static constexpr bool is_restorable =
      is_filled || (core::Concrete<T> && std::is_constructible_v<Derived, T&&>);

  static_assert(is_filled || !is_record || !core::Concrete<T>,
                "statekit: the trampoline needs a default constructor; write `using T::T;` in it");

 public:
  /// Amends the class, which may have been bound earlier as a field's type or as a subtype.
  static void define() {
    if (find_bound<T>()->trampoline) return;
    if (own_class<T>() == nullptr) {
      throw py::import_error(
          core::concat("cannot give ", core::type_name<T>,
                       " a trampoline: another module has bound it without one"));
    }
    BoundClass& bound = *own_class<T>();
    const bool had_pickling = bound.restore != nullptr;
    bound.trampoline =
        Trampoline{&typeid(Derived), [](const void* whole) -> const void* {
                     return static_cast<const T*>(static_cast<const Derived*>(whole));
                   }};
    bound.write = &write;
    if constexpr (core::Concrete<T> || is_restorable) {
      bound.restore = &restore;
      bound.copy = &copy;
    }
    if constexpr (is_filled) {
      bound.reset = [](PyObject* instance) {
        std::shared_ptr<T> object;
        if constexpr (core::Concrete<T> && core::is_default_constructible<T>) {
          if (!is_subclassed(instance)) object = std::make_shared<T>();
        }
        if (!object) object = std::make_shared<Derived>();
        package().give_object(*find_bound<T>(), instance, std::move(object));
      };
    } else {
      bound.reset = nullptr;
    }
    backend::add_alias<T, Derived>();
    package().add_trampoline(bound, had_pickling);
    if constexpr (is_record && is_filled) {
      if constexpr (!core::Concrete<T>) define_construction<T, Derived>(bound);
      bound.constructor->make_overriding = &construct<T, Derived>;
    }
  }

 private:
  static bool is_at(const void* object) { return typeid(object_at<T>(object)) == typeid(Derived); }

  static bool is_subclassed(PyObject* instance) {
    return Py_TYPE(instance) != find_bound<T>()->info->type;
  }

  [[noreturn]] static void refuse() {
    throw EncodeError(ErrorDetails{
        .reason = core::concat("cannot make the trampoline of ", core::type_name<T>,
                               " from its state, so a Python subclass can be neither pickled nor "
                               "copied"),
        .hint = "give the trampoline a default constructor, or define a py::pickle"});
  }

  static void write(core::Writer& writer, const void* object) {
    if (!is_at(object)) return write_in_place(writer, object_at<T>(object));
    if constexpr (!is_restorable) refuse();
    write_in_place<is_record>(writer, object_at<T>(object));
  }

  static void fill(core::Reader& reader, T& object) {
    if constexpr (is_record) {
      reader.through_markers([&] { core::fit_record(reader, object); });
    } else {
      core::fit(reader, object);
    }
  }

  static std::shared_ptr<T> read([[maybe_unused]] core::Reader& reader) {
    std::shared_ptr<T> object;
    if constexpr (is_filled) {
      object = std::make_shared<Derived>();
      fill(reader, *object);
    } else if constexpr (is_restorable) {
      object = std::make_shared<Derived>(core::make<T>(reader));
    } else {
      refuse();
    }
    reader.context().finish();
    return object;
  }

  static void restore(PyObject* instance, core::Reader& reader) {
    const BoundClass& bound = *find_bound<T>();
    const bool is_blank = bound.info->is_blank(instance);
    if constexpr (core::Concrete<T>) {
      if (!is_blank || !is_subclassed(instance)) return detail::restore<T>(instance, reader);
    } else if (!is_blank) {
      T& object = *static_cast<T*>(require_object(instance, *bound.info));
      WalksInPlace::require_none_over(std::addressof(object), sizeof(T));
      return fill(reader, object);
    }
    package().give_object(bound, instance, read(reader));
  }

  static std::shared_ptr<void> copy(const void* original) {
    if constexpr (core::Concrete<T>) {
      if (!is_at(original)) return copy_of<std::shared_ptr<T>>(object_at<T>(original));
    }
    if constexpr (HoldsOnlyCopyable<T> && std::is_copy_constructible_v<Derived>) {
      if (is_at(original)) {
        const auto& derived = dynamic_cast<const Derived&>(object_at<T>(original));
        return std::shared_ptr<T>(std::make_shared<Derived>(derived));
      }
    }
    const DetachedState state([&](core::Writer& writer) { write(writer, original); });
    return read_detached(state.message(), state.attachments(), &read);
  }
};

// Each further type of `bind` is for one of these two: it is a base, or it derives from `T`.

template <class T, class Option>
void bind_base([[maybe_unused]] py::handle scope) {
  if constexpr (!std::is_base_of_v<T, Option>) {
    if (!find_class<Option>()) bind_met<Option>(scope);
  }
}

template <class T, class Option>
void bind_trampoline() {
  if constexpr (std::is_base_of_v<T, Option>) Overriding<T, Option>::define();
}

}  // namespace statekit::python::detail
