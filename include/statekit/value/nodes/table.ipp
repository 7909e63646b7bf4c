// table.ipp: the compiled part of table.hpp.
#pragma once

#include "statekit/value/nodes/table.hpp"

namespace statekit::detail {

STATEKIT_FUNC void Table::reserve(std::size_t count) {
  items_.resize_by([&](auto& items) { items.reserve(count); });
}

STATEKIT_FUNC bool Table::put(Value key, Value value) {
  const std::size_t position = find(KeyView(key));
  if (position != absent) {
    items_[position].second = std::move(value);
    return false;
  }
  append(std::move(key), std::move(value));
  return true;
}

STATEKIT_FUNC void Table::append(Value key, Value value) {
  items_.resize_by([&](auto& items) { items.emplace_back(std::move(key), std::move(value)); });
  if (items_.size() > most_scanned) index_from(index_.empty() ? 0 : items_.size() - 1);
}

STATEKIT_FUNC void Table::erase(std::size_t position) {
  if (items_.size() > most_scanned + 1) {
    index_.erase(KeyView(items_[position].first).hash(seed_), position);
  } else {
    index_ = {};
  }
  items_.resize_by(
      [&](auto& items) { items.erase(items.begin() + static_cast<std::ptrdiff_t>(position)); });
}

[[gnu::noinline]] STATEKIT_FUNC bool Table::index_each_new() {
  const bool is_scanned = items_.size() <= most_scanned;
  if (!is_scanned) start_index();
  for (std::size_t position = 0; position < items_.size(); ++position) {
    const KeyView key(items_[position].first);
    if (is_scanned) {
      if (find(key) != position) return false;
      continue;
    }
    const std::uint64_t hash = key.hash(seed_);
    const auto matches = [&](std::size_t other) { return key.matches(items_[other].first); };
    if (index_.find(hash, matches) != absent) return false;
    index_.insert(hash, position);
  }
  return true;
}

STATEKIT_FUNC void Table::start_index() {
  seed_ = hash_seed(items_.data());
  index_.reserve(items_.capacity());
}

[[gnu::noinline]] STATEKIT_FUNC void Table::index_from(std::size_t position) {
  if (position == 0) start_index();
  for (; position < items_.size(); ++position) {
    index_.insert(KeyView(items_[position].first).hash(seed_), position);
  }
}

}  // namespace statekit::detail
