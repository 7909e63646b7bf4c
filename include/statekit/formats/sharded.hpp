// sharded.hpp: a checkpoint in several files, which a JSON index lists. Needs nlohmann_json.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "statekit/formats/safetensors.hpp"

namespace statekit::formats {
namespace detail {

using ReadShard = Document (*)(const std::filesystem::path&, const LoadOptions&);

inline Value parse_index_file(std::span<const std::byte> bytes, const Limits& limits) {
  const auto refuse = [&] {
    throw DecodeError(
        ErrorDetails{.reason = concat("expected an index of shards with a 'weight_map', found ",
                                      describe_foreign_file(bytes)),
                     .hint = foreign_file_hint(bytes)});
  };
  if (!looks_like_json_object(bytes)) refuse();
  Budget budget(limits, bytes.size());
  Value index = JsonReader::parse(chars_of(bytes), 0, limits, budget);
  const Value* map = index.find("weight_map");
  if (map == nullptr || map->kind() != Kind::Dict) refuse();
  return index;
}

/// A shard's name in its one spelling. Only the text is judged, as the folder's links are its
/// owner's doing and the text is a stranger's. Even `a/../b` can leave, if `a` is a link.
inline std::string checked_shard_name(const Value& key, const Value& name) {
  const std::string_view text = name.kind() == Kind::Str ? name.as<std::string_view>() : "";
  const std::filesystem::path path(text);
  if (text.empty() || text.find('\0') != std::string_view::npos || path.is_absolute() ||
      std::find(path.begin(), path.end(), "..") != path.end()) {
    throw DecodeError(ErrorDetails{
        .reason = concat("expected a shard inside the index's folder, found ", repr(name)),
        .path = printable(key.as<std::string_view>())});
  }
  return path.lexically_normal().string();
}

inline Document read_listed_shard(const std::filesystem::path& path, const LoadOptions& options,
                                  ReadShard read_shard) {
  return naming_file(path.string(), [&] {
    std::error_code error;
    const std::filesystem::file_status status = std::filesystem::status(path, error);
    if (error) throw_io_error(path.string(), "open", error.value(), "the index lists this shard");
    // Reading a pipe or a device might never end.
    if (!std::filesystem::is_regular_file(status)) {
      throw DecodeError("expected a shard, found something that is no regular file");
    }
    Document shard = read_shard(path, options);
    if (shard.content.kind() != Kind::Dict) {
      throw DecodeError(
          concat("expected a dict in a shard, found ", kind_name(shard.content.kind())));
    }
    return shard;
  });
}

/// What the shards hold beyond the index's list comes last, so that nothing is left out.
inline Document read_sharded(const std::filesystem::path& path, const FileContent& file,
                             const LoadOptions& options, ReadShard read_shard) {
  const Value index = parse_index_file(file.bytes, options.limits);
  Document whole{Value::dict()};
  std::map<std::string, Document> shards;
  for (const auto& [key, name] : index.at("weight_map").items()) {
    const auto [shard, is_new] = shards.try_emplace(checked_shard_name(key, name));
    if (is_new) {
      shard->second = read_listed_shard(path.parent_path() / shard->first, options, read_shard);
    }
    const Value* tensor = shard->second.content.find(key);
    if (tensor == nullptr) {
      throw DecodeError(
          ErrorDetails{.reason = concat("the shard ", quote(shard->first), " lacks this tensor"),
                       .path = printable(key.as<std::string_view>()),
                       .hint = "are the index and the shard from different saves?"});
    }
    whole.content.set(key, *tensor);
  }
  for (const auto& [name, shard] : shards) {
    for (const auto& [key, value] : shard.content.items()) {
      if (!whole.content.contains(key)) whole.content.set(key, value);
    }
    for (const auto& [key, value] : shard.metadata.items()) whole.metadata.set(key, value);
  }
  if (const Value* own = index.find("metadata"); own != nullptr && own->kind() == Kind::Dict) {
    for (const auto& [key, value] : own->items()) whole.metadata.set(key, value);
  }
  return whole;
}

/// Replaces a sharded checkpoint. The index is renamed into place last, and no file that the old
/// one lists is touched before that, so the index always stands for one whole checkpoint.
class ShardedWriter {
 public:
  ShardedWriter(const std::filesystem::path& path, const Value& state, const WriteOptions& options)
      : path_(path),
        stem_(path.filename().string()),
        flat_(flatten_for_safetensors(state, options)),
        options_(options) {
    for (const std::string_view suffix : {".json", ".index", ".safetensors"}) {
      if (stem_.ends_with(suffix)) stem_.resize(stem_.size() - suffix.size());
    }
    if (!is_utf8(stem_)) refuse_to_write("", "an index lists its shards by names in UTF-8", "");
    if (flat_.tensors.empty() && !flat_.metadata.empty()) {
      refuse_to_write("", "expected at least one tensor for an index to list", any_state_hint);
    }
    split(options.max_shard_size.value_or(5'000'000'000));
  }

  void write() const {
    const Names old_names = listed_shards();
    const Names usual = shard_names("");
    const bool taken = std::any_of(usual.begin(), usual.end(), [&](const std::string& name) {
      std::error_code ignored;
      return std::filesystem::exists(std::filesystem::symlink_status(beside(name), ignored));
    });
    const auto now = std::chrono::system_clock::now().time_since_epoch().count();
    const Names names = taken ? shard_names(concat(".", now)) : usual;

    AtomicFile index(path_);
    try {
      // Only the first shard holds the values that are kept in the metadata.
      for (std::size_t at = 0; at < shards_.size(); ++at) {
        AtomicFile file(beside(names[at]));
        write_safetensors(file, shards_[at], at == 0 ? flat_.metadata : options_.metadata);
        file.commit(options_.durable);
      }
      index.write(bytes_of(index_text(names)));
      index.finish(options_.durable);
    } catch (...) {
      remove(names);
      throw;
    }
    index.commit(options_.durable);
    for (const std::string& name : old_names) {
      if (std::find(names.begin(), names.end(), name) == names.end()) remove({name});
    }
    if (taken) take_usual_names(names, usual);
  }

 private:
  using Names = std::vector<std::string>;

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
    remove(usual);
    std::error_code error;
    for (std::size_t at = 0; at < names.size() && !error; ++at) {
      std::filesystem::create_hard_link(beside(names[at]), beside(usual[at]), error);
    }
    if (error) return remove(usual);
    try {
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

}  // namespace detail

/// Reads an index of safetensors files. `formats::load` also reads one of torch files.
template <class T = Value>
T load_sharded(const std::filesystem::path& path, const LoadOptions& options = {}) {
  const auto read_shard = [](const std::filesystem::path& shard, const LoadOptions& wanted) {
    return detail::read_safetensors(detail::read_file(shard, wanted.mmap.value_or(true)), wanted);
  };
  return detail::naming_file(path.string(), [&] {
    const detail::FileContent index = detail::read_file(path, false);
    return detail::content_as<T>(detail::read_sharded(path, index, options, read_shard).content,
                                 options, index.bytes.size());
  });
}

/// Writes `model.safetensors.index.json`, and `model-00001-of-00002.safetensors` and so on beside
/// it, as `save_safetensors` would. A failure leaves the old checkpoint whole; a success removes
/// its shards.
template <class T>
void save_sharded(const std::filesystem::path& path, const T& state,
                  const WriteOptions& options = {}) {
  detail::naming_file(path.string(), [&] {
    const Value value = detail::value_to_save(state, {options.durable, options.limits});
    detail::ShardedWriter(path, value, options).write();
  });
}

}  // namespace statekit::formats
