// reader.hpp: a folder of torch.distributed.checkpoint, as the nested state that was saved.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "statekit/formats/common/siblings.hpp"
#include "statekit/formats/distributed/metadata.hpp"
#include "statekit/formats/pt/archive.hpp"

namespace statekit::formats::detail::distributed {

/// Reads the archives in the `.distcp` files. Those are pending even for a load, so that no more
/// than one box is in memory beside the tensors.
class Archives {
 public:
  Archives(const FileContent& metadata, const std::filesystem::path& path,
           const LoadOptions& options)
      : siblings_(as_pending(metadata), path, options, false),
        max_depth_(options.limits.max_depth),
        verify_tensors_(options.verify_tensors) {}

  [[nodiscard]] const Siblings& siblings() const { return siblings_; }

  [[nodiscard]] Tensor tensor(const Item& item) const {
    // The files are found to be large enough before the whole is given memory.
    for (const Box& box : item.boxes) {
      inside(box.copies[0], [&] { return content_at(box.copies[0]); });
    }
    return joined_boxes(item, [&](const Box& box) { return elements(box, item); });
  }

  /// An item that is no tensor.
  [[nodiscard]] Value object(const Item& item, ParseContext& context, bool earns_budget) const {
    std::optional<Value> first;
    for (const Extent& extent : item.boxes[0].copies) {
      const Value value = inside(extent, [&] {
        const FileContent archive = content_at(extent);
        if (earns_budget) context.budget.extend(Budget::default_factor * extent.length);
        context.budget.charge(extent.length);
        return pt::read_inner_archive(context, read_now(archive), verify_tensors_).content;
      });
      if (first && *first != value) refuse_disagreement();
      if (!first) first = value;
    }
    return *first;
  }

 private:
  /// Runs `action`, and has its errors say which archive they are about.
  template <class Action>
  static auto inside(const Extent& extent, const Action& action) -> decltype(action()) {
    try {
      return action();
    } catch (DecodeError& error) {
      ErrorDetails details = error.details();
      details.reason =
          concat("in ", quote(extent.file), " at offset ", extent.offset, ": ", details.reason);
      details.offset.reset();
      error.amend(std::move(details));
      throw;
    }
  }

  [[noreturn]] static void refuse_disagreement() {
    refuse("expected the ranks to have saved the same value, found that they differ");
  }

  [[nodiscard]] FileContent content_at(const Extent& extent) const {
    const FileContent file = siblings_.open(extent.file);
    if (extent.offset + extent.length > file.bytes.size()) {
      refuse(concat("expected an archive of ", extent.length, " bytes, found that the file has ",
                    file.bytes.size(), " in all"),
             cut_short_hint);
    }
    expect_scattered_use(file);
    return {file.bytes.subspan(extent.offset, extent.length), file.owner};
  }

  [[nodiscard]] Tensor box_at(const Extent& extent, const Box& box, const Item& item) const {
    const FileContent archive = content_at(extent);
    // The pickle of one tensor needs little, and a folder can have very many of them.
    ParseContext context(
        {.max_depth = max_depth_, .max_bytes = Budget::default_factor * extent.length},
        extent.length);
    const Value value = pt::read_inner_archive(context, archive, verify_tensors_).content;
    const Value* bits = torch::part_of(value, "bits", Kind::Tensor);
    const Value& found = bits != nullptr && !item.raw_dtype.empty() ? *bits : value;
    return read_now(require_box(found, box, item));
  }

  [[nodiscard]] Tensor elements(const Box& box, const Item& item) const {
    Tensor first;
    for (const Extent& extent : box.copies) {
      Tensor copy = inside(extent, [&] { return box_at(extent, box, item); });
      if (first.defined() && copy != first) refuse_disagreement();
      first = std::move(copy);
    }
    return first;
  }

  Siblings siblings_;
  std::size_t max_depth_;
  bool verify_tensors_;
};

/// Those for which the folder has `__RANK.metadata` or `__RANK_N.distcp`.
inline std::set<std::size_t> ranks_in(const std::filesystem::path& folder) {
  std::set<std::size_t> ranks;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (!name.starts_with("__") || !(name.ends_with(".metadata") || name.ends_with(".distcp"))) {
      continue;
    }
    const std::string digits = name.substr(2, name.find_first_of("_.", 2) - 2);
    if (const std::optional<std::size_t> rank = parse_index(digits)) ranks.insert(*rank);
  }
  if (error) throw_io_error(folder.string(), "list", error.value(), {});
  return ranks;
}

inline Value unpickled(const FileContent& file, ParseContext& context) {
  if (!chars_of(file.bytes).starts_with('\x80')) {
    refuse_foreign_file("the metadata of torch.distributed.checkpoint", file.bytes);
  }
  return dialects::read_graph(Parser(file, 0, context.budget).parse(), context).content;
}

/// `file` is `.metadata`; or `__0.metadata`, if each rank wrote its own.
inline Document read(const FileContent& file, const std::filesystem::path& path,
                     const LoadOptions& options) {
  ParseContext context(options.limits, file.bytes.size());
  const bool earns_budget = !options.limits.max_bytes;  // The default goes by all that is read.
  const Archives archives(file, path, options);
  Metadata metadata(context);
  const Value record = unpickled(file, context);
  metadata.add(record);
  if (path.filename() == "__0.metadata") {
    for (const std::size_t rank : ranks_in(path.parent_path())) {
      if (rank == 0) continue;
      const FileContent more = archives.siblings().open(concat("__", rank, ".metadata"));
      if (earns_budget) context.budget.extend(Budget::default_factor * more.bytes.size());
      metadata.add(unpickled(more, context));
    }
  }

  Document document{state_of(std::move(metadata).take_items(), context, [&](const Item& item) {
    if (!item.dtype) return archives.object(item, context, earns_budget);
    if (earns_budget) context.budget.extend(checked_nbytes(item.shape, item_size(*item.dtype)));
    return tensor_value(item, archives, file, context, options);
  })};
  if (const Value* version = torch::part_of(record, "version", Kind::Str)) {
    document.metadata.set("version", *version);
  }
  return document;
}

}  // namespace statekit::formats::detail::distributed
