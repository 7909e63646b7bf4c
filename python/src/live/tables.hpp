// tables.hpp: reading and changing a live map or set.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "live/edit.hpp"

namespace statekit::python::detail {

/// Null if the object does not fit a key, and so is none of the table's.
inline std::shared_ptr<void> key_to_find(Place& place, py::handle key) {
  try {
    return EditContext(&place).read(
        key, [&](ObjectSource& source) { return place.table().read_key(source); });
  } catch (const ConversionError&) {
    return nullptr;
  }
}

inline bool table_contains(Place& place, py::handle given) {
  const std::shared_ptr<void> key = key_to_find(place, given);
  void* table = place.find().address;
  return key && place.table().find(table, key.get()).key != nullptr;
}

/// A set's item is its key.
inline py::object table_item(Place& place, py::handle given) {
  const std::shared_ptr<void> key = key_to_find(place, given);
  const Place::Found found = place.find();
  const auto entry = key ? place.table().find(found.address, key.get()) : LiveContainer::Entry();
  if (entry.key == nullptr) {
    PyErr_SetObject(PyExc_KeyError, py::make_tuple(given).ptr());
    throw py::error_already_set();
  }
  const core::WalkInPlace pinned = pin(found);
  return entry.element != nullptr ? element_at(place, entry) : place.table().show_key(entry.key);
}

inline py::object outer_key_in(Place& place, bool is_last) {
  if (place.last() && !is_last) return checked(PyIter_Next(py::iter(place.last()).ptr()));
  const Place::Found found = place.find();
  if (place.table().count(found.address) == 0) throw py::key_error("it is empty");
  const core::WalkInPlace pinned = pin(found);
  return place.table().show_key(place.table().outer_key(found.address, is_last));
}

/// Removes the keys, and then sets the `(key, value)` pairs, whole or not at all.
inline void update_table(Place& place, const py::list& removed, const py::list& pairs) {
  const LiveTable& type = place.table();
  EditContext context(&place);
  std::vector<LiveTable::Item> items;
  std::vector<Place::Position> replaced;
  // Null unless the key has a value that may have a handle.
  const auto position_of = [&](const void* key) -> std::optional<Place::Position> {
    if (place.children().empty()) return std::nullopt;
    const void* stored = type.find(place.find().address, key).key;
    if (stored == nullptr) return std::nullopt;
    return Place::Position{0, type.spell_key(stored)};
  };
  for (const py::handle given : removed) {
    if (std::shared_ptr<void> key = key_to_find(place, given))
      items.push_back({std::move(key), {}});
  }
  for (const py::handle each : pairs) {
    const auto pair = each.cast<py::tuple>();
    auto key = context.read(pair[0], [&](ObjectSource& source) { return type.read_key(source); });
    const auto position =
        removed.empty() && pairs.size() == 1 ? position_of(key.get()) : std::nullopt;
    if (position && is_handle_at(place.children(), *position, pair[1])) return;
    core::PathFrame frame(context);
    const std::pair subject(&type, key.get());
    frame.name_by(
        [](const void* named, std::size_t /*index*/) {
          const auto& [table, its_key] = *static_cast<decltype(&subject)>(named);
          return table->name_key(its_key);
        },
        &subject);
    frame.at(0);
    auto element =
        context.read(pair[1], [&](ObjectSource& source) { return type.read_element(source); });
    items.push_back({std::move(key), std::move(element)});
  }

  const auto after = [](const Place::Position& position) {
    return Place::Position{0, position.key + '\0'};
  };
  Edit edit(&place);
  for (const LiveTable::Item& item : items) {
    if (const auto position = position_of(item.key.get()))
      edit.doom(place.children(), *position, after(*position));
  }
  for (const LiveTable::Item& item : items) {
    if (auto position = position_of(item.key.get())) replaced.push_back(std::move(*position));
  }
  void* table = edit.begin();
  std::size_t done = 0;
  try {
    for (; done < items.size(); ++done) type.exchange(table, items[done]);
    edit.validate(context);
  } catch (...) {
    while (done-- != 0) type.exchange(table, items[done]);
    throw;
  }
  for (const Place::Position& position : replaced)
    edit.remove(place.children(), position, after(position));
}

/// Gives the item, as reading it would have.
inline py::object remove_from_table(Place& place, py::handle key) {
  py::object item = table_item(place, key);
  update_table(place, py::list(py::make_tuple(key)), py::list());
  return item;
}

}  // namespace statekit::python::detail
