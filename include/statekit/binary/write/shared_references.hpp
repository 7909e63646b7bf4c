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
#include "statekit/core/base/varint.hpp"
#include "statekit/reflect/walk/sink.hpp"

namespace statekit::detail {

/// When an object is first met, nobody knows whether it will recur. So the body is written without
/// markers, and only those that are needed are put in afterwards: the bytes then depend on what is
/// shared, not on what could have been.
class SharedReferences {
 public:
  /// A list or tuple of numbers, some with identities. It is packed unless one of those is shared.
  struct Numbers {
    std::size_t tag_at;
    std::size_t begin;  ///< Of its elements.
    std::size_t end;
    std::size_t count;
    unsigned packed_tag;
    std::size_t first_place;
    std::size_t end_place;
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

  void note(const Numbers& numbers) { undecided_.push_back(numbers); }

  /// Gives the body, which is all that `message` holds so far, its final form.
  [[gnu::noinline]] void apply(Bytes& message) {
    const std::size_t extra = any_marked_ ? settle() : 0;
    if (!undecided_.empty()) message = pack_unshared(chars_of(message));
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

  [[gnu::cold]] Bytes pack_unshared(std::string_view message) {
    Bytes packed;
    std::size_t done = 0;
    std::size_t place = 0;
    const auto copy_until = [&](std::size_t end, std::size_t end_place) {
      for (; place < end_place; ++place) places_[place].position += packed.size() - done;
      packed.append(bytes_of(message.substr(done, end - done)));
    };
    for (const Numbers& numbers : undecided_) {
      std::size_t at = numbers.first_place;
      while (at < numbers.end_place && !objects_[places_[at].id].marked) ++at;
      if (at < numbers.end_place) continue;
      copy_until(numbers.begin, numbers.first_place);
      const std::size_t begin = packed.size();
      const unsigned type = numbers.packed_tag % 16;
      const std::size_t end = begin + numbers.count * wire::size_of(type);
      packed[begin - (numbers.begin - numbers.tag_at)] = static_cast<std::byte>(numbers.packed_tag);
      packed.resize_for_overwrite(end + sizeof(std::uint64_t));
      pack_tagged(reinterpret_cast<char*>(&packed[begin]),
                  message.substr(numbers.begin, numbers.end - numbers.begin), type);
      packed.resize_for_overwrite(end);
      done = numbers.end;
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
  std::vector<Numbers> undecided_;
  bool any_marked_ = false;
};

}  // namespace statekit::detail
