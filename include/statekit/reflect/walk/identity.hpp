// identity.hpp: which shared objects a walk has met.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "statekit/core/base/hash_index.hpp"
#include "statekit/core/base/type_id.hpp"
#include "statekit/core/walk/context.hpp"

namespace statekit::detail {

struct Identity {
  const void* address = nullptr;
  /// The dynamic type of a C++ object, which shares its address with its first member. Null when
  /// the address is a mere token, or a foreign object's.
  const std::type_info* type = nullptr;
  /// Keeps the address from being reused during the walk. Null if the caller sees to that.
  std::shared_ptr<const void> owner{};
};

template <class T>
Identity identity_at(const T& object) {
  const void* address = std::addressof(object);
  if constexpr (std::is_polymorphic_v<T>)
    address = dynamic_cast<const void*>(std::addressof(object));
  return {address, &detail::type_id_of(object)};
}

template <class T>
Identity identity_of(const std::shared_ptr<T>& pointer) {
  const Identity found = detail::identity_at<T>(*pointer);
  return {found.address, found.type, {pointer, found.address}};
}

/// Numbers identities from 0 in the order met, and keeps a `Payload` for each.
template <class Payload>
class IdentityMap {
 public:
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  Payload& operator[](std::size_t id) { return entries_[id].payload; }
  [[nodiscard]] const Identity& identity(std::size_t id) const { return entries_[id].identity; }

  /// The identity's number, and whether it is new.
  std::pair<std::size_t, bool> meet(Identity identity) {
    const std::uint64_t hash = mix(reinterpret_cast<std::uintptr_t>(identity.address));
    const std::size_t id = index_.find(hash, [&](std::size_t candidate) {
      const Identity& known = entries_[candidate].identity;
      return known.address == identity.address &&
             (known.type == identity.type ||
              (known.type != nullptr && identity.type != nullptr && *known.type == *identity.type));
    });
    if (id != HashIndex::absent) return {id, false};
    entries_.push_back({std::move(identity), Payload()});
    index_.insert(hash, entries_.size() - 1);
    return {entries_.size() - 1, true};
  }

  /// Calls `visit` with the number of each identity that has this address, whatever its type.
  template <class Visit>
  void for_each_at(const void* address, Visit visit) const {
    const auto offer = [&](std::size_t id) {
      if (entries_[id].identity.address == address) visit(id);
      return false;
    };
    static_cast<void>(index_.find(mix(reinterpret_cast<std::uintptr_t>(address)), offer));
  }

 private:
  struct Entry {
    Identity identity;
    Payload payload;
  };

  std::vector<Entry> entries_;
  HashIndex index_;
};

/// An `IdentityMap` for sinks: it also refuses cycles, and repeats that would nest too deeply.
template <class Payload>
class SharedWalk {
 public:
  [[nodiscard]] std::size_t size() const { return visits_.size(); }
  Payload& operator[](std::size_t id) { return visits_[id].payload; }
  [[nodiscard]] const Identity& identity(std::size_t id) const { return visits_.identity(id); }

  /// The identity's number, and whether it is new. If so, `leave` follows its content.
  std::pair<std::size_t, bool> enter(WalkContext& context, Identity identity) {
    const auto [id, is_new] = visits_.meet(std::move(identity));
    Visit& visit = visits_[id];
    if (is_new) {
      visit.height = context.begin_measure();
    } else if (visit.finished) {
      context.require_room(visit.height);
    } else {
      context.fail(
          "expected a tree or a graph without cycles, found an object that contains itself",
          "leave out the link back, and restore it after loading");
    }
    return {id, is_new};
  }

  void leave(WalkContext& context, std::size_t id) {
    Visit& visit = visits_[id];
    visit.height = context.end_measure(visit.height);
    visit.finished = true;
  }

 private:
  struct Visit {
    Payload payload{};
    std::size_t height = 0;
    bool finished = false;
  };

  IdentityMap<Visit> visits_;
};

}  // namespace statekit::detail
