// bound_class.hpp: what any module can do with a class that another has bound.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/binary/encoding.hpp"
#include "statekit/python/package/interface.hpp"
#include "statekit/python/package/live_type.hpp"
#include "statekit/reflect/walk/any_sink.hpp"
#include "statekit/value/tree/key_schema.hpp"

namespace statekit::python::detail {

/// The package's part in setting a field.
class Assignment {
 public:
  /// The record. It is asked for once the value has been read, which may have moved it.
  virtual void* begin() = 0;
  /// Called once the field has its new value. If it throws, the old one is put back.
  virtual void confirm() = 0;

  bool may_refuse = false;

 protected:
  ~Assignment() = default;
};

/// A field's accessors, with its type erased. It lives as long as the process.
struct Attribute {
  const InstanceAccess* owner;
  std::string_view name;
  std::string (*hint)(bool input);
  PyObject* (*get)(void* object, PyObject* instance);
  void (*set)(ObjectSource&, Assignment&);
  bool (*set_fast)(void* object, PyObject* value);
  /// Null unless a `validate` has a say in the field.
  void (*validate)(const core::ReadContext&, const void* object) = nullptr;
  std::string_view doc{};
  bool is_required = false;
  /// These two are set for a live container and for a member that may have a class. `live` gives
  /// null if it has none.
  void* (*locate)(void* object) = nullptr;
  const LiveType* (*live)() = nullptr;
};

/// The constructor that `bind` generates.
struct Constructor {
  const InstanceAccess* info = nullptr;
  std::span<const std::string_view> parameters;
  /// Makes the object, from an argument or null for each field.
  std::shared_ptr<void> (*make)(PyObject* const* given) = nullptr;
  /// The same for a Python subclass, if that needs a trampoline.
  std::shared_ptr<void> (*make_overriding)(PyObject* const* given) = nullptr;
  /// The function behind `__init__`, and this constructor's place among its overloads.
  PyObject* function = nullptr;
  const void* overload = nullptr;
  /// False while it is known that the user has added none.
  bool has_overloads = false;
};

/// The C++ class through which a Python subclass overrides virtual methods.
struct Trampoline {
  const std::type_info* type;
  const void* (*object_in)(const void* whole);
};

/// Lives as long as the process. What the type cannot do, as an abstract one cannot be made, is
/// null.
struct BoundClass {
  const InstanceAccess* info = nullptr;
  std::size_t size = 0;
  /// How many classes were bound before it.
  std::size_t number = 0;
  std::span<Attribute> attributes{};
  mutable bool has_live_containers = false;
  std::optional<Trampoline> trampoline{};
  /// Whether copies may share anything: pointers, tensors, Values, or what a class keeps private.
  bool has_shared_parts = false;
  /// Whether its methods check for frozen instances, as those of statekit's own classes do.
  bool refuses_writes_itself = false;
  /// pybind11's, which is the same for the modules that can use this class.
  const PyTypeObject* default_metaclass = nullptr;
  Constructor* constructor = nullptr;
  /// `(cls,)`, which each pickle of an instance needs.
  PyObject* class_in_tuple = nullptr;
  /// For statekit's own classes: a stored record that has other fields is a user's of this name.
  std::vector<std::string> only_fields{};

  void (*write)(core::Writer&, const void* object) = nullptr;
  void (*build)(core::ValueBuilder&, const void* object) = nullptr;
  std::string (*repr)(const void* object) = nullptr;
  bool (*equal)(const void* left, const void* right) = nullptr;

  /// As `InstanceAccess::address_in`, but also for a subtype that was bound before this base, and
  /// so is no subclass of it in Python.
  void* (*address_in)(PyObject* object) = nullptr;

  /// A shallow copy.
  std::shared_ptr<void> (*copy)(const void* original) = nullptr;
  void (*assign)(void* object, void* moved_from) = nullptr;
  py::object (*wrap)(const std::shared_ptr<const void>& object) = nullptr;

  // These make an instance, or return the one that stands for a shared value already.
  py::object (*read)(core::Reader&) = nullptr;
  py::object (*read_value)(core::ValueSource&) = nullptr;

  // These give an instance its state.
  void (*restore)(PyObject* instance, core::Reader&) = nullptr;
  void (*reset)(PyObject* instance) = nullptr;

  /// Walks the object into any sink, with its identity.
  core::ErasedEmit emit_shared = nullptr;

  /// How dotted keys nest in the type.
  const core::KeySchema& (*key_schema)() = nullptr;
};

/// The class whose trampoline has this type, or null.
inline const BoundClass* class_overridden_by(const std::type_info& type) {
  const BoundClass* bound = package().find_bound_type(type, nullptr);
  return bound != nullptr && bound->trampoline && *bound->trampoline->type == type ? bound
                                                                                   : nullptr;
}

}  // namespace statekit::python::detail
