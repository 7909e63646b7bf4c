// journal.hpp: the files that a sharded save may leave unlisted, written down beforehand,
// so that the next save can remove those of one that was killed, and no others.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "statekit/core/os/claimed_file.hpp"
#include "statekit/core/os/folder.hpp"
#include "statekit/formats/sharded/index.hpp"

namespace statekit::formats::detail {

/// Whether `name` is `stem`, and then what a save adds to that for a shard.
inline bool is_shard_name(std::string_view name, std::string_view stem) {
  constexpr std::string_view suffix = ".safetensors";
  if (!name.ends_with(suffix)) return false;
  name.remove_suffix(suffix.size());
  if (!name.starts_with(concat(stem, "-"))) return false;
  name.remove_prefix(stem.size());
  return name.find("-of-") != std::string_view::npos &&
         name.find_first_not_of("0123456789-of.") == std::string_view::npos;
}

/// What the names of an index's shards start with.
inline std::string shard_stem(std::string index_name) {
  for (const std::string_view suffix : {".json", ".index", ".safetensors"}) {
    if (index_name.ends_with(suffix)) index_name.resize(index_name.size() - suffix.size());
  }
  // The shards' names are longer than the index's, and must fit as well.
  constexpr std::size_t longest_stem = 200;
  while (index_name.size() > longest_stem || !is_utf8(index_name)) index_name.pop_back();
  return index_name;
}

/// A hidden file of lines that end in NUL: the machine, the index's name, and `STAMP/NAME` for each
/// shard. It goes when the save ends, unless it is left.
class ShardJournal {
 public:
  ShardJournal(std::filesystem::path index, bool durable)
      : index_(std::move(index)), folder_(open_folder(index_.parent_path())), durable_(durable) {
    if (!folder_.is_open()) fail();
  }

  /// Tells one file from a later one of the same name. Renaming and linking keep it.
  static std::string stamp_of(const std::filesystem::path& file) {
    std::error_code ignored;
    const auto time = std::filesystem::last_write_time(file, ignored).time_since_epoch().count();
    return concat(std::filesystem::file_size(file, ignored), ":", static_cast<std::int64_t>(time));
  }

  /// Without a stamp, any file of this name is the save's.
  void add(std::string_view name, std::string_view stamp = {}) {
    pending_ += concat(stamp, "/", name) + '\0';
  }

  /// Writes what was added. Only then may those files appear, or cease to be listed.
  void write() {
    if (size_ == 0) {
      file_ = ClaimedFile::create(folder_.get(), names(), 0666);
      if (!file_.file().is_open()) fail();
      pending_.insert(0, machine_tag() + '\0' + index_.filename().string() + '\0');
    }
    if (!file_.file().write_at(size_, pending_) || (durable_ && !file_.file().sync())) fail();
    size_ += std::exchange(pending_, {}).size();
  }

  /// For a save that could not remove all that it should.
  void leave() { file_.leave(); }

  /// Clears up after the saves that were killed in this folder. The caller holds its `FolderLock`.
  void clear_leftovers() const {
    ClaimedFile::for_each_leftover(folder_.get(), names(), [&](ClaimedFile& journal) {
      try {
        if (!clear(read_lines(beside(journal.name())))) journal.leave();
      } catch (const IoError&) {
        journal.leave();
      }
    });
  }

 private:
  static NameSeries names() { return {".statekit-", ".shards"}; }

  [[noreturn]] void fail() const {
    const int code = errno;
    throw_io_error(index_.string(), "create", code);
  }

  [[nodiscard]] std::filesystem::path beside(const std::string& name) const {
    return index_.parent_path() / name;
  }

  /// A line that was cut short is left out.
  static std::vector<std::string> read_lines(const std::filesystem::path& journal) {
    const FileContent content = read_file(journal, false);
    std::vector<std::string> lines;
    std::string_view rest = chars_of(content.bytes);
    for (std::size_t end = rest.find('\0'); end != std::string_view::npos; end = rest.find('\0')) {
      lines.emplace_back(rest.substr(0, end));
      rest.remove_prefix(end + 1);
    }
    return lines;
  }

  /// By any index in the folder, as that of the killed save may have been renamed since.
  [[nodiscard]] std::set<std::string> shards_in_use(const std::string& index_name) const {
    std::set<std::string> used;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(beside("."), error), end; !error && entry != end;
         entry.increment(error)) {
      const std::string name = entry->path().filename().string();
      if (name == index_name || name.find("index.json") != std::string::npos) {
        used.merge(shards_listed_by(entry->path()));
      }
    }
    if (error) throw_io_error(index_.string(), "list its folder", error.value());
    return used;
  }

  /// False if the journal is still needed.
  [[nodiscard]] bool clear(const std::vector<std::string>& lines) const {
    if (lines.size() <= 2) return true;
    const std::string& index_name = lines[1];
    // If each machine has its own locks, another one may be at work on its own index.
    if (lines[0] != machine_tag() && index_name != index_.filename()) return false;
    const std::set<std::string> used = shards_in_use(index_name);
    const std::string stem = shard_stem(index_name);
    bool is_clear = true;
    for (std::size_t at = 2; at < lines.size(); ++at) {
      const std::size_t slash = lines[at].rfind('/');
      const std::string stamp = lines[at].substr(0, slash);
      const std::string name = lines[at].substr(slash + 1);
      if (!is_shard_name(name, stem) || used.contains(name)) continue;
      std::error_code error;
      if (stamp.empty() || stamp == stamp_of(beside(name))) {
        std::filesystem::remove(beside(name), error);
      }
      is_clear = is_clear && !error;
    }
    return is_clear;
  }

  std::filesystem::path index_;
  Descriptor folder_;
  ClaimedFile file_;
  std::string pending_;
  std::uint64_t size_ = 0;
  bool durable_;
};

}  // namespace statekit::formats::detail
