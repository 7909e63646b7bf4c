// sequences.hpp: reading and changing a live sequence.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "live/edit.hpp"

namespace statekit::python::detail {

inline std::size_t index_within(Py_ssize_t index, std::size_t count) {
  const auto size = static_cast<Py_ssize_t>(count);
  if (index < -size || index >= size) throw py::index_error("list index out of range");
  return static_cast<std::size_t>(index < 0 ? index + size : index);
}

inline py::object sequence_item(Place& place, Py_ssize_t given) {
  const Place::Found found = place.find();
  const std::size_t index = index_within(given, place.sequence().count(found.address));
  const core::WalkInPlace pinned = pin(found);
  return element_at(place, index, place.sequence().at(found.address, index));
}

/// A change to a sequence, which takes effect whole or not at all: perhaps a new order, and then
/// splices, of which a later one may not move an earlier one's elements.
class SequenceEdit {
 public:
  explicit SequenceEdit(Place& place) : place_(place), type_(place.sequence()), context_(&place) {}

  [[nodiscard]] std::size_t count() const { return type_.count(place_.find().address); }

  /// `index` is for errors.
  LiveSequence::Batch read_one(py::handle value, std::size_t index) {
    core::PathFrame frame(context_);
    frame.at(index);
    return context_.read(value, [&](ObjectSource& source) { return type_.read_one(source); });
  }

  LiveSequence::Batch read_many(py::handle values) {
    return context_.read(values, [&](ObjectSource& source) { return type_.read_many(source); });
  }

  /// Element `i` becomes the one that is at `order[i]`.
  void reorder(std::vector<std::size_t> order) {
    order_ = std::move(order);
    new_index_.assign(order_.size(), order_.size());
    for (std::size_t at = 0; at < order_.size(); ++at) new_index_.at(order_[at]) = at;
    if (std::ranges::count(new_index_, order_.size()) != 0) throw py::value_error("no permutation");
  }

  void splice(std::size_t start, std::size_t count, LiveSequence::Batch batch) {
    splices_.push_back({start, count, batch.count, std::move(batch)});
  }

  /// `count_before` is the size that the indices were meant for.
  void apply(std::size_t count_before) {
    Edit edit(&place_);
    for (const Splice& splice : splices_) {
      if (order_.empty())
        edit.doom(place_.children(), {splice.start}, {splice.start + splice.removed});
      for (std::size_t at = 0; !order_.empty() && at < splice.removed; ++at) {
        const std::size_t index = order_.at(splice.start + at);
        edit.doom(place_.children(), {index}, {index + 1});
      }
    }
    void* container = edit.begin();
    require_indices(type_.count(container), count_before);
    place_.note_edit();
    change(container, edit);
    const std::size_t count = type_.count(container);
    if (!order_.empty()) place_.renumber(0, count, [&](std::size_t at) { return new_index_[at]; });
    for (const Splice& splice : splices_) {
      const std::size_t end = splice.start + splice.removed;
      edit.remove(place_.children(), {splice.start}, {end});
      if (splice.added == splice.removed) continue;
      place_.renumber(end, count,
                      [&](std::size_t at) { return at - splice.removed + splice.added; });
    }
  }

 private:
  struct Splice {
    std::size_t start;
    std::size_t removed;
    std::size_t added;
    LiveSequence::Batch batch;
  };

  void require_indices(std::size_t count, std::size_t count_before) const {
    bool are_valid = count == count_before && (order_.empty() || order_.size() == count);
    for (const Splice& splice : splices_) {
      are_valid = are_valid && splice.start <= count && splice.removed <= count - splice.start;
      count += splice.added - splice.removed;
    }
    if (!are_valid) context_.fail("the list changed while this change to it was being made");
  }

  void change(void* container, const Edit& edit) {
    if (!order_.empty()) type_.permute(container, order_);
    std::size_t done = 0;
    try {
      for (; done < splices_.size(); ++done) {
        Splice& splice = splices_[done];
        type_.splice(context_, container, splice.start, splice.removed, splice.batch);
      }
      edit.validate(context_);
    } catch (...) {
      while (done-- != 0) {
        Splice& splice = splices_[done];
        type_.splice(context_, container, splice.start, splice.added, splice.batch);
      }
      if (!order_.empty()) type_.permute(container, new_index_);
      throw;
    }
  }

  Place& place_;
  const LiveSequence& type_;
  EditContext context_;
  std::vector<std::size_t> order_;
  std::vector<std::size_t> new_index_;
  std::vector<Splice> splices_;
};

inline void set_sequence_item(Place& place, Py_ssize_t index, py::handle value) {
  SequenceEdit edit(place);
  const std::size_t at = index_within(index, edit.count());
  if (is_handle_at(place.children(), {at}, value)) return;
  LiveSequence::Batch batch = edit.read_one(value, at);
  const std::size_t count = edit.count();
  edit.splice(index_within(index, count), 1, std::move(batch));
  edit.apply(count);
}

/// As `list.insert`. With `are_many`, `value` holds the new elements.
inline void insert_in_sequence(Place& place, Py_ssize_t index, py::handle value, bool are_many) {
  SequenceEdit edit(place);
  const auto clamped = [&](std::size_t count) {
    const auto size = static_cast<Py_ssize_t>(count);
    return static_cast<std::size_t>(
        std::clamp<Py_ssize_t>(index < 0 ? index + size : index, 0, size));
  };
  LiveSequence::Batch batch =
      are_many ? edit.read_many(value) : edit.read_one(value, clamped(edit.count()));
  const std::size_t count = edit.count();
  edit.splice(clamped(count), 0, std::move(batch));
  edit.apply(count);
}

/// Gives the element, as reading it would have.
inline py::object remove_from_sequence(Place& place, Py_ssize_t index) {
  SequenceEdit edit(place);
  const std::size_t count = edit.count();
  py::object element = sequence_item(place, index);
  edit.splice(index_within(index, count), 1, place.sequence().empty_batch());
  edit.apply(count);
  return element;
}

/// Each of `splices` is `(start, count, new elements)`. An empty `order` leaves the order.
inline void rearrange_sequence(Place& place, std::size_t count, const py::list& order,
                               const py::list& splices) {
  SequenceEdit edit(place);
  std::vector<std::size_t> indices;
  for (const py::handle index : order) indices.push_back(index.cast<std::size_t>());
  edit.reorder(std::move(indices));
  for (const py::handle each : splices) {
    const auto splice = each.cast<py::tuple>();
    edit.splice(splice[0].cast<std::size_t>(), splice[1].cast<std::size_t>(),
                edit.read_many(splice[2]));
  }
  edit.apply(count);
}

}  // namespace statekit::python::detail
