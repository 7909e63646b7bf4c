// hash_index.hpp: hashing, and an open-addressing index over entries that live elsewhere.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/core/bytes.hpp"

namespace statekit::detail {

__extension__ using Uint128 = unsigned __int128;

inline constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;

/// The two halves of a full product, folded together.
constexpr std::uint64_t mix(std::uint64_t left, std::uint64_t right = golden_ratio) {
  const Uint128 product = static_cast<Uint128>(left) * right;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

/// A seed that differs from run to run, so that no file can hold keys made to collide.
inline std::uint64_t hash_seed(const void* heap_address) {
  return mix(reinterpret_cast<std::uintptr_t>(heap_address) ^
             mix(reinterpret_cast<std::uintptr_t>(&golden_ratio)));
}

inline std::uint64_t hash_words(std::uint64_t first, std::uint64_t second, std::uint64_t seed) {
  return mix(first ^ seed, second ^ (seed * golden_ratio));
}

inline std::uint64_t hash_text(std::string_view text, std::uint64_t seed) {
  const char* at = text.data();
  std::size_t left = text.size();
  seed += left;
  for (; left > 16; at += 16, left -= 16) {
    seed += hash_words(load_raw<std::uint64_t>(at), load_raw<std::uint64_t>(at + 8), seed);
  }
  std::uint64_t first = 0;
  std::uint64_t second = 0;
  if (text.size() >= 8) {
    first = load_raw<std::uint64_t>(left >= 8 ? at : at + left - 8);
    second = load_raw<std::uint64_t>(at + left - 8);
  } else if (left >= 4) {
    first = load_raw<std::uint32_t>(at);
    second = load_raw<std::uint32_t>(at + left - 4);
  } else {
    for (const char character : text) first = first << 8U | static_cast<unsigned char>(character);
  }
  return mix(hash_words(first, second, seed));
}

/// Maps hashes to positions in an array that the caller keeps.
class HashIndex {
 public:
  static constexpr std::size_t absent = ~std::size_t{0};

  [[nodiscard]] bool empty() const { return size_ == 0; }

  /// The position with this hash for which `matches(position)` holds, or `absent`.
  template <class Matches>
  [[nodiscard]] std::size_t find(std::uint64_t hash, const Matches& matches) const {
    if (size_ == 0) return absent;
    const auto check = static_cast<std::uint32_t>(hash);
    const std::size_t mask = slots_.size() - 1;
    for (std::size_t at = check & mask; slots_[at].successor != 0; at = (at + 1) & mask) {
      const std::size_t position = slots_[at].successor - 1;
      if (slots_[at].check == check && matches(position)) return position;
    }
    return absent;
  }

  void insert(std::uint64_t hash, std::size_t position) {
    if (2 * ++size_ > slots_.size()) reserve(2 * size_);
    place({static_cast<std::uint32_t>(hash), static_cast<std::uint32_t>(position + 1)});
  }

  /// Removes `position`, which was inserted with this hash, and moves the later ones down by one.
  void erase(std::uint64_t hash, std::size_t position) {
    const auto successor = static_cast<std::uint32_t>(position + 1);
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = static_cast<std::uint32_t>(hash) & mask;
    while (slots_[at].successor != successor) at = (at + 1) & mask;
    slots_[at] = {};
    // The gap would hide the slots that probed past it.
    for (at = (at + 1) & mask; slots_[at].successor != 0; at = (at + 1) & mask) {
      place(std::exchange(slots_[at], {}));
    }
    if (position == --size_) return;
    for (Slot& slot : slots_) slot.successor -= slot.successor > successor ? 1U : 0U;
  }

  [[gnu::noinline]] void reserve(std::size_t count) {
    if (2 * count <= slots_.size()) return;
    if (count > std::size_t{1} << 31U) throw std::bad_alloc();
    std::vector<Slot> old(std::bit_ceil(count < 8 ? 16 : 2 * count));
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.successor != 0) place(slot);
    }
  }

 private:
  struct Slot {
    std::uint32_t check;      // The low half of the hash.
    std::uint32_t successor;  // The position plus one; 0 in a free slot.
  };

  void place(Slot slot) {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = slot.check & mask;
    while (slots_[at].successor != 0) at = (at + 1) & mask;
    slots_[at] = slot;
  }

  std::vector<Slot> slots_;
  std::size_t size_ = 0;
};

}  // namespace statekit::detail
