// bound_types.hpp: the records and enums that this extension module has bound.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <typeindex>
#include <typeinfo>
#include <utility>

#include "statekit/binary/encoding.hpp"
#include "statekit/nanobind/objects/support.hpp"
#include "statekit/value/value.hpp"

namespace statekit::nanobind::detail {

class [[gnu::visibility("hidden")]] Given;

/// What can be done with an object of exactly one record type. A `place` has no object yet.
struct [[gnu::visibility("hidden")]] RecordType {
  Value (*state)(const void* object);
  void (*write)(core::Writer& writer, const void* object);
  void (*copy)(void* place, const void* object);
  void (*decode)(void* place, const core::Input& message);
  void (*construct)(void* place, const Given& fields);
};

struct [[gnu::visibility("hidden")]] BoundTypes {
  std::map<std::type_index, RecordType> records;
  std::set<std::type_index> abstract_records;
  /// By its class, what names a member of an enum.
  std::map<PyObject*, Value (*)(nb::handle member)> enums;
  /// What makes the object for a Value of this type; null if two types have the name.
  std::map<std::pair<Kind, std::string_view>, nb::object (*)(const Value&, bool frozen)> makers;

  void add_maker(Kind kind, std::string_view name, nb::object (*make)(const Value&, bool)) {
    const auto [entry, is_new] = makers.try_emplace({kind, name}, make);
    if (!is_new) entry->second = nullptr;
  }
};

/// It is hidden, so that modules which were built from other headers share nothing.
[[gnu::visibility("hidden")]] inline BoundTypes& bound_types() {
  static BoundTypes& types = *new BoundTypes();
  return types;
}

/// Null unless the object's C++ type is exactly one that was bound here.
inline const RecordType* record_type_of(nb::handle object) {
  if (!nb::inst_check(object)) return nullptr;
  const auto found = bound_types().records.find(nb::type_info(object.type()));
  return found != bound_types().records.end() ? &found->second : nullptr;
}

/// The same, but it raises rather than cut an object down to its base.
inline const RecordType& require_record_type(nb::handle object) {
  if (const RecordType* type = record_type_of(object)) return *type;
  throw ConversionError(
      ErrorDetails{.reason = core::concat("expected an object whose C++ state is known, found a ",
                                          nb::inst_name(object).c_str()),
                   .hint = "make its class with statekit::nanobind::bind"});
}

inline const void* object_in(nb::handle instance) {
  if (nb::inst_ready(instance)) return nb::inst_ptr<void>(instance);
  throw ConversionError(core::concat("expected an initialised ", nb::inst_name(instance).c_str(),
                                     ", found one that only __new__ has made"));
}

inline bool is_frozen(nb::handle instance) {
  return nb::inst_python_derived(instance) && nb::cast<bool>(support("is_frozen")(instance));
}

/// An instance of `cls`, or of its frozen subclass, whose object `fill(place)` makes.
template <class Fill>
nb::object new_instance(nb::handle cls, bool frozen, Fill fill) {
  nb::object instance = nb::inst_alloc(frozen ? support("frozen_class")(cls) : nb::borrow(cls));
  fill(nb::inst_ptr<void>(instance));
  nb::inst_mark_ready(instance);
  return instance;
}

/// A Python object that has no stored form, inside a Value. Any thread may drop it.
class [[gnu::visibility("hidden")]] HeldObject final : public Opaque {
 public:
  explicit HeldObject(nb::handle object)
      : type_name_(nb::inst_name(object).c_str()), object_(object.inc_ref()) {}
  HeldObject(const HeldObject&) = delete;
  HeldObject& operator=(const HeldObject&) = delete;
  ~HeldObject() override {
    if (!nb::is_alive()) return;
    const nb::gil_scoped_acquire gil;
    object_.dec_ref();
  }

  [[nodiscard]] nb::handle object() const { return object_; }
  [[nodiscard]] std::string_view type_name() const override { return type_name_; }
  [[nodiscard]] const void* address() const override { return object_.ptr(); }
  [[nodiscard]] std::shared_ptr<void> cast(const std::type_info& /*type*/) const override {
    return nullptr;
  }

 private:
  std::string type_name_;
  nb::handle object_;
};

}  // namespace statekit::nanobind::detail
