// own_index.hpp: the index of a folder that statekit's plug-ins for torch wrote, and the names of
// that folder's files. docs/reference/format-rules.md specifies them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/distributed/items.hpp"

namespace statekit::formats::detail::distributed {

inline constexpr std::string_view own_index_name = "distributed.index.sk";

inline bool is_save_id(std::string_view text) {
  constexpr std::size_t digits = 16;
  return text.size() == digits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

inline std::string rank_file_name(std::size_t rank, std::string_view save) {
  return concat("rank-", rank, "-", save, ".sk");
}

inline bool is_rank_file_name(std::string_view name) {
  constexpr std::string_view start = "rank-";
  constexpr std::string_view end = ".sk";
  if (!name.starts_with(start) || !name.ends_with(end)) return false;
  name = name.substr(start.size(), name.size() - start.size() - end.size());
  const std::size_t dash = name.find_first_not_of("0123456789");
  return dash != 0 && dash != std::string_view::npos && name[dash] == '-' &&
         is_save_id(name.substr(dash + 1));
}

/// What a rank's file keeps the box under, such as "fc.weight@4,0".
inline std::string box_key(const Item& item, const Box& box) {
  std::string key = concat(text_of(item.name), "@");
  for (std::size_t axis = 0; axis < box.offsets.rank(); ++axis) {
    key += concat(axis == 0 ? "" : ",", box.offsets[axis]);
  }
  return key;
}

struct OwnIndex {
  std::string save;
  std::vector<std::uint64_t> sizes;  ///< Of the ranks' files.
  std::vector<Item> items;           ///< Their boxes make them up.
};

class OwnIndexParser {
 public:
  explicit OwnIndexParser(Budget& budget) : budget_(budget) {}

  [[gnu::noinline]] OwnIndex parse(const Value& stored) && {
    if (const std::int64_t version = count(field(stored, "version", Kind::Int), "a version");
        version != 1) {
      refuse(concat("expected an index of version 1, found version ", version),
             "was it saved by a newer statekit?");
    }
    index_.save = text_of(field(stored, "save", Kind::Str));
    if (!is_save_id(index_.save)) {
      refuse(concat("expected 16 hexadecimal digits as 'save', found ", quote(index_.save, 40)));
    }
    for (const Value& size : field(stored, "sizes", Kind::List).elements()) {
      index_.sizes.push_back(static_cast<std::uint64_t>(count(size, "a file's size")));
    }
    for (const auto& [name, description] : field(stored, "items", Kind::Dict).items()) {
      if (name.kind() != Kind::Str) refuse_part("the name of an item", name);
      Item& item = index_.items.emplace_back(Item{name, {}});
      about(item, [&, &description = description] { describe(item, description); });
    }
    return std::move(index_);
  }

 private:
  [[noreturn]] static void refuse_part(std::string_view what, const Value& found) {
    refuse(concat("expected ", what, " in the index, found ", printable(found.type_name())));
  }

  static const Value& field(const Value& stored, std::string_view name, Kind kind) {
    const Value* found = stored.kind() == Kind::Dict ? stored.find(name) : nullptr;
    if (found != nullptr && found->kind() == kind) return *found;
    refuse(concat("expected the index of a distributed checkpoint, found a ",
                  printable(stored.type_name()), " with no ", kind_name(kind), " ", quote(name)));
  }

  static std::int64_t count(const Value& number, std::string_view what) {
    const std::optional<std::int64_t> found = int_within(number, 0, INT64_MAX);
    if (!found) refuse_part(concat("a count as ", what), number);
    return *found;
  }

  static std::span<const Value> parts(const Value& tuple, std::size_t size, std::string_view what) {
    if (!is_sequence(tuple) || tuple.size() != size) refuse_part(what, tuple);
    return tuple.elements();
  }

  Shape counts(const Value& tuple, std::string_view what) {
    const std::optional<Shape> found = is_sequence(tuple) ? counts_of(tuple) : std::nullopt;
    if (!found) refuse_part(concat("counts as ", what), tuple);
    budget_.charge(found->rank(), 4 * sizeof(std::int64_t));
    return *found;
  }

  void describe(Item& item, const Value& description) {
    budget_.charge(2 * sizeof(Item) + item.name.size());
    const auto facts = parts(description, 4, "a path, a dtype, a shape and boxes");
    item.path = facts[0];
    if (!is_sequence(item.path) || item.path.size() == 0) refuse_part("a path", item.path);
    item.dtype = dtype_of_member(facts[1]);
    if (!item.dtype && facts[1].kind() != Kind::None) refuse_part("a dtype or None", facts[1]);
    item.shape = counts(facts[2], "a shape");
    if (!item.dtype && !item.shape.empty()) refuse("expected no shape for what is no tensor");
    checked_nbytes(item.shape, item.dtype ? item_size(*item.dtype) : 1);
    if (!is_sequence(facts[3])) refuse_part("a list of boxes", facts[3]);
    for (const Value& box : facts[3].elements()) item.boxes.push_back(box_of(box, item));
    require_tiling(item.boxes, item.shape, budget_);
  }

  Box box_of(const Value& description, const Item& item) {
    budget_.charge(2 * sizeof(Box) + item.name.size());
    const auto facts = parts(description, 3, "the rank, the offsets and the sizes of a box");
    Box box{.offsets = counts(facts[1], "offsets"),
            .sizes = counts(facts[2], "sizes"),
            .rank = static_cast<std::size_t>(count(facts[0], "a rank"))};
    if (box.rank >= index_.sizes.size()) {
      refuse(concat("expected a box of one of ", index_.sizes.size(), " ranks, found one of rank ",
                    box.rank));
    }
    require_within(box, item.shape);
    if (element_count(box.sizes) == 0) {
      refuse(concat("expected boxes with elements, found one ", box.describe()));
    }
    return box;
  }

  Budget& budget_;
  OwnIndex index_;
};

}  // namespace statekit::formats::detail::distributed
