// metadata.hpp: what the pickle `.metadata` says of each item: its type, its path and its boxes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "statekit/formats/common/siblings.hpp"
#include "statekit/formats/distributed/items.hpp"
#include "statekit/formats/torch/modules.hpp"
#include "statekit/formats/torch/tensors.hpp"

namespace statekit::formats::detail::distributed {

/// The items of one `.metadata`, or of one from each rank. It goes by the records' fields, as their
/// classes have moved between torch's versions.
class Metadata {
 public:
  explicit Metadata(ParseContext& context) : context_(context) {}

  [[gnu::noinline]] void add(const Value& record) {
    const Value& described = field(record, "state_dict_metadata", Kind::Dict);
    const Value* paths = torch::part_of(record, "planner_data", Kind::Dict);
    Extents extents = extents_in(field(record, "storage_data", Kind::Dict));
    for (const auto& [name, description] : described.items()) {
      if (name.kind() != Kind::Str) refuse_part("the name of an item", name);
      const Value* path = paths != nullptr ? paths->find(name) : nullptr;
      Item item{name, path != nullptr ? *path : Value::tuple({name})};
      about(item, [&, &description = description] {
        if (!is_sequence(item.path) || item.path.size() == 0) refuse_part("a path", item.path);
        describe(item, description);
        for (Box& box : item.boxes) box.copies = {take_extent(extents, item, box)};
        merge(item);
      });
    }
  }

  /// Once their boxes are known to make them up, each from bytes of its own.
  [[gnu::noinline]] std::vector<Item> take_items() && {
    std::vector<const Extent*> extents;
    for (Item& item : items_) {
      about(item, [&] {
        join_copies(item.boxes);
        require_tiling(item.boxes, item.shape, context_.budget);
      });
      for (const Box& box : item.boxes) {
        for (const Extent& extent : box.copies) extents.push_back(&extent);
      }
    }
    require_separate(extents);
    return std::move(items_);
  }

 private:
  using Counts = std::vector<std::int64_t>;
  using Extents = std::map<std::pair<std::string_view, Counts>, const Value*>;

  [[noreturn]] static void refuse_part(std::string_view what, const Value& found) {
    refuse(concat("expected ", what, " in the metadata, found ", printable(found.type_name())));
  }

  static const Value& field(const Value& record, std::string_view name, Kind kind) {
    const Value* found = torch::part_of(record, name, kind);
    if (found != nullptr) return *found;
    refuse(concat("expected the metadata of torch.distributed.checkpoint, found a ",
                  printable(record.type_name()), " with no ", kind_name(kind), " ", quote(name)));
  }

  Shape counts(const Value& record, std::string_view name) {
    const Value* list = torch::part_of(record, name, Kind::List);
    const Value& tuple = list != nullptr ? *list : field(record, name, Kind::Tuple);
    const std::optional<Shape> found = counts_of(tuple);
    if (!found) refuse_part(concat("counts as ", quote(name)), tuple);
    context_.budget.charge(found->rank(), 2 * sizeof(std::int64_t));
    return *found;
  }

  static std::uint64_t count(const Value& record, std::string_view name) {
    const Value& number = field(record, name, Kind::Int);
    const std::optional<std::int64_t> found = int_within(number, 0, INT64_MAX);
    if (!found) refuse(concat("expected a count as ", quote(name), ", found an int out of range"));
    return static_cast<std::uint64_t>(*found);
  }

  Extents extents_in(const Value& storage_data) {
    Extents extents;
    for (const auto& [index, place] : storage_data.items()) {
      const std::string_view name = text_of(field(index, "fqn", Kind::Str));
      const bool has_offset = torch::part_of(index, "offset", Kind::Tuple) != nullptr;
      const Shape offset = has_offset ? counts(index, "offset") : Shape();
      context_.budget.charge(name.size() + cost::pickled_record);
      extents[{name, {offset.begin(), offset.end()}}] = &place;
    }
    return extents;
  }

  void describe(Item& item, const Value& description) {
    context_.budget.charge(sizeof(Item) + sizeof(Box) + item.name.size());
    if (description.type_name().ends_with(".BytesStorageMetadata")) {
      item.boxes.emplace_back();
      return;
    }
    const Value& properties = field(description, "properties", Kind::Record);
    const Value* dtype = torch::first_in(properties, "__state__");
    if (dtype == nullptr) dtype = properties.find("dtype");
    if (dtype == nullptr) refuse_part("the properties of a tensor", properties);
    item.dtype = dtype_of_member(*dtype);
    if (!item.dtype) {
      item.raw_dtype = printable(dtype->type_name());
      item.dtype = torch::torch_raw_dtype(item.raw_dtype);
    }
    if (!item.dtype) refuse(concat("expected a dtype that statekit has, found ", item.raw_dtype));
    item.shape = counts(description, "size");
    checked_nbytes(item.shape, item_size(*item.dtype));
    for (const Value& chunk : field(description, "chunks", Kind::List).elements()) {
      context_.budget.charge(2 * sizeof(Box) + item.name.size());
      Box box{counts(chunk, "offsets"), counts(chunk, "sizes")};
      if (element_count(box.sizes) == 0) continue;  // A rank that got no rows says so anywhere.
      require_within(box, item.shape);
      item.boxes.push_back(std::move(box));
    }
  }

  Extent take_extent(Extents& extents, const Item& item, const Box& box) {
    const auto found = extents.find({text_of(item.name), {box.offsets.begin(), box.offsets.end()}});
    const auto what = [&] { return item.dtype ? concat("its box ", box.describe()) : "it"; };
    if (found == extents.end()) {
      refuse(concat("the metadata names no file for ", what()), "did every rank save its part?");
    }
    if (found->second == nullptr) {
      refuse(concat("expected boxes that lie apart, found that ", what(), " overlaps another"));
    }
    const Value& place = *std::exchange(found->second, nullptr);
    for (const Kind kind : {Kind::List, Kind::Tuple}) {
      const Value* transforms = torch::part_of(place, "transform_descriptors", kind);
      if (transforms != nullptr && transforms->size() != 0) refuse_transform(transforms->at(0));
    }
    const std::string_view file = text_of(field(place, "relative_path", Kind::Str));
    context_.budget.charge(file.size() + sizeof(Extent));
    if (!is_name_in_folder(file)) {
      refuse(concat("expected a file inside the folder, found ", quote(file)));
    }
    Extent extent{std::filesystem::path(file).lexically_normal().string(), count(place, "offset"),
                  count(place, "length")};
    // This bounds a tensor by its files' sizes, before it is given memory.
    const std::uint64_t size = item.dtype ? element_count(box.sizes) * item_size(*item.dtype) : 0;
    if (size > extent.length) {
      refuse(concat(what(), " needs ", size, " bytes, but its archive has ", extent.length));
    }
    // An archive is larger than its elements. Their size alone is what torch lists for this form.
    if (item.dtype && size == extent.length) {
      refuse("expected a torch.save archive for each box, found torch's safetensors form",
             "save it with the default serialization_format, or with statekit.torch");
    }
    return extent;
  }

  [[noreturn]] static void refuse_transform(const Value& name) {
    if (name.kind() != Kind::Str) refuse_part("the name of an extension", name);
    refuse(concat("expected plain archives, found ",
                  text_of(name).starts_with("stream.zstd") ? "Zstandard data" : "data",
                  " from the extension ", quote(text_of(name), 60)),
           "load the checkpoint with torch, and save it without extensions");
  }

  void merge(const Item& item) {
    const auto [position, is_new] =
        positions_.try_emplace(item.name.as<std::string>(), items_.size());
    if (is_new) return items_.push_back(item);
    Item& known = items_[position->second];
    if (known.dtype != item.dtype || known.raw_dtype != item.raw_dtype ||
        known.shape != item.shape) {
      refuse("expected the ranks to agree on its dtype and shape, found that they differ");
    }
    known.boxes.insert(known.boxes.end(), item.boxes.begin(), item.boxes.end());
  }

  static void join_copies(std::vector<Box>& boxes) {
    if (boxes.size() < 2) return;
    std::map<std::pair<Counts, Counts>, std::size_t> positions;
    std::vector<Box> joined;
    for (Box& box : boxes) {
      const auto [position, is_new] = positions.try_emplace(
          {{box.offsets.begin(), box.offsets.end()}, {box.sizes.begin(), box.sizes.end()}},
          joined.size());
      if (is_new) {
        joined.push_back(std::move(box));
      } else {
        joined[position->second].copies.push_back(box.copies[0]);
      }
    }
    boxes = std::move(joined);
  }

  /// Archives that overlap would let a small folder hold the same bytes any number of times.
  static void require_separate(std::vector<const Extent*>& extents) {
    std::sort(extents.begin(), extents.end(), [](const Extent* left, const Extent* right) {
      return std::tie(left->file, left->offset, left->length) <
             std::tie(right->file, right->offset, right->length);
    });
    for (std::size_t at = 1; at < extents.size(); ++at) {
      const Extent& before = *extents[at - 1];
      if (before.file == extents[at]->file && before.offset + before.length > extents[at]->offset) {
        refuse(concat("expected archives that lie apart in ", quote(before.file),
                      ", found that two overlap at offset ", extents[at]->offset));
      }
    }
  }

  ParseContext& context_;
  std::vector<Item> items_;
  std::map<std::string, std::size_t> positions_;
};

}  // namespace statekit::formats::detail::distributed
