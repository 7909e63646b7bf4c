// internals.hpp: instances, through pybind11's internals. public_api.hpp does the same more slowly.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <type_traits>
#include <typeindex>
#include <typeinfo>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/python/package/interface.hpp"
#include "statekit/python/pybind11/instance_access.hpp"

#if STATEKIT_DETAIL_PYBIND11_INTERNALS

namespace statekit::python::detail::internals {

template <class T>
py::handle find_class() {
  return py::detail::get_type_handle(typeid(T), false);
}

template <class E>
py::handle find_enum(E /*member*/) {
  return py::detail::global_internals_native_enum_type_map_get_item(std::type_index(typeid(E)));
}

inline PyTypeObject* default_metaclass() { return py::detail::get_internals().default_metaclass; }

inline void raise_current_exception() { py::detail::try_translate_exceptions(); }

/// pybind11 would hand a function the raw memory of a blank instance.
template <class T>
void guard_against_blanks() {
  py::detail::get_type_info(typeid(T))->operator_new = [](std::size_t) -> void* { refuse_blank(); };
}

/// As `py::class_` does if it is given the trampoline, so that a pointer to a base finds the
/// instance.
template <class T, class Derived>
void add_alias() {
  py::detail::get_internals().registered_types_cpp[typeid(Derived)] =
      py::detail::get_type_info(typeid(T));
}

inline py::detail::instance& as_instance(PyObject* object) {
  return *reinterpret_cast<py::detail::instance*>(object);
}

/// All of `Class` that is the same for each type.
class BasicClass : public InstanceAccess {
 public:
  BasicClass(py::handle cls, const std::type_info& held)
      : InstanceAccess(cls, held), native_(py::detail::get_type_info(held)) {}

  void* address_in(PyObject* object) const final {
    const bool is_exact = Py_TYPE(object) == type;
    if (!is_exact && !is_instance(object, cls())) return nullptr;
    if (const py::detail::instance& instance = as_instance(object); instance.simple_layout) {
      if (instance.simple_value_holder[0] == nullptr) refuse_blank();
      if (is_exact) return instance.simple_value_holder[0];
    }
    return converted_address(object);
  }

  bool is_blank(PyObject* instance) const final {
    if (!is_instance(instance, cls())) refuse_instance(instance, *this);
    const auto part = part_of(instance);
    return part.inst != nullptr && part.value_ptr() == nullptr;
  }

  bool is_first_overload(PyObject* function, const void* overload) const final {
    return reinterpret_cast<py::detail::function_record_PyObject*>(PyCFunction_GET_SELF(function))
               ->cpp_func_rec == overload;
  }

  void raise_current_exception() const final { internals::raise_current_exception(); }

  py::object instance_for(std::shared_ptr<void>&& object) const final {
    const py::handle known = py::detail::find_registered_python_instance(object.get(), native_);
    return known ? py::reinterpret_steal<py::object>(known) : create(std::move(object));
  }

  template <class Make>
  const void* define_constructor(const std::string& signature, Make make) const {
    const std::string doc = "__init__" + signature + "\n";
    py::options options;
    options.disable_function_signatures();
    const py::cpp_function function(
        [this, make](py::detail::value_and_holder& part, const py::args& args,
                     const py::kwargs& kwargs) {
          install(reinterpret_cast<PyObject*>(part.inst), make(args, kwargs));
        },
        py::name("__init__"), py::is_method(cls()), py::detail::is_new_style_constructor(),
        doc.c_str());
    py::detail::function_record* record = py::detail::function_record_ptr_from_PyObject(
        PyCFunction_GET_SELF(PyInstanceMethod_GET_FUNCTION(function.ptr())));
    // The docstring is rebuilt from these when an overload is added.
    std::free(std::exchange(record->signature, strdup(signature.c_str())));
    std::free(std::exchange(record->doc, nullptr));
    cls().attr("__init__") = function;
    return record;
  }

 protected:
  /// What holds this class's object in an instance; null if a derived class's does.
  py::detail::value_and_holder part_of(PyObject* instance) const {
    if (Py_TYPE(instance) == type) [[likely]]
      return {&as_instance(instance), native_, 0, 0};
    return as_instance(instance).get_value_and_holder(native_, false);
  }

  [[gnu::noinline, gnu::flatten]] void remember(py::detail::instance& instance,
                                                void* address) const {
    if (!native_->simple_ancestors) return register_instance(&instance, address, native_);
    if (spare_.empty()) return void(known_.emplace(address, &instance));
    spare_.key() = address;
    spare_.mapped() = &instance;
    known_.insert(std::move(spare_));
  }

  [[gnu::noinline, gnu::flatten]] void forget(py::detail::instance& instance, void* address) const {
    if (!native_->simple_ancestors) return void(deregister_instance(&instance, address, native_));
    spare_ = known_.extract(address);
    if (spare_.mapped() == &instance) [[likely]]
      return;
    known_.insert(std::move(spare_));  // That was another's, such as the first member's.
    deregister_instance(&instance, address, native_);
  }

 private:
  [[gnu::noinline]] void* converted_address(PyObject* instance) const {
    py::detail::type_caster_generic caster(native_);
    return caster.load(instance, false) ? caster.value : nullptr;
  }

  const py::detail::type_info* native_;
  py::detail::instance_map& known_ = py::detail::get_internals().registered_instances;
  /// The entry of the instance that died last, which spares the next one an allocation.
  mutable py::detail::instance_map::node_type spare_;
};

template <class T>
class Class final : public BasicClass {
  using Holder = std::shared_ptr<T>;

 public:
  explicit Class(py::handle cls) : BasicClass(cls, typeid(T)) {
    guard_against_blanks<T>();
    self = this;
    if constexpr (std::is_aggregate_v<T>) type->tp_dealloc = &deallocate;
    // A reference or a pointer, but no `shared_ptr`, may be to an element of a live container.
    py::detail::get_type_info(typeid(T))->direct_conversions->push_back(
        [](PyObject* handle, void*& address) {
          py::object keeper;
          address = package().address_of_element(handle, *self, keeper);
          if (keeper) py::detail::loader_life_support::add_patient(keeper);
          return address != nullptr;
        });
  }

  std::shared_ptr<void> holder_in(PyObject* instance) const override {
    const auto part = part_of(instance);
    return part.inst != nullptr && part.holder_constructed() ? part.template holder<Holder>()
                                                             : nullptr;
  }

  void install(PyObject* instance, std::shared_ptr<void>&& object) const override {
    auto part = part_of(instance);
    if (part.inst == nullptr) refuse_instance(instance, *this);
    fill(part, std::move(object));
  }

  py::object create(std::shared_ptr<void>&& object) const override {
    py::object instance = checked(type->tp_alloc(type, 0));
    // It is zero already, but by a masked store, and setting a bit in that would stall.
    std::memset(reinterpret_cast<char*>(instance.ptr()) + sizeof(PyObject), 0,
                sizeof(py::detail::instance) - sizeof(PyObject));
    as_instance(instance.ptr()).simple_layout = true;
    as_instance(instance.ptr()).owned = true;
    fill(part_of(instance.ptr()), std::move(object));
    return instance;
  }

  void revoke(PyObject* instance) const override {
    py::detail::value_and_holder part = part_of(instance);
    forget(*part.inst, std::exchange(part.value_ptr(), nullptr));
    part.set_instance_registered(false);
    part.set_holder_constructed(false);
    std::destroy_at(&part.template holder<Holder>());
  }

 private:
  STATEKIT_INLINE void fill(py::detail::value_and_holder part,
                            std::shared_ptr<void>&& object) const {
    part.value_ptr() = object.get();
    new (&part.template holder<Holder>()) Holder(std::static_pointer_cast<T>(std::move(object)));
    part.set_holder_constructed();
    remember(*part.inst, part.value_ptr());
    part.set_instance_registered();
  }

  /// pybind11's deallocator, less its lookups for a plain instance of the class itself.
  static void deallocate(PyObject* object) {
    py::detail::instance& instance = as_instance(object);
    PyTypeObject* own_type = Py_TYPE(object);
    if (own_type != self->type || PyType_IS_GC(own_type) || !instance.simple_holder_constructed ||
        !instance.simple_instance_registered || instance.has_patients) {
      return py::detail::pybind11_object_dealloc(object);
    }
    self->forget(instance, instance.simple_value_holder[0]);
    if (instance.weakrefs != nullptr) PyObject_ClearWeakRefs(object);
    std::destroy_at(reinterpret_cast<Holder*>(&instance.simple_value_holder[1]));
    own_type->tp_free(object);
    Py_DECREF(own_type);
  }

  [[gnu::visibility("hidden")]] static inline const Class* self = nullptr;
};

}  // namespace statekit::python::detail::internals
#endif
