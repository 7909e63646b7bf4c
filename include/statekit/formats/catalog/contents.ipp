// contents.ipp: the compiled part of contents.hpp.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/catalog/catalog.ipp"
#include "statekit/formats/catalog/contents.hpp"
#include "statekit/formats/common/on_demand.hpp"
#include "statekit/value/tree/named_parts.hpp"
#include "statekit/value/tree/pending_tensors.hpp"
#include "statekit/value/tree/selection.hpp"
#if STATEKIT_HAS_JSON
#include "statekit/formats/sharded/shard_set.hpp"
#endif

namespace statekit::formats::detail {

inline Value leaves_of(const Value& tree, const Limits& limits) {
  if (tree.kind() == Kind::Dict && !has_children(tree)) return Value::dict();
  Listing listing(tree, limits);
  return NamedParts(listing, "").leaves;
}

inline void append_names(std::vector<std::string>& names, const Value& leaves) {
  for (const auto& [name, leaf] : leaves.items()) names.emplace_back(ValueAccess::text(name));
}

inline std::optional<Value> leaf_in(const Value& leaves, std::string_view name) {
  const Value* found = leaves.find(Value(name));
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

/// All that one reader gives at once.
class ParsedContents final : public Contents {
 public:
  explicit ParsedContents(Document document) : document_(std::move(document)) {}

  [[nodiscard]] const std::vector<std::string>& names() const override {
    return names_.get([&] {
      std::vector<std::string> all;
      append_names(all, leaves());
      return all;
    });
  }
  [[nodiscard]] const Value& metadata() const override { return document_.metadata; }
  [[nodiscard]] std::optional<Value> find(std::string_view name) const override {
    return leaf_in(leaves(), name);
  }
  [[nodiscard]] Value tree_for(std::string_view /*name*/) const override {
    return document_.content;
  }

 private:
  [[nodiscard]] const Value& leaves() const {
    return leaves_.get([&] {
      return naming_file(file, [&] { return leaves_of(document_.content, options.limits); });
    });
  }

  Document document_;
  OnDemand<Value> leaves_;
  OnDemand<std::vector<std::string>> names_;
};

#if STATEKIT_HAS_JSON
class ShardedContents final : public Contents {
 public:
  ShardedContents(const OpenedFile& index, const LoadOptions& given)
      : shards_(index.path, index.index, index.file, given, &read_any_shard<Reading::Later>),
        beside_(folder_metadata(index.folder, given)) {}

  [[nodiscard]] const std::vector<std::string>& names() const override {
    return names_.get([&] {
      std::vector<std::string> all;
      append_names(all, outline());
      return all;
    });
  }
  [[nodiscard]] const Value& metadata() const override {
    return metadata_.get([&] { return merged(shards_.metadata(), beside_); });
  }
  [[nodiscard]] bool contains(std::string_view name) const override {
    return outline().contains(Value(name));
  }
  [[nodiscard]] std::optional<Value> find(std::string_view name) const override {
    const std::optional<Value> listed =
        leaf_in(leaves_of(shards_.entries_above(name), options.limits), name);
    return listed ? listed : leaf_in(leaves_of(shards_.unlisted(), options.limits), name);
  }
  [[nodiscard]] Value tree_for(std::string_view name) const override {
    if (name.empty()) return shards_.whole().content;
    const Value tree = merged(merged(shards_.entries_above(name), shards_.entries_below(name)),
                              shards_.unlisted());
    try {
      select_part(tree, name);
    } catch (const NotFoundError&) {
      select_part(shards_.outline(), name);  // It knows all the names to suggest.
    }
    return tree;
  }

 private:
  [[nodiscard]] const Value& outline() const {
    return outline_.get([&] { return leaves_of(shards_.outline(), options.limits); });
  }

  ShardSet shards_;
  Value beside_;
  OnDemand<Value> outline_;
  OnDemand<Value> metadata_;
  OnDemand<std::vector<std::string>> names_;
};
#endif

STATEKIT_FUNC std::shared_ptr<const Contents> contents_of(const OpenedFile& opened,
                                                          std::string file,
                                                          const LoadOptions& options) {
  LoadOptions later = options;
  later.progress = {};
  if (options.dtype) static_cast<void>(options.dtype.make_caster());  // It refuses all but floats.
  std::shared_ptr<Contents> contents;
#if STATEKIT_HAS_JSON
  if (is_index(*opened.format)) contents = std::make_shared<ShardedContents>(opened, later);
#endif
  if (!contents) contents = std::make_shared<ParsedContents>(read_checkpoint(opened, later));
  contents->format = opened.format;
  contents->file = std::move(file);
  contents->size = opened.file.bytes.size();
  contents->options = later;
  return contents;
}

STATEKIT_FUNC Value pending_leaf(const Contents& contents, std::string_view name) {
  return naming_file(contents.file, [&] {
    if (std::optional<Value> leaf = contents.find(name)) return std::move(*leaf);
    Value named = Value::dict();
    const std::string start = concat(name, ".");
    for (const std::string& other : contents.names()) {
      if (other.starts_with(start)) {
        throw NotFoundError(
            ErrorDetails{.reason = concat("no leaf is named ", quote(name)),
                         .hint = concat("it is a part that holds leaves, such as ", quote(other))});
      }
      named.set(ValueAccess::text(Kind::Str, other), {});
    }
    refuse_name(name, named);
  });
}

STATEKIT_FUNC Value read_leaf(const Contents& contents, std::string_view name) {
  ProgressTracker unwatched;
  return read_tensors(pending_leaf(contents, name), unwatched);
}

STATEKIT_FUNC Value read_part(const Contents& contents, std::string_view name,
                              ProgressTracker& tracker) {
  const Value tree = contents.tree_for(name);
  return read_tensors(name.empty() ? tree : select_part(tree, name), tracker);
}

STATEKIT_FUNC TensorProperties properties_of(const Contents& contents, std::string_view name) {
  const Value leaf = pending_leaf(contents, name);
  if (leaf.kind() == Kind::Tensor) return leaf.as<Tensor>().properties();
  if (is_packed_tensor(leaf)) return {.shape = leaf.at("shape").as<Shape>()};
  throw ConversionError(
      ErrorDetails{.reason = concat("expected a tensor, found ", kind_name(leaf.kind())),
                   .path = printable(name),
                   .file = contents.file});
}

}  // namespace statekit::formats::detail
