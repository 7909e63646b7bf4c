// table.hpp: the insertion-ordered hash table behind dicts and records.

// That header includes this one after its class, so it must come before the guard.
#include "statekit/value/value.hpp"

#ifndef STATEKIT_DETAIL_VALUE_NODES_TABLE_HPP
#define STATEKIT_DETAIL_VALUE_NODES_TABLE_HPP

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "statekit/core/base/hash_index.hpp"
#include "statekit/core/walk/context.hpp"
#include "statekit/value/nodes/nodes.hpp"

namespace statekit::detail {

/// The `SortKey` of a Value. It is defined with the walk.
std::string sort_key_of(const Value& value, std::size_t max_depth = any_depth);

/// A key made ready for hashing and comparing. It borrows from what it was made of.
class KeyView {
 public:
  explicit KeyView(std::string_view text, Kind kind = Kind::Str) : kind_(kind), text_(text) {}

  explicit KeyView(const Value& key) : kind_(key.kind()), key_(&ValueAccess::target(key)) {
    if (is_text()) {
      text_ = ValueAccess::text(*key_);
    } else if (ValueAccess::on_heap(*key_)) {
      sort_key_ = sort_key_of(*key_);
    }
  }

  [[nodiscard]] std::uint64_t hash(std::uint64_t seed) const {
    if (is_text()) return hash_text(text_, seed);
    if (!sort_key_.empty()) return hash_text(sort_key_, seed);
    return mix(hash_words(ValueAccess::payload<std::uint64_t>(*key_),
                          static_cast<std::uint64_t>(kind_), seed));
  }

  [[nodiscard]] bool matches(const Value& key) const {
    if (key.kind() != kind_) return false;
    const Value& other = ValueAccess::target(key);
    if (is_text()) return ValueAccess::text(other) == text_;
    return ValueAccess::same_bits(*key_, other) ||
           (!sort_key_.empty() && sort_key_ == sort_key_of(other));
  }

 private:
  [[nodiscard]] bool is_text() const { return includes(textual_kinds, kind_); }

  Kind kind_;
  std::string_view text_;
  const Value* key_ = nullptr;
  std::string sort_key_;
};

class Table {
 public:
  static constexpr std::size_t absent = HashIndex::absent;

  [[nodiscard]] std::span<const Value::Item> items() const { return items_; }

  void reserve(std::size_t count);

  [[nodiscard]] std::size_t find(const KeyView& key) const {
    const auto matches = [&](std::size_t position) { return key.matches(items_[position].first); };
    if (!index_.empty()) return index_.find(key.hash(seed_), matches);
    for (std::size_t position = 0; position < items_.size(); ++position) {
      if (matches(position)) return position;
    }
    return absent;
  }

  /// True if the key is new; if not, its value is replaced.
  bool put(Value key, Value value);

  /// Takes over items that lie behind the node. Nothing can be found until they are indexed.
  void adopt(std::span<Value::Item> items) { items_.adopt(items); }

  /// False if a key repeats, which leaves the table good only for destroying.
  STATEKIT_INLINE bool index_if_distinct() { return has_few_distinct_bits() || index_each_new(); }

  /// The keys are known to be distinct.
  void index() {
    if (items_.size() > most_scanned) index_from(0);
  }

  /// `key` is known to be new.
  void append(Value key, Value value);

  void erase(std::size_t position);

  void release_children(Node*& dead) noexcept {
    for (Value::Item& item : items_) {
      ValueAccess::release(item.first, dead);
      ValueAccess::release(item.second, dead);
    }
    items_.abandon();
  }

 private:
  /// Up to this size a scan beats hashing.
  static constexpr std::size_t most_scanned = 8;

  /// Most dicts are small, with keys that are not on the heap, whose bits tell them apart.
  [[nodiscard]] STATEKIT_INLINE bool has_few_distinct_bits() const {
    if (items_.size() > most_scanned) return false;
    std::uint64_t seen = 0;  // A bit for each key, so that few pairs need comparing.
    for (const Value::Item& item : items_) {
      if (ValueAccess::on_heap(item.first)) return false;
      const auto first_word = ValueAccess::payload<std::uint64_t>(item.first);
      const std::uint64_t bit = std::uint64_t{1} << (first_word * golden_ratio >> 58U);
      for (const Value::Item* earlier = items_.data(); (seen & bit) != 0 && earlier != &item;
           ++earlier) {
        if (ValueAccess::same_bits(earlier->first, item.first)) return false;
      }
      seen |= bit;
    }
    return true;
  }

  bool index_each_new();
  void start_index();
  void index_from(std::size_t position);

  NodeArray<Value::Item> items_;
  HashIndex index_;
  std::uint64_t seed_ = 0;
};

struct DictNode : ExtendedNode {
  /// `item(index)` gives each, and must not throw. The table is yet to be indexed.
  template <class Specific, class MakeItem>
  STATEKIT_INLINE static Specific* make(std::size_t count, NodeBlocks* blocks, MakeItem item) {
    auto* node = make_node<Specific>(count * sizeof(Value::Item), blocks);
    auto* behind = reinterpret_cast<Value::Item*>(node + 1);
    for (std::size_t at = 0; at < count; ++at) new (behind + at) Value::Item(item(at));
    node->table.adopt({behind, count});
    return node;
  }

  void release_children(Node*& dead) noexcept override { table.release_children(dead); }

  Table table;
};

struct RecordNode final : DictNode {
  Value type_name;
  int version = 0;
  /// The record's `Symbol`, shared with its like; None once the fields have changed.
  Value symbol;
  std::uint32_t symbol_hash = 0;
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/value/nodes/table.ipp"
#endif

#endif
