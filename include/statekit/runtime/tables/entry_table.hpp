// entry_table.hpp: how a Property keeps its entries: in order, hashed, and in one block of memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/core/base/hash_index.hpp"
#include "statekit/core/bytes.hpp"
#include "statekit/runtime/entry_table.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit::detail {

/// An entry is made in three steps: `draft`, any number of `add_…`, and `commit`. A draft that is
/// abandoned changes nothing. No argument may point into the table.
class EntryTable {
 public:
  static constexpr std::size_t absent = HashIndex::absent;

  /// In the pool, an entry's name ends at `at`, where its content starts.
  struct Entry {
    std::size_t at = 0;
    std::size_t size = 0;
    std::size_t name_size = 0;
    std::size_t count = 0;  ///< Of the numbers, strings or tensors.
    std::vector<Tensor> tensors{};
    PropertyKind kind = PropertyKind::Float;
    bool named = false;
  };

  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }

  [[nodiscard]] std::size_t find(std::string_view name) const {
    return find(name, hash_text(name, seed_));
  }

  [[nodiscard]] std::string_view name(const Entry& entry) const {
    return chars_of({pool_.data() + entry.at - entry.name_size, entry.name_size});
  }

  [[nodiscard]] std::string_view content(const Entry& entry) const {
    return chars_of({pool_.data() + entry.at, entry.size});
  }

  template <class Number>
  [[nodiscard]] std::span<const Number> numbers(const Entry& entry) const {
    return {reinterpret_cast<const Number*>(pool_.data() + entry.at), entry.count};
  }

  /// Takes the first string off the `content` of an entry of strings.
  static std::string_view take_string(std::string_view& content) {
    const auto size = load_raw<std::size_t>(content.data());
    const std::string_view text(content.data() + sizeof size, size);
    content.remove_prefix(sizeof size + size);
    return text;
  }

  void reserve(std::size_t count) {
    entries_.reserve(count);
    index_.reserve(count);
  }

  Entry draft(std::optional<std::string_view> name) {
    const std::string_view text = name.value_or("");
    const std::size_t at = aligned(pool_.size() + text.size());
    pool_.resize_for_overwrite(at);
    copy(pool_.data() + at - text.size(), text);
    return {.at = at, .name_size = text.size(), .named = name.has_value()};
  }

  /// Room for the draft's only numbers, which lasts until the table next changes.
  template <class Number>
  Number* add_numbers(Entry& draft, std::size_t count) {
    draft.size = 0;
    draft.count = count;
    return reinterpret_cast<Number*>(extend(draft, count * sizeof(Number)));
  }

  void add_string(Entry& draft, std::string_view text) {
    std::byte* to = extend(draft, sizeof(std::size_t) + text.size());
    store_raw(to, text.size());
    copy(to + sizeof(std::size_t), text);
    ++draft.count;
  }

  static void add_tensor(Entry& draft, Tensor tensor) {
    draft.tensors.push_back(std::move(tensor));
    ++draft.count;
  }

  /// Appends the draft and gives true, or puts it in the place of the entry that has its name.
  bool commit(Entry&& draft) {
    const std::size_t size = footprint(draft);
    const std::uint64_t hash = draft.named ? hash_text(name(draft), seed_) : 0;
    const std::size_t old = draft.named ? find(name(draft), hash) : absent;
    if (old == absent) {
      entries_.push_back(std::move(draft));
      if (entries_.back().named) index_.insert(hash, entries_.size() - 1);
    } else {
      used_ -= footprint(entries_[old]);
      entries_[old] = std::move(draft);
    }
    used_ += size;
    if (pool_.size() > 2 * used_ + tolerated_waste) compact();
    return old == absent;
  }

  void erase(std::size_t position) {
    HashIndex index;
    for (std::size_t at = 0; at < entries_.size(); ++at) {
      if (at == position || !entries_[at].named) continue;
      index.insert(hash_text(name(entries_[at]), seed_), at < position ? at : at - 1);
    }
    index_ = std::move(index);
    used_ -= footprint(entries_[position]);
    entries_.erase(entries_.begin() + static_cast<std::ptrdiff_t>(position));
  }

  friend bool operator==(const EntryTable& left, const EntryTable& right) {
    if (left.entries_.size() != right.entries_.size()) return false;
    for (std::size_t at = 0; at < left.entries_.size(); ++at) {
      const Entry& ours = left.entries_[at];
      const Entry& theirs = right.entries_[at];
      if (ours.kind != theirs.kind || ours.named != theirs.named ||
          left.name(ours) != right.name(theirs) || left.content(ours) != right.content(theirs) ||
          ours.tensors != theirs.tensors) {
        return false;
      }
    }
    return true;
  }

 private:
  static constexpr std::size_t alignment = alignof(std::int64_t);
  static constexpr std::size_t tolerated_waste = 1024;

  static std::size_t aligned(std::size_t size) { return (size + alignment - 1) & ~(alignment - 1); }

  /// The most that the entry takes of a pool without waste.
  static std::size_t footprint(const Entry& entry) {
    return entry.name_size + entry.size + alignment;
  }

  static void copy(std::byte* to, std::string_view text) {
    if (!text.empty()) std::memcpy(to, text.data(), text.size());
  }

  [[nodiscard]] std::size_t find(std::string_view wanted, std::uint64_t hash) const {
    return index_.find(hash, [&](std::size_t at) { return name(entries_[at]) == wanted; });
  }

  std::byte* extend(Entry& draft, std::size_t size) {
    const std::size_t end = draft.at + draft.size;
    pool_.resize_for_overwrite(end + size);
    draft.size += size;
    return pool_.data() + end;
  }

  /// Drops what replaced, erased and abandoned entries have left in the pool.
  [[gnu::noinline]] void compact() {
    Bytes pool;
    pool.reserve(used_);
    for (Entry& entry : entries_) {
      const std::size_t at = aligned(pool.size() + entry.name_size);
      pool.resize_for_overwrite(at + entry.size);
      copy(pool.data() + at - entry.name_size, name(entry));
      copy(pool.data() + at, content(entry));
      entry.at = at;
    }
    pool_ = std::move(pool);
  }

  std::vector<Entry> entries_;
  Bytes pool_;
  HashIndex index_;
  std::size_t used_ = 0;
  std::uint64_t seed_ = hash_seed(this);
};

}  // namespace statekit::detail
