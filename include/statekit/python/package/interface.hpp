// interface.hpp: all that an extension asks of the statekit package, as one table of functions.
//
// An extension compiles what depends on its own types. The rest is compiled once, into the package.
// The two may use different versions of pybind11, so of its types only objects and
// exceptions pass here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/python/cpython/imports.hpp"
#include "statekit/value/value.hpp"

namespace statekit::python {

struct Host;
struct ConvertOptions;
enum class ResolveType : std::uint8_t;
enum class ClassInstanceType : std::uint8_t;

namespace detail {

struct Attribute;
struct BoundClass;
struct Constructor;
struct Description;
class FieldSink;
struct HostSetup;
class InstanceAccess;
class LiveType;
class Overload;
struct StoredNames;
enum class TensorStyle : std::uint8_t;

/// An argument of a call. `frozen` is the instance if it is frozen and the function may change it.
struct Lent {
  PyObject* frozen;
  bool is_holder;
};

/// Lives for a call that was lent frozen copies.
class CallGuard {
 public:
  /// Undoes any change to them, and then raises.
  virtual void require_unchanged() const = 0;

 protected:
  ~CallGuard() = default;
};

using SharedSetup = std::shared_ptr<const HostSetup>;

/// Its version is the ABI tag, which changes with any of the headers. Each function is described
/// where the package defines it, under the same name.
struct PackageInterface {
  int pybind11_minor;
  void (*raise_error)(const Error& error);

  // Arrays.
  bool (*is_array)(PyObject* object);
  Tensor (*to_tensor)(PyObject* object, bool to_host);
  Tensor (*on_host)(const Tensor& tensor);
  Shape (*to_shape)(PyObject* object);
  Tensor (*numbers_in)(PyObject* object, DType wanted);
  py::object (*list_in)(PyObject* object, bool takes_arrays);

  // Objects.
  std::unique_ptr<Description> (*describe_class_of)(PyObject* object);
  StoredNames (*stored_names_of)(PyObject* object);
  py::object (*fields_of)(py::handle object, const Description* description);
  Value (*value_with_opaques)(py::handle object);
  void (*walk_with_opaques)(py::handle object, core::ValueBuilder& builder);
  py::object (*plain_object_of)(const Value& value);
  py::object (*frozen_object_of)(void (*walk)(FieldSink& sink, const void* held), const void* held);
  Value (*opaque_of)(py::handle object);

  // Bound classes.
  const BoundClass* (*find_bound_type)(const std::type_info& type, const PyTypeObject* metaclass);
  std::size_t (*count_bound_classes)();
  py::handle (*metaclass_over)(PyTypeObject* base);
  std::string (*qualified_name)(py::handle cls);
  std::string (*free_name)(py::handle scope, std::string_view own);
  void (*also_name)(py::handle scope, const char* name, py::handle cls);
  void (*require_layout)(py::handle cls, const std::string& layout);
  void (*announce)(py::handle cls, const core::Names& names, int version, const BoundClass* bound);
  void (*add_trampoline)(const BoundClass& bound, bool had_pickling);
  void (*define_field)(const Attribute& field);
  std::string (*constructor_signature)(py::handle cls, std::span<const Attribute> parameters,
                                       py::handle defaults);
  void (*show_signature)(py::handle cls, PyObject* function);
  std::shared_ptr<void> (*make_object)(const Constructor& constructor, const py::tuple& args,
                                       const py::dict& kwargs, bool overriding);
  PyObject* (*call_class)(const Constructor& constructor, PyObject* cls,
                          std::span<PyObject* const> positional, PyObject* keywords);
  void (*give_object)(const BoundClass& bound, PyObject* instance, std::shared_ptr<void> object);
  std::shared_ptr<void> (*share_instance)(PyObject* instance, const BoundClass& bound);
  std::shared_ptr<const CallGuard> (*guard_frozen)(std::span<const Lent> lent, py::handle owner);
  const LiveType* (*live_type_of)(const BoundClass& bound);
  void* (*address_of_element)(PyObject* handle, const InstanceAccess& wanted, py::object& keeper);

  // DataConverter.
  std::shared_ptr<HostSetup> (*share_setup)(Host&& host);
  Value (*convert_object)(const SharedSetup& setup, py::handle object, bool waits,
                          const ConvertOptions& options);
  std::optional<Value> (*convert_tensor)(const SharedSetup& setup, py::handle object, bool waits);
  py::object (*restore_object)(const HostSetup& setup, const Value& value, TensorStyle tensors);
  py::object (*wrap_converted)(const SharedSetup& setup, Value value);
  const Value* (*value_in)(PyObject* object);
  ResolveType (*resolve_type)(const Host& host, py::handle object);
  ClassInstanceType (*class_instance_type)(const Host& host, py::handle object);
  bool (*is_jit_class_instance)(py::handle object);
  bool (*is_forbidden)(const Host& host, py::handle object);
  py::object (*evaluate)(py::handle script, py::handle args);
  Value (*relabelled)(const Value& function, std::string name, const Value& backward);
  Value (*bprop_cut)(const SharedSetup& setup, py::handle cell);

  // Arguments that are of no exact built-in type.
  Kind (*kind_of_argument)(py::handle argument);
  Value (*value_of_argument)(py::handle argument, Kind kind);
  std::optional<Value> (*dtype_of_argument)(py::handle argument);
  void (*define_operator)(py::handle scope, std::unique_ptr<Overload> overload);
};

inline void translate_error(std::exception_ptr thrown);

/// The package's own translator serves the modules that share its pybind11. In any other this one
/// comes late, and so must leave a user's errors to the translators that it would hide.
inline void translate_own_error(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    if (std::string_view(typeid(error).name()).find("N8statekit") == std::string_view::npos) throw;
  }
  translate_error(std::move(thrown));
}

/// Imports the package. It is hidden, so that each module checks the ABI tag for itself.
[[gnu::visibility("hidden")]] inline const PackageInterface& package() {
  static const PackageInterface* table = nullptr;
  if (table == nullptr) [[unlikely]] {
    const py::object capsule = attribute<"_interface">(import_statekit());
    table = static_cast<const PackageInterface*>(PyCapsule_GetPointer(capsule.ptr(), nullptr));
    if (table->pybind11_minor != PYBIND11_VERSION_MINOR)
      py::register_exception_translator(&translate_own_error);
  }
  return *table;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature.
inline void translate_error(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const Error& error) {
    package().raise_error(error);
  }
}

}  // namespace detail

}  // namespace statekit::python
