// storages.hpp: the storages that torch's pickles refer to, and how its legacy layout holds them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "statekit/formats/pickle/parser.hpp"

namespace statekit::formats::detail::torch {

using namespace pickle;  // NOLINT(*-using-namespace)

/// `("storage", class, key, location, count[, view])`.
struct StorageId {
  const StorageClass* type = nullptr;
  std::string_view key{};
  std::uint64_t size = 0;  ///< In bytes.
  /// The part that is meant, in bytes. Only the oldest files mean less than all.
  std::uint64_t view_start = 0;
  std::uint64_t view_size = 0;

  /// Empty if `external` stands for something else.
  static std::optional<StorageId> of(const Graph& graph, Slot external, Budget& budget) {
    const std::optional<Slots> found = graph.sequence(graph.id(external));
    if (!found || found->size() < 5 || found->size() > 6 ||
        !graph.is_text((*found)[0], "storage")) {
      return std::nullopt;
    }
    const Slots parts = *found;
    StorageId id;
    if (parts[1].type == Type::Global)
      id.type = find_storage_class(graph.text(parts[1]), "Storage");
    if (id.type == nullptr) graph.refuse_slot("one of torch's classes of storage", parts[1]);
    id.key = graph.require_text(parts[2], "the key of a storage");
    budget.charge(id.key.size() + sizeof(Storage));
    const auto bytes = [&](Slot count) {
      return saturating_multiply(
          static_cast<std::uint64_t>(graph.require_count(count, "a number of elements")),
          item_size(id.type->dtype));
    };
    id.size = id.view_size = bytes(parts[4]);
    if (parts.size() == 6 && parts[5].type != Type::None) {
      const Slots view = graph.require_sequence(parts[5], "a view of a storage", 3, 3);
      id.view_start = bytes(view[1]);
      id.view_size = bytes(view[2]);
      if (saturating_add(id.view_start, id.view_size) > id.size) {
        refuse(concat("expected a view within a storage of ", id.size, " bytes, found one of ",
                      id.view_size, " at ", id.view_start));
      }
    }
    return id;
  }

  void require_size(std::uint64_t found) const {
    if (found == size) return;
    refuse(concat("storage ", quote(key), " should have ", size, " bytes, but has ", found));
  }
};

/// Where the bytes of a pickle's storages are.
class StorageSource {
 public:
  StorageSource() = default;
  StorageSource(const StorageSource&) = delete;
  StorageSource& operator=(const StorageSource&) = delete;
  virtual ~StorageSource() = default;

  /// It is asked for each key once.
  virtual FileContent content(const StorageId& id) = 0;
  [[nodiscard]] virtual bool big_endian() const { return false; }
};

/// Whether the first pickle is torch's magic number, in any protocol.
inline bool has_legacy_magic(std::span<const std::byte> bytes) {
  std::string_view head = chars_of(bytes);
  if (head.size() > 2 && head[0] == '\x80') head.remove_prefix(2);
  if (head.size() > 9 && head[0] == '\x95') head.remove_prefix(9);
  return head.starts_with("\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19.") ||
         head.starts_with("L119547037146038801333356");
}

/// Five pickles: the magic number, a version, facts about the machine, the object, and the keys of
/// the storages. Those follow, each after its number of elements, and always little-endian.
class LegacyFile final : public StorageSource {
 public:
  [[gnu::noinline]] LegacyFile(const FileContent& file, Budget& budget) {
    constexpr std::uint64_t version = 1001;
    if (!has_legacy_magic(file.bytes)) refuse("expected torch's magic number, found other bytes");
    const auto next = [&] {
      Graph graph = Parser(file, end_, budget).parse();
      end_ = graph.end();
      return graph;
    };
    next();
    if (const Graph found = next();
        found.root().type != Type::Int || found.root().payload != version) {
      found.refuse_slot("version 1001 of torch's legacy layout", found.root());
    }
    next();
    object_ = next();
    const Graph keys = next();

    for (const Slot external : object_.externals()) {
      if (const auto id = StorageId::of(object_, external, budget))
        stored_.insert({id->key, {*id}});
    }
    for (const Slot key : keys.require_sequence(keys.root(), "a list of keys", 0, stored_.size())) {
      const auto found = stored_.find(keys.require_text(key, "the key of a storage"));
      if (found == stored_.end() || found->second.content) {
        keys.refuse_slot("the key of a storage that is still to come", key);
      }
      found->second.content = take_storage(file, found->second.id);
    }
  }

  [[nodiscard]] const Graph& object() const { return object_; }
  [[nodiscard]] std::size_t end() const { return end_; }

  FileContent content(const StorageId& id) override {
    const std::optional<FileContent>& found = stored_.at(id.key).content;
    if (!found) refuse(concat("the file lacks storage ", quote(id.key)));
    return *found;
  }

 private:
  struct Stored {
    StorageId id;
    std::optional<FileContent> content{};
  };

  FileContent take_storage(const FileContent& file, const StorageId& id) {
    const std::size_t left = file.bytes.size() - end_;
    const std::uint64_t needed = saturating_add(id.size, sizeof(std::uint64_t));
    const auto fail = [&](std::string_view reason, std::string_view hint) {
      throw DecodeError(ErrorDetails{.reason = concat("storage ", quote(id.key), reason),
                                     .offset = end_,
                                     .hint = std::string(hint)});
    };
    if (needed > left) fail(concat(" needs ", needed, " bytes, ", left, " remain"), cut_short_hint);
    const auto count = load_raw<std::uint64_t>(&file.bytes[end_]);
    if (const std::uint64_t wanted = id.size / item_size(id.type->dtype); count != wanted) {
      fail(concat(" should have ", wanted, " elements, but has ", count), damaged_hint);
    }
    end_ += needed;
    return {file.bytes.subspan(end_ - id.size, id.size), file.owner};
  }

  Graph object_;
  std::map<std::string_view, Stored> stored_;
  std::size_t end_ = 0;
};

}  // namespace statekit::formats::detail::torch
