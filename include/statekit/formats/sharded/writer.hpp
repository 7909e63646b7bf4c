// writer.hpp: replaces a checkpoint of several files as one.
#pragma once

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "statekit/core/os/earlier_saves.hpp"
#include "statekit/core/os/folder.hpp"
#include "statekit/formats/sharded/journal.hpp"

namespace statekit::formats::detail {

/// The shards are written under names of their own. The index is renamed into place after them, and
/// no file that the old one lists is touched before that, so it always stands for a whole
/// checkpoint. Each file is in the journal for as long as it may be unlisted.
class ShardedWriter {
 public:
  ShardedWriter(const std::filesystem::path& path, const Value& state, const WriteOptions& options)
      : path_(real_place(path)),
        stem_(shard_stem(path_.filename().string())),
        flat_(flatten_for_safetensors(state, options)),
        options_(options),
        text_(options.metadata, total_size()),
        journal_(path_, options.durable) {
    if (!is_utf8(path_.filename().native())) {
      refuse_to_write("", "an index lists its shards by names in UTF-8", "");
    }
    if (flat_.tensors.empty() && flat_.metadata.contains(std::string(kept_values_key))) {
      refuse_to_write("", "expected at least one tensor for an index to list", any_state_hint);
    }
    split(options.max_shard_size.value_or(5'000'000'000));
  }

  void write() {
    await_earlier_saves(path_, options_.progress);  // The index has no progress to cancel that.
    constexpr std::int64_t ten_digits = 10'000'000'000;
    const auto now = std::chrono::system_clock::now().time_since_epoch().count();
    Names names = shard_names(concat(".", now % ten_digits));
    AtomicFile index(path_);
    // It outlives the cleaning up, or that could remove the next writer's shards.
    std::optional<FolderLock> lock(std::in_place, beside("."));
    journal_.clear_leftovers();  // First, since their room may be needed.
    lock.reset();
    for (const std::string& name : names) journal_.add(name);
    journal_.write();
    try {
      write_shards(names);
      lock.emplace(beside("."));
      journal_.clear_leftovers();
      publish(index, names);
    } catch (...) {
      if (index.is_in_place()) {
        journal_.leave();
      } else {
        remove(names);
      }
      throw;
    }
  }

 private:
  using Names = std::vector<std::string>;

  /// The same whatever the working folder becomes meanwhile, and whichever link names it.
  static std::filesystem::path real_place(const std::filesystem::path& path) {
    check_index_place(path);
    std::error_code error;
    std::filesystem::path place = std::filesystem::is_symlink(path, error)
                                      ? std::filesystem::canonical(path, error)
                                      : std::filesystem::absolute(path, error);
    if (error) throw_io_error(path.string(), "create", error.value());
    return place;
  }

  [[nodiscard]] std::uint64_t total_size() const {
    std::uint64_t size = 0;
    for (const NamedTensor& named : flat_.tensors) size += named.tensor.nbytes();
    return size;
  }

  void write_shards(const Names& names) const {
    ProgressTracker tracker(options_.progress);
    tracker.expect(total_size());
    const Names old_names = listed_shards();
    const std::string forerunner = old_names.empty() ? "" : beside(old_names.front()).string();
    std::uint64_t done = 0;
    for (std::size_t at = 0; at < shards_.size(); ++at) {
      AtomicFile file(beside(names[at]), tracker.part(done), options_.durable, forerunner);
      // Only the first shard holds the values that are kept in the metadata.
      write_safetensors(file, shards_[at], at == 0 ? flat_.metadata : flat_.remarks);
      file.finish(options_.durable);
      file.commit(false);  // The folder is synced once, for all of them.
      if (options_.durable && !file.sync_link()) {
        const int code = errno;
        throw_io_error(beside(names[at]).string(), "sync", code);
      }
      done += file.size();
    }
    tracker.finish(done);
  }

  /// Makes `index` list the shards, and keeps `names` true as it renames them.
  void publish(AtomicFile& index, Names& names) {
    const Names old_names = listed_shards();
    const Names usual = shard_names("");
    enter_in_journal(old_names, names, usual);
    bool taken = false;
    bool foreign = false;  // Then another index may list it, so the marked names stay.
    for (const std::string& name : usual) {
      std::error_code ignored;
      const bool own = std::binary_search(old_names.begin(), old_names.end(), name);
      const bool exists =
          std::filesystem::exists(std::filesystem::symlink_status(beside(name), ignored));
      taken |= own || exists;
      foreign |= exists && !own;
    }
    if (!taken) {
      for (std::size_t at = 0; at < names.size(); ++at) {
        std::error_code error;
        std::filesystem::rename(beside(names[at]), beside(usual[at]), error);
        if (error) throw_io_error(beside(usual[at]).string(), "create", error.value());
        names[at] = usual[at];
      }
    }
    sync_names();
    write_index(index, names);
    remove(old_names);
    if (taken && !foreign) take_usual_names(names, usual);
  }

  /// Other programs use the old names and the usual ones too, so these go with a stamp.
  void enter_in_journal(const Names& old_names, const Names& names, const Names& usual) {
    for (const std::string& name : old_names)
      journal_.add(name, ShardJournal::stamp_of(beside(name)));
    for (std::size_t at = 0; at < names.size(); ++at) {
      if (std::error_code ignored; !std::filesystem::exists(beside(names[at]), ignored)) {
        throw_io_error(beside(names[at]).string(), "list", ENOENT,
                       "was it removed during the save?");
      }
      journal_.add(usual[at], ShardJournal::stamp_of(beside(names[at])));
    }
    journal_.write();
  }

  /// The shards' names must reach the disk before an index that lists them.
  void sync_names() const {
    if (options_.durable && !sync_folder(beside(".").c_str())) {
      const int code = errno;
      throw_io_error(path_.string(), "sync its folder", code);
    }
  }

  void split(std::uint64_t most) {
    const std::span<const NamedTensor> tensors = flat_.tensors;
    for (std::size_t begin = 0, end = 0; begin < tensors.size(); begin = end) {
      std::uint64_t size = tensors[end++].tensor.nbytes();
      while (end < tensors.size() && (size += tensors[end].tensor.nbytes()) <= most) ++end;
      shards_.push_back(tensors.subspan(begin, end - begin));
    }
  }

  [[nodiscard]] std::filesystem::path beside(const std::string& name) const {
    return path_.parent_path() / name;
  }

  [[nodiscard]] Names shard_names(std::string_view mark) const {
    Names names;
    for (std::size_t number = 1; number <= shards_.size(); ++number) {
      names.push_back(concat(stem_, part_numbers(number, shards_.size()), mark, ".safetensors"));
    }
    return names;
  }

  /// The shards of the index that is there now. Only those named after it are its to remove.
  [[nodiscard]] Names listed_shards() const {
    Names names;
    try {
      for (const std::string& name : shards_listed_by(path_)) {
        if (is_shard_name(name, stem_)) names.push_back(name);
      }
    } catch (const IoError&) {
      return {};
    }
    return names;
  }

  void write_index(AtomicFile& index, const Names& names) const {
    std::vector<IndexText::Entry> weight_map;
    for (std::size_t at = 0; at < shards_.size(); ++at) {
      for (const NamedTensor& named : shards_[at]) weight_map.emplace_back(named.name, names[at]);
    }
    text_.write(index, weight_map, options_.durable);
  }

  void remove(std::span<const std::string> names) {
    for (const std::string& name : names) {
      std::error_code error;
      std::filesystem::remove(beside(name), error);
      if (error) journal_.leave();
    }
  }

  /// The save is complete before this, and stays so where a file system has no hard links.
  void take_usual_names(const Names& names, const Names& usual) {
    for (std::size_t at = 0; at < names.size(); ++at) {
      std::error_code error;
      std::filesystem::create_hard_link(beside(names[at]), beside(usual[at]), error);
      if (error) return remove(std::span(usual).first(at));
    }
    try {
      sync_names();
      AtomicFile index(path_);
      write_index(index, usual);
    } catch (const IoError&) {
      return journal_.leave();  // The index lists one set of names or the other, so both stay.
    }
    remove(names);
  }

  std::filesystem::path path_;
  std::string stem_;
  FlatState flat_;
  const WriteOptions& options_;
  IndexText text_;
  ShardJournal journal_;
  std::vector<std::span<const NamedTensor>> shards_;
};

}  // namespace statekit::formats::detail
