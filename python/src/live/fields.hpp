// fields.hpp: reading and setting a field, where views or handles have a part in it.
#pragma once

#include <cstddef>

#include <pybind11/pybind11.h>

#include "live/calls.hpp"
#include "live/edit.hpp"

namespace statekit::python::detail {

/// The view or the handle for a field of an instance; null if it is read as usual.
inline py::object view_of_field(const Attribute& field, PyObject* instance, void* object) {
  const LiveType* declared = field.live();
  if (Place* element = declared != nullptr ? Loan::element_lent_as(instance) : nullptr)
    return element->bound().info == field.owner ? member_at(*element, object, field)
                                                : declared->show(field.locate(object));
  if (declared == nullptr || declared->role == Role::Object || Frozen::is_on(instance)) return {};
  void* slot = field.locate(object);
  const Located content = declared->open(slot);
  if (content.type == nullptr) return {};
  const core::WalkInPlace pinned = pin({slot, static_cast<const char*>(slot)});
  return handle_for(instance, nullptr, {{number_of(slot)}, declared, &field}, slot, *content.type);
}

inline Place& require_element(PyObject* handle, const Attribute& field) {
  Place* place = element_in(handle);
  if (place == nullptr || place->bound().info != field.owner) refuse_instance(handle, *field.owner);
  return *place;
}

[[gnu::noinline]] inline py::object get_through_handle(const Attribute& field, PyObject* handle) {
  Place& place = require_element(handle, field);
  if (const py::handle last = place.last())
    return checked(field.get(require_object(last.ptr(), *field.owner), last.ptr()));
  const Place::Found found = place.find();
  const core::WalkInPlace pinned = pin(found);
  if (field.live != nullptr && field.live() != nullptr)
    return member_at(place, found.address, field);
  return checked(field.get(found.address, handle));
}

/// Sets a field of an instance by the rules of what fits.
class FieldAssignment : public Assignment {
 public:
  FieldAssignment(const Attribute& field, PyObject* instance, const Place* place = nullptr)
      : field_(field), instance_(instance), context_(place) {}

  void run(PyObject* value) {
    core::PathFrame frame(context_, &field_.name);
    frame.at(0);
    ObjectSource source(context_, value);
    field_.set(source, *this);
  }

  void* begin() override { return begin_in(require_object(instance_, *field_.owner)); }

  void confirm() override {
    if (field_.validate != nullptr) field_.validate(context_, object_);
  }

 private:
  friend class LiveAssignment;

  void* begin_in(void* object) {
    may_refuse = field_.validate != nullptr;
    return object_ = object;
  }

  const Attribute& field_;
  PyObject* instance_;
  EditContext context_;
  void* object_ = nullptr;
};

/// The same for a field that may have views or handles, or for that of a handle.
class LiveAssignment final : public FieldAssignment {
 public:
  /// `place` is null if `instance` is a real one.
  LiveAssignment(const Attribute& field, PyObject* instance, Place* place)
      : FieldAssignment(field, instance, place), place_(place), edit_(place) {}

  [[nodiscard]] bool is_own_handle(PyObject* value) const {
    return field_.live != nullptr && is_handle_at(places(), position_of_field(), value);
  }

  void* begin() override {
    if (const LiveType* type = field_.live != nullptr ? field_.live() : nullptr) {
      first_ = position_of_field();
      last_ = {first_.number + type->size};
      edit_.doom(places(), first_, last_);
    }
    void* object = place_ != nullptr ? begin_in(edit_.begin()) : FieldAssignment::begin();
    may_refuse |= edit_.is_validated();
    return object;
  }

  void confirm() override {
    FieldAssignment::confirm();
    edit_.validate(context_);
    edit_.remove(places(), first_, last_);
  }

 private:
  [[nodiscard]] Place::Places& places() const {
    return place_ != nullptr ? place_->children() : Place::roots();
  }

  [[nodiscard]] Place::Position position_of_field() const {
    if (place_ == nullptr)
      return {number_of(field_.locate(require_object(instance_, *field_.owner)))};
    void* object = place_->find().address;
    return {number_of(field_.locate(object)) - number_of(object)};
  }

  Place* place_;
  Edit edit_;
  Place::Position first_;
  Place::Position last_;
};

[[gnu::noinline]] inline void assign_field(const Attribute& field, PyObject* instance,
                                           PyObject* value) {
  FieldAssignment(field, instance).run(value);
}

[[gnu::noinline]] inline void assign_live(const Attribute& field, PyObject* instance, Place* place,
                                          PyObject* value) {
  LiveAssignment assignment(field, instance, place);
  if (!assignment.is_own_handle(value)) assignment.run(value);
}

}  // namespace statekit::python::detail
