// markers.hpp: marks the objects that turned out to be shared, once a message's body is written.
#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <utility>
#include <vector>

#include "statekit/binary/wire.hpp"
#include "statekit/core/varint.hpp"
#include "statekit/reflect/sink.hpp"

namespace statekit::detail {

/// When an object is first met, nobody knows whether it will recur. So the body is written without
/// markers, and only those that are needed are put in afterwards: the bytes then depend on what is
/// shared, not on what could have been.
class Markers {
 public:
  /// The places noted so far.
  [[nodiscard]] std::size_t count() const { return places_.size(); }

  /// Notes an object that starts at `position`. Gives `met_before` if its content is not needed.
  [[gnu::noinline]] std::size_t enter(Trail& trail, Identity identity, std::size_t position) {
    const auto [id, is_new] = objects_.enter(trail, std::move(identity));
    places_.push_back({position, id, !is_new});
    if (is_new) return id;
    objects_[id].marked = any_marked_ = true;
    return met_before;
  }

  void leave(Trail& trail, std::size_t id) { objects_.leave(trail, id); }

  [[nodiscard]] bool any_marked() const { return any_marked_; }

  /// Numbers the marked objects, and gives the size of all markers.
  [[gnu::noinline]] std::size_t settle() {
    // A marker belongs to the outermost object at its place, so an inner one needs all outer ones.
    for (std::size_t at = places_.size(); at-- > 1;) {
      const Place& outer = places_[at - 1];
      if (objects_[places_[at].id].marked && !outer.again &&
          outer.position == places_[at].position) {
        objects_[outer.id].marked = true;
      }
    }
    std::size_t size = 0;
    std::size_t next_number = 0;
    for (const Place& place : places_) {
      Object& object = objects_[place.id];
      if (!object.marked) continue;
      if (!place.again) object.number = next_number++;
      size += size_of(place);
    }
    return size;
  }

  /// Spreads the `length` bytes at `data` over `extra` more, as `settle` gave.
  [[gnu::noinline]] void insert(char* data, std::size_t length, std::size_t extra) {
    for (auto place = places_.rbegin(); extra != 0; ++place) {
      if (!objects_[place->id].marked) continue;
      char* from = data + place->position;
      std::memmove(from + extra, from, length - place->position);
      length = place->position;
      extra -= size_of(*place);
      from[extra] = static_cast<char>(place->again ? wire::Again : wire::Shared);
      if (place->again) write_varint(from + extra + 1, objects_[place->id].number);
    }
  }

 private:
  struct Object {
    bool marked = false;
    std::size_t number = 0;
  };

  struct Place {
    std::size_t position;
    std::size_t id;
    bool again;
  };

  std::size_t size_of(const Place& place) {
    return 1 + (place.again ? varint_size(objects_[place.id].number) : 0);
  }

  SharedWalk<Object> objects_;
  std::vector<Place> places_;
  bool any_marked_ = false;
};

}  // namespace statekit::detail
