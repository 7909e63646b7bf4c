// shared_references.hpp: marks the objects that turned out to be shared, once a message's body is
// written.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/binary/wire/constants.hpp"
#include "statekit/binary/wire/packing.hpp"
#include "statekit/binary/write/tagged_rows.hpp"
#include "statekit/core/base/varint.hpp"
#include "statekit/reflect/walk/sink.hpp"

namespace statekit::detail {

/// When an object is first met, nobody knows whether it will recur. So the body is written without
/// markers, and only those that are needed are put in afterwards: the bytes then depend on what is
/// shared, not on what could have been.
class SharedReferences {
 public:
  /// A list or tuple of numbers or of rows, with identities inside. It is packed unless one of
  /// those is shared.
  struct Packable {
    std::size_t tag_at;
    std::size_t end;
    std::size_t count;
    unsigned packed_tag;
    std::size_t first_place;
    std::size_t end_place = 0;
  };

  /// Notes an object that starts at `position`. Gives `met_before` if its content is not needed.
  [[gnu::noinline]] std::size_t enter(WalkContext& context, Identity identity,
                                      std::size_t position) {
    const auto [id, is_new] = objects_.enter(context, std::move(identity));
    places_.push_back({position, id, !is_new});
    if (is_new) return id;
    objects_[id].marked = any_marked_ = true;
    return met_before;
  }

  void leave(WalkContext& context, std::size_t id) { objects_.leave(context, id); }

  /// How many objects start at `position` or before it.
  [[nodiscard]] std::size_t first_place_after(std::size_t position) const {
    std::size_t place = places_.size();
    while (place != 0 && places_[place - 1].position > position) --place;
    return place;
  }

  /// It has just ended. It goes before those inside it, which it makes needless if it is packed.
  [[gnu::noinline]] void note(Packable packable) {
    packable.end_place = places_.size();
    undecided_.push_back(packable);
    for (std::size_t at = undecided_.size() - 1;
         at != 0 && undecided_[at - 1].tag_at > packable.tag_at; --at)
      std::swap(undecided_[at - 1], undecided_[at]);
  }

  [[nodiscard]] bool changes_body() const { return any_marked_ || !undecided_.empty(); }

  /// Gives the body, which is all that `message` holds so far, its final form.
  [[gnu::noinline]] void apply(Bytes& message, Draft& draft) {
    const std::size_t extra = any_marked_ ? settle() : 0;
    if (!undecided_.empty()) message = pack_unshared(chars_of(message), draft);
    const std::size_t length = message.size();
    message.resize_for_overwrite(length + extra);
    insert(reinterpret_cast<char*>(message.data()), length, extra);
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

  /// Numbers the marked objects, and gives the size of all markers.
  std::size_t settle() {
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

  [[gnu::cold]] Bytes pack_unshared(std::string_view message, Draft& draft) {
    Bytes packed;
    std::size_t done = 0;
    std::size_t place = 0;
    const auto copy_until = [&](std::size_t end, std::size_t end_place) {
      for (; place < end_place; ++place) places_[place].position += packed.size() - done;
      packed.append(bytes_of(message.substr(done, end - done)));
    };
    for (const Packable& packable : undecided_) {
      std::size_t at = packable.first_place;
      while (at < packable.end_place && !objects_[places_[at].id].marked) ++at;
      if (at < packable.end_place || packable.tag_at < done) continue;
      const std::size_t first = packable.tag_at + 1 + varint_size(packable.count);
      const std::string_view values = message.substr(first, packable.end - first);
      copy_until(first, packable.first_place);
      const std::size_t begin = packed.size();
      packed[begin - (first - packable.tag_at)] = static_cast<std::byte>(packable.packed_tag);
      const auto room = [&](std::size_t size) {
        packed.resize_for_overwrite(begin + size + sizeof(std::uint64_t));
        return reinterpret_cast<char*>(&packed[begin]);
      };
      std::size_t size = 0;
      if (packable.packed_tag == wire::Rows) {
        TaggedRows rows(draft);
        rows.measure(values, packable.count);
        size = rows.write(room(rows.room()), values);
      } else {
        size = packable.count * wire::size_of(packable.packed_tag % 16);
        pack_tagged(room(size), values, packable.packed_tag % 16);
      }
      packed.resize_for_overwrite(begin + size);
      done = packable.end;
    }
    copy_until(message.size(), places_.size());
    return packed;
  }

  /// Spreads the `length` bytes at `data` over `extra` more, as `settle` gave.
  void insert(char* data, std::size_t length, std::size_t extra) {
    for (std::size_t at = places_.size(); extra != 0;) {
      const Place& place = places_[--at];
      if (!objects_[place.id].marked) continue;
      char* from = data + place.position;
      std::memmove(from + extra, from, length - place.position);
      length = place.position;
      extra -= size_of(place);
      from[extra] = static_cast<char>(place.again ? wire::Again : wire::Shared);
      if (place.again) write_varint(from + extra + 1, objects_[place.id].number);
    }
  }

  std::size_t size_of(const Place& place) {
    return 1 + (place.again ? varint_size(objects_[place.id].number) : 0);
  }

  SharedWalk<Object> objects_;
  std::vector<Place> places_;
  std::vector<Packable> undecided_;
  bool any_marked_ = false;
};

}  // namespace statekit::detail
