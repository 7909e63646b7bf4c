// symbol_table.ipp: the compiled part of symbol_table.hpp.
#pragma once

#include "statekit/reflect/walk/symbol_table.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_FUNC std::size_t SymbolTable::search_or_add(const Symbol& symbol) {
  const auto matches = [&](std::size_t id) {
    const std::string_view known = (*this)[id];
    return known.data() == symbol.bytes.data() || known == symbol.bytes;
  };
  std::size_t slot = symbol.hash % slot_count;
  for (; slots_[slot] != 0; slot = (slot + 1) % slot_count) {
    if (!matches(slots_[slot] - 1U)) continue;
    if (symbol.lasting) first_[slots_[slot]].data = symbol.bytes.data();
    return slots_[slot] - 1U;
  }
  if (size_ < inline_count) return add_inline(slot, keep(symbol));
  // Past the first few the hash is seeded, so that no file can hold symbols made to collide.
  const std::uint64_t hash = hash_text(symbol.bytes, hash_seed(this));
  HashIndex& index = spill().index;
  if (const std::size_t id = index.find(hash, matches); id != HashIndex::absent) return id;
  spill().later.push_back(keep(symbol));
  index.insert(hash, size_);
  byte_count_ += symbol.bytes.size();
  return size_++;
}

STATEKIT_FUNC SymbolTable::Entry SymbolTable::keep(const Symbol& symbol) {
  const std::string_view bytes =
      symbol.lasting ? symbol.bytes : chars_of(spill().copies.emplace_back(bytes_of(symbol.bytes)));
  return {bytes.data(), bytes.size()};
}

STATEKIT_FUNC SymbolTable::Spill& SymbolTable::spill() {
  if (!spill_) spill_.reset(new Spill());
  return *spill_;
}

}  // namespace statekit::detail
