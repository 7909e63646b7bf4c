// sharded_writer.hpp: replaces a checkpoint of several files as one.
#pragma once

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "statekit/core/folder.hpp"
#include "statekit/formats/sharded_index.hpp"

namespace statekit::formats::detail {

/// The shards are written under names of their own. The index is renamed into place after them, and
/// no file that the old one lists is touched before that, so it always stands for a whole
/// checkpoint.
class ShardedWriter {
 public:
  ShardedWriter(const std::filesystem::path& path, const Value& state, const WriteOptions& options)
      : path_(real_place(path)),
        stem_(path_.filename().string()),
        flat_(flatten_for_safetensors(state, options)),
        options_(options) {
    for (const std::string_view suffix : {".json", ".index", ".safetensors"}) {
      if (stem_.ends_with(suffix)) stem_.resize(stem_.size() - suffix.size());
    }
    if (!is_utf8(stem_)) refuse_to_write("", "an index lists its shards by names in UTF-8", "");
    // The shards' names are longer than the index's, and must fit as well.
    constexpr std::size_t longest_stem = 200;
    while (stem_.size() > longest_stem || !is_utf8(stem_)) stem_.pop_back();
    if (flat_.tensors.empty() && !flat_.metadata.empty()) {
      refuse_to_write("", "expected at least one tensor for an index to list", any_state_hint);
    }
    split(options.max_shard_size.value_or(5'000'000'000));
  }

  void write() const {
    constexpr std::int64_t ten_digits = 10'000'000'000;
    const auto now = std::chrono::system_clock::now().time_since_epoch().count();
    Names names = shard_names(concat(".", now % ten_digits));
    AtomicFile index(path_);
    // It outlives the cleaning up, or that could remove the next writer's shards.
    std::optional<FolderLock> lock;
    try {
      write_shards(names);
      lock.emplace(beside("."));
      publish(index, names);
    } catch (...) {
      if (!index.is_in_place()) remove(names);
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

  void write_shards(const Names& names) const {
    Meter meter(options_.progress);
    std::uint64_t estimate = 0;
    for (const NamedTensor& named : flat_.tensors) estimate += named.tensor.nbytes();
    meter.expect(estimate);
    const Names old_names = listed_shards();
    const std::string forerunner = old_names.empty() ? "" : beside(old_names.front()).string();
    std::uint64_t done = 0;
    for (std::size_t at = 0; at < shards_.size(); ++at) {
      AtomicFile file(beside(names[at]), meter.part(done), options_.durable, forerunner);
      // Only the first shard holds the values that are kept in the metadata.
      write_safetensors(file, shards_[at], at == 0 ? flat_.metadata : options_.metadata);
      file.finish(options_.durable);
      file.commit(false);  // The folder is synced once, for all of them.
      done += file.size();
    }
    meter.finish(done);
  }

  /// Makes `index` list the shards, and keeps `names` true as it renames them.
  void publish(AtomicFile& index, Names& names) const {
    const Names old_names = listed_shards();
    const Names usual = shard_names("");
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
    index.write(bytes_of(index_text(names)));
    index.commit(options_.durable);
    remove(old_names);
    if (taken && !foreign) take_usual_names(names, usual);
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
    const auto padded = [](std::size_t number) {
      const std::string digits = concat(number);
      return std::string(5 - std::min<std::size_t>(digits.size(), 5), '0') + digits;
    };
    Names names;
    for (std::size_t number = 1; number <= shards_.size(); ++number) {
      names.push_back(
          concat(stem_, "-", padded(number), "-of-", padded(shards_.size()), mark, ".safetensors"));
    }
    return names;
  }

  [[nodiscard]] bool is_own_shard(std::string_view name) const {
    constexpr std::string_view suffix = ".safetensors";
    if (!name.ends_with(suffix)) return false;
    name.remove_suffix(suffix.size());
    if (!name.starts_with(stem_ + "-")) return false;
    name.remove_prefix(stem_.size());
    return name.find("-of-") != std::string_view::npos &&
           name.find_first_not_of("0123456789-of.") == std::string_view::npos;
  }

  /// The shards of the index that is there now. Only those named after it are its to remove.
  [[nodiscard]] Names listed_shards() const {
    Names names;
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path_, ignored)) return names;
    try {
      const Value index = parse_index_file(read_file(path_, false).bytes, {});
      for (const auto& [key, shard] : index.at("weight_map").items()) {
        std::string name = checked_shard_name(key, shard);
        if (is_own_shard(name)) names.push_back(std::move(name));
      }
    } catch (const Error&) {
      return {};
    }
    std::sort(names.begin(), names.end());
    names.erase(std::unique(names.begin(), names.end()), names.end());
    return names;
  }

  [[nodiscard]] std::string index_text(const Names& names) const {
    std::uint64_t total_size = 0;
    std::string lines;
    for (std::size_t at = 0; at < shards_.size(); ++at) {
      for (const auto& [name, tensor] : shards_[at]) {
        total_size += tensor.nbytes();
        lines += concat(lines.empty() ? "" : ",", "\n    ", json_string(name), ": ",
                        json_string(names[at]));
      }
    }
    return concat("{\n  \"metadata\": {\"total_size\": ", total_size, "},\n  \"weight_map\": {",
                  lines, "\n  }\n}\n");
  }

  void remove(const Names& names) const {
    std::error_code ignored;
    for (const std::string& name : names) std::filesystem::remove(beside(name), ignored);
  }

  /// The save is complete before this, and stays so where a file system has no hard links.
  void take_usual_names(const Names& names, const Names& usual) const {
    std::error_code error;
    for (std::size_t at = 0; at < names.size() && !error; ++at) {
      std::filesystem::create_hard_link(beside(names[at]), beside(usual[at]), error);
    }
    if (error) return remove(usual);
    try {
      sync_names();
      AtomicFile index(path_);
      index.write(bytes_of(index_text(usual)));
      index.commit(options_.durable);
    } catch (const IoError&) {
      return;  // The index lists one set of names or the other, so both stay.
    }
    remove(names);
  }

  std::filesystem::path path_;
  std::string stem_;
  FlatState flat_;
  const WriteOptions& options_;
  std::vector<std::span<const NamedTensor>> shards_;
};

}  // namespace statekit::formats::detail
