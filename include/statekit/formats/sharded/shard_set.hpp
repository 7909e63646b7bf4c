// shard_set.hpp: an index, and its shards, each of which is opened when it is needed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "statekit/formats/common/on_demand.hpp"
#include "statekit/formats/common/siblings.hpp"
#include "statekit/formats/sharded.hpp"
#include "statekit/formats/sharded/index.hpp"

namespace statekit::formats::detail {

/// Any threads may use it at once. Entries are given as dicts by their keys.
class ShardSet {
 public:
  ShardSet(const std::filesystem::path& path, std::shared_ptr<const InputFile> opened,
           const FileContent& file, const LoadOptions& options, ReadShard read_shard)
      : path_(path),
        opened_(std::move(opened)),
        index_(parse_index_file(file.bytes, options.limits)),
        index_size_(file.bytes.size()),
        options_(options),
        read_shard_(read_shard) {
    std::error_code ignored;  // The working folder may change before a shard is wanted.
    if (is_pending(file)) path_ = std::filesystem::absolute(path, ignored);
    std::map<std::string_view, const std::string*> spellings;
    for (const auto& [key, name] : weight_map().items()) {
      const std::string*& shard =
          spellings[name.kind() == Kind::Str ? name.as<std::string_view>() : ""];
      if (shard == nullptr) shard = &*names_.insert(checked_shard_name(key, name)).first;
      places_.emplace(key.as<std::string_view>(), Place{places_.size(), shard});
    }
  }

  /// All the shards as one. What they hold beyond the index's list comes last, so that nothing is
  /// left out. Progress counts them as one file that follows the index.
  [[nodiscard]] Document whole(ProgressTracker& tracker) const {
    const auto size_of = [&](const std::string& name) {
      std::error_code error;
      const std::uint64_t size = std::filesystem::file_size(path_.parent_path() / name, error);
      return error ? 0 : size;
    };
    std::uint64_t done = index_size_;
    std::uint64_t total = done;
    for (const std::string& name : names_) total += size_of(name);
    tracker.expect(total);
    std::map<std::string_view, Document> shards;
    for (const std::string& name : names_) {
      shards.emplace(name, read(name, tracker.part(done)));
      tracker.reach(done += size_of(name));
    }
    Document all{Value::dict()};
    for (const auto& [key, name] : weight_map().items()) {
      const auto place = places_.find(key.as<std::string_view>());
      all.content.set(key, entry_in(shards.at(*place->second.shard), *place));
    }
    for (const auto& [name, shard] : shards) add_unlisted(all, shard, name);
    all.metadata = with_own_metadata(all.metadata);
    return all;
  }

  [[nodiscard]] Document whole() const {
    ProgressTracker unwatched;
    return whole(unwatched);
  }

  /// The entries whose keys are `name`, or what it goes on from with a dot.
  [[nodiscard]] Value entries_above(std::string_view name) const {
    Value found = Value::dict();
    for (std::size_t end = 0; end <= name.size(); ++end) {
      if (end != name.size() && name[end] != '.') continue;
      const auto place = places_.find(name.substr(0, end));
      if (place != places_.end()) add_entry(found, *place);
    }
    return found;
  }

  /// The entries whose keys go on from `name` with a dot.
  [[nodiscard]] Value entries_below(std::string_view name) const {
    const std::string start = concat(name, ".");
    std::map<std::size_t, const Listed*> in_order;
    for (auto at = places_.lower_bound(start); at != places_.end() && at->first.starts_with(start);
         ++at) {
      in_order.emplace(at->second.position, &*at);
    }
    Value found = Value::dict();
    for (const auto& [position, listed] : in_order) add_entry(found, *listed);
    return found;
  }

  /// The values that are no tensors, which a save keeps in its first shard and does not list.
  [[nodiscard]] const Value& unlisted() const { return first_shard().content; }

  [[nodiscard]] Value metadata() const { return with_own_metadata(first_shard().metadata); }

  /// The content, for its names alone. Only a shard that may nest is opened for them, and None
  /// stands for the entries of the others.
  [[nodiscard]] Value outline() const {
    std::map<std::string_view, Value> nested;
    for (const std::string& name : names_) {
      if (!name.ends_with(".safetensors")) nested.emplace(name, peek(name).content);
    }
    Value all = Value::dict();
    for (const auto& [key, name] : weight_map().items()) {
      const auto shard = nested.find(*places_.at(key.as<std::string_view>()).shard);
      const Value* entry = shard != nested.end() ? shard->second.find(key) : nullptr;
      all.set(key, entry != nullptr && has_children(*entry) ? *entry : Value());
    }
    return merged(all, unlisted());
  }

 private:
  struct Place {
    std::size_t position;
    const std::string* shard;
  };
  using Listed = std::pair<const std::string_view, Place>;

  [[nodiscard]] const Value& weight_map() const { return index_.at("weight_map"); }

  /// A save gives new shards the old names, but only after it has replaced the index.
  void refuse_if_replaced() const {
    if (!opened_->is_replaced(path_)) return;
    throw IoError({.reason = "the checkpoint was replaced while its shards were read",
                   .hint = "load it again"},
                  std::make_error_code(std::errc::resource_unavailable_try_again));
  }

  [[nodiscard]] Document read(const std::string& name, const Progress& progress = {}) const {
    const std::filesystem::path path = path_.parent_path() / name;
    LoadOptions options = options_;
    options.progress = progress;
    Document shard;
    try {
      naming_file(path.string(), [&] {
        require_regular_file(path, "a shard", "the index lists this shard");
        shard = read_shard_(path, options);
        if (shard.content.kind() == Kind::Dict) return;
        throw DecodeError(
            concat("expected a dict in a shard, found ", kind_name(shard.content.kind())));
      });
    } catch (const IoError&) {
      refuse_if_replaced();
      throw;
    }
    refuse_if_replaced();
    return shard;
  }

  /// A shard that is missing or damaged counts as empty, and is reported by the tensors in it.
  [[nodiscard]] Document peek(const std::string& name) const {
    try {
      return read(name);
    } catch (const Error&) {
      refuse_if_replaced();
      return {Value::dict()};
    }
  }

  /// Its metadata, and what the index does not list of it.
  [[nodiscard]] const Document& first_shard() const {
    return first_shard_.get([&] {
      Document rest{Value::dict()};
      if (!names_.empty()) add_unlisted(rest, peek(*names_.begin()), *names_.begin());
      return rest;
    });
  }

  void add_entry(Value& entries, const Listed& listed) const {
    constexpr std::size_t most_open = 256;  // Each holds a descriptor.
    const std::string* name = listed.second.shard;
    std::shared_ptr<OnDemand<Document>> shard;
    {
      const std::lock_guard lock(mutex_);
      if (open_.size() == most_open && !open_.contains(name)) open_.clear();
      if (!open_[name]) open_[name] = std::make_shared<OnDemand<Document>>();
      shard = open_[name];
    }
    entries.set(ValueAccess::text(Kind::Str, listed.first),
                entry_in(shard->get([&] { return read(*name); }), listed));
  }

  static Value entry_in(const Document& shard, const Listed& listed) {
    if (const Value* entry = shard.content.find(listed.first)) return *entry;
    throw DecodeError(ErrorDetails{
        .reason = concat("the shard ", quote(*listed.second.shard), " lacks this tensor"),
        .path = printable(listed.first),
        .hint = "are the index and the shard from different saves?"});
  }

  void add_unlisted(Document& all, const Document& shard, std::string_view name) const {
    for (const auto& [key, value] : shard.content.items()) {
      if (weight_map().contains(key)) continue;
      const Value* known = all.content.find(key);
      if (known == nullptr) {
        all.content.set(key, value);
      } else if (*known != value) {
        throw DecodeError(concat("expected one value for ", repr(key),
                                 ", which the index does not list, found another in ",
                                 quote(name)));
      }
    }
    all.metadata = merged(std::move(all.metadata), shard.metadata);
  }

  [[nodiscard]] Value with_own_metadata(const Value& of_shards) const {
    const Value* own = index_.find("metadata");
    return own != nullptr && own->kind() == Kind::Dict ? merged(of_shards, *own) : of_shards;
  }

  std::filesystem::path path_;
  std::shared_ptr<const InputFile> opened_;
  Value index_;
  std::uint64_t index_size_;
  LoadOptions options_;
  ReadShard read_shard_;
  std::set<std::string> names_;
  std::map<std::string_view, Place> places_;  ///< By the keys in `index_`.
  OnDemand<Document> first_shard_;
  mutable std::mutex mutex_;
  mutable std::map<const std::string*, std::shared_ptr<OnDemand<Document>>> open_;
};

}  // namespace statekit::formats::detail
