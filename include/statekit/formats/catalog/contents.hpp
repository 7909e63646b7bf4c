// contents.hpp: what an open checkpoint holds, with its tensors still pending.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "statekit/formats/catalog/catalog.hpp"
#include "statekit/value/inspect.hpp"

namespace statekit::formats::detail {

/// Any threads may use it at once.
class Contents {
 public:
  Contents() = default;
  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;
  virtual ~Contents() = default;

  [[nodiscard]] virtual const std::vector<std::string>& names() const = 0;
  [[nodiscard]] virtual const Value& metadata() const = 0;
  /// The leaf of this name, if there is one.
  [[nodiscard]] virtual std::optional<Value> find(std::string_view name) const = 0;
  /// Whether `names` has it, for which its shard need not be there.
  [[nodiscard]] virtual bool contains(std::string_view name) const {
    return find(name).has_value();
  }
  /// The content, or enough of it to select `name` from. With an empty name, it is all.
  [[nodiscard]] virtual Value tree_for(std::string_view name) const = 0;

  // NOLINTBEGIN(*-non-private-member-variables-in-classes)
  const Format* format = nullptr;
  std::string file;  ///< As errors name it.
  std::uint64_t size = 0;
  LoadOptions options;
  // NOLINTEND(*-non-private-member-variables-in-classes)
};

/// `opened` is for `Reading::Later`.
std::shared_ptr<const Contents> contents_of(const OpenedFile& opened, std::string file,
                                            const LoadOptions& options);

/// The leaf of this name, unread. Throws a `NotFoundError` that suggests a name.
Value pending_leaf(const Contents& contents, std::string_view name);

Value read_leaf(const Contents& contents, std::string_view name);

/// What `select` gives for `name`, or with an empty name the whole, with its tensors read.
Value read_part(const Contents& contents, std::string_view name, ProgressTracker& tracker);

/// A record of packed elements has its shape, and the dtype `Float32`.
TensorProperties properties_of(const Contents& contents, std::string_view name);

}  // namespace statekit::formats::detail

#ifndef STATEKIT_COMPILED
#include "statekit/formats/catalog/contents.ipp"
#endif
