// edit.hpp: what each change through a view or a handle must do, whatever it changes.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "live/handles.hpp"
#include "statekit/python/classes/object_source.hpp"

namespace statekit::python::detail {

/// The context in which new values are read, whose errors name the place.
class EditContext : public core::ReadContext {
 public:
  /// Null stands for an instance.
  explicit EditContext(const Place* place)
      : ReadContext(core::Activity::Converting, argument_options, 0), frame_(*this) {
    if (place == nullptr) return;
    frame_.name_by([](const void* subject,
                      std::size_t /*index*/) { return static_cast<const Place*>(subject)->path(); },
                   place);
    frame_.at(0);
  }

  template <class Read>
  auto read(py::handle object, const Read& read_from) {
    ObjectSource source(*this, object);
    auto result = read_from(source);
    finish();
    return result;
  }

 private:
  core::PathFrame frame_;
};

/// One change inside a place, or to a field of an instance. First `doom` is told what will be
/// removed or replaced, which runs Python code. None runs from `begin` on, except in a `validate`.
class Edit {
 public:
  /// Null stands for an instance.
  explicit Edit(Place* place) : place_(place) {}

  /// Of `places`, those from `first` to before `last` will keep their values.
  void doom(const Place::Places& places, const Place::Position& first,
            const Place::Position& last) {
    std::size_t next = doomed_.size();
    for (auto at = places.lower_bound(first); at != places.end() && at->first < last; ++at)
      doomed_.push_back({at->second->object()});
    for (; next < doomed_.size(); ++next) {
      Place& place = *place_in(doomed_[next].handle.ptr());
      try {
        py::object copy = copy_at(place);
        doomed_[next].last = std::move(copy);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it will raise when it is used.
      }
      for (const auto& child : place.children()) doomed_.push_back({child.second->object()});
    }
  }

  /// The address of the place, which nothing is reading.
  void* begin() {
    found_ = place_->find(&links_);
    for (const Place::Link& link : links_)
      WalksInPlace::require_none_over(link.slot, link.place->step().declared->size);
    WalksInPlace::require_none_over(found_.address, place_->type().size);
    return found_.address;
  }

  [[nodiscard]] bool is_validated() const {
    for (const Place::Link& link : links_) {
      if (link.place->step().field != nullptr && link.place->step().field->validate != nullptr)
        return true;
    }
    return false;
  }

  /// Runs the `validate` of each record that holds the place, the nearest first.
  void validate(const core::ReadContext& context) const {
    if (!is_validated()) return;
    const core::WalkInPlace pinned = pin(found_);
    for (auto link = links_.rbegin(); link != links_.rend(); ++link) {
      const Attribute* field = link->place->step().field;
      if (field != nullptr && field->validate != nullptr) field->validate(context, link->holder);
    }
  }

  /// Once the change stands: cuts off those places, which may be more than were doomed.
  void remove(Place::Places& places, const Place::Position& first, const Place::Position& last) {
    for (auto at = places.lower_bound(first); at != places.end() && at->first < last;)
      (at++)->second->leave(released_);
  }

  /// Gives those that have been cut off their last values.
  ~Edit() {
    for (Doomed& each : doomed_) {
      Place& place = *place_in(each.handle.ptr());
      if (!place.owner() && !place.last()) place.keep(std::move(each.last));
    }
  }
  Edit(const Edit&) = delete;
  Edit& operator=(const Edit&) = delete;

 private:
  struct Doomed {
    py::object handle;
    py::object last{};
  };

  Place* place_;
  Place::Found found_{};
  std::vector<Place::Link> links_;
  std::vector<Doomed> doomed_;
  std::vector<py::object> released_;
};

/// Whether `value` is the handle of what is at that position, as after `+=`.
inline bool is_handle_at(const Place::Places& places, const Place::Position& position,
                         py::handle value) {
  const auto at = places.find(position);
  if (at == places.end() || !at->second->object().is(value)) return false;
  at->second->find();  // It may have gone.
  return true;
}

}  // namespace statekit::python::detail
