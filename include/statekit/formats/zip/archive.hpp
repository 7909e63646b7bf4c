// archive.hpp: the members of a zip archive in memory. Stored ones are viewed where they lie.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "statekit/core/parallel.hpp"
#include "statekit/formats/pickle/reading.hpp"
#include "statekit/formats/zip/minizip.hpp"

namespace statekit::formats::detail::zip {

using pickle::refuse;

inline constexpr std::string_view damaged_hint = "is the file damaged?";

struct Member {
  std::string name;
  std::uint64_t size = 0;
  std::uint64_t stored_size = 0;
  std::uint64_t offset = 0;  ///< Of its data.
  std::uint32_t crc = 0;
  unsigned method = 0;
};

inline bool has_signature(std::span<const std::byte> bytes) {
  return chars_of(bytes).starts_with("PK\x03\x04") || chars_of(bytes).starts_with("PK\x05\x06");
}

/// Reads the central directory.
class Directory : Stream {
 public:
  explicit Directory(std::span<const std::byte> bytes)
      : Stream{.size = bytes.size()}, bytes_(bytes) {
    zlib_filefunc64_def table = callbacks();
    table.zread_file = &read;
    // minizip takes an end record at the very start for none.
    if (bytes.size() == 22 && chars_of(bytes).starts_with("PK\x05\x06")) return;
    handle_.reset(unzOpen2_64("", &table));
    unz_global_info64 whole{};
    if (!handle_ || unzGetGlobalInfo64(handle_.get(), &whole) != UNZ_OK) {
      refuse("expected a zip archive's directory at its end, found none", pickle::cut_short_hint);
    }
    count_ = whole.number_entry;
  }

  /// Without `locate`, offsets are left 0 and only the directory is read.
  [[gnu::noinline]] std::vector<Member> members(bool locate) {
    constexpr std::uint64_t too_many_to_count = 0xFFFF;
    std::vector<Member> found;
    std::vector<char> name(0x10000);
    for (std::uint64_t index = 0; index < count_ || count_ == too_many_to_count; ++index) {
      unz_file_info64 info{};
      void* const handle = handle_.get();
      if ((index == 0 ? unzGoToFirstFile(handle) : unzGoToNextFile(handle)) != UNZ_OK ||
          unzGetCurrentFileInfo64(handle, &info, name.data(), name.size() - 1, nullptr, 0, nullptr,
                                  0) != UNZ_OK) {
        if (index >= count_) break;
        refuse(concat("expected ", count_, " entries in the zip directory, found ", index),
               damaged_hint);
      }
      found.push_back({.name = {name.data(), info.size_filename},
                       .size = info.uncompressed_size,
                       .stored_size = info.compressed_size,
                       .crc = static_cast<std::uint32_t>(info.crc),
                       .method = static_cast<unsigned>(info.compression_method)});
      if (locate) find_data(found.back(), (info.flag & 1U) != 0);
    }
    if (locate && count_ != 0) require_last();
    return found;
  }

 private:
  static uLong read(void* self, void* /*stream*/, void* out, uLong wanted) {
    auto& from = static_cast<Directory&>(*static_cast<Stream*>(self));
    const std::uint64_t count = std::min<std::uint64_t>(wanted, from.size - from.position);
    if (count == 1) {  // Which is how minizip reads every number.
      *static_cast<std::byte*>(out) = from.bytes_[from.position];
    } else if (count != 0) {
      std::memcpy(out, &from.bytes_[from.position], count);
    }
    from.last_read_ = std::exchange(from.position, from.position + count);
    return static_cast<uLong>(count);
  }

  /// The data starts where minizip goes for its first raw byte.
  void find_data(Member& member, bool encrypted) {
    const auto fail = [&](std::string_view reason, std::string_view hint) {
      refuse(concat("the zip member ", quote(member.name), reason), hint);
    };
    if (encrypted) fail(" is encrypted", "unpack it first");
    if (member.method != 0 && member.method != Z_DEFLATED) {
      fail(concat(" has compression method ", member.method), "only stored and deflated are read");
    }
    char first = 0;
    const bool opened = unzOpenCurrentFile2(handle_.get(), nullptr, nullptr, 1) == UNZ_OK;
    const bool readable =
        opened && (member.stored_size == 0 || unzReadCurrentFile(handle_.get(), &first, 1) == 1);
    member.offset = member.stored_size == 0 ? 0 : last_read_;
    if (opened) unzCloseCurrentFile(handle_.get());
    // Members that overlap could make a small file take long to verify.
    claimed_ = saturating_add(claimed_, member.stored_size);
    if (!readable || !has_local_name(member) || claimed_ > size ||
        member.stored_size > size - member.offset ||
        (member.method == 0 && member.size != member.stored_size)) {
      fail(" is not as the directory describes it", damaged_hint);
    }
  }

  /// No checksum covers a name, but it is stored twice. minizip compares only the lengths.
  bool has_local_name(const Member& member) {
    constexpr std::size_t fixed_size = 30;
    const std::string_view before = chars_of(bytes_).substr(0, member.offset);
    const std::size_t least = fixed_size + member.name.size();
    for (std::size_t extra = 0; extra <= 0xFFFF && least + extra <= before.size(); ++extra) {
      const char* header = before.data() + before.size() - least - extra;
      if (std::memcmp(header, "PK\x03\x04", 4) != 0 ||
          load_raw<std::uint16_t>(header + fixed_size - 2) != extra) {
        continue;
      }
      claimed_ = saturating_add(claimed_, extra);
      return std::string_view(header + fixed_size, member.name.size()) == member.name;
    }
    return member.stored_size == 0;
  }

  /// A count that is too low would hide members.
  void require_last() {
    constexpr std::string_view entry = "PK\x01\x02";
    constexpr std::size_t fixed_size = 46;
    if (count_ == 0xFFFF) return;
    unz_file_info64 info{};
    const auto start = static_cast<std::uint64_t>(unzGetOffset64(handle_.get()));
    unzGetCurrentFileInfo64(handle_.get(), &info, nullptr, 0, nullptr, 0, nullptr, 0);
    const std::uint64_t next =
        start + fixed_size + info.size_filename + info.size_file_extra + info.size_file_comment;
    if (next < size && chars_of(bytes_.subspan(next)).starts_with(entry)) {
      refuse(concat("expected ", count_, " entries in the zip directory, found more"),
             damaged_hint);
    }
  }

  struct Close {
    void operator()(void* handle) const { unzClose(handle); }
  };

  std::span<const std::byte> bytes_;
  std::uint64_t count_ = 0;
  std::uint64_t last_read_ = 0;
  std::uint64_t claimed_ = 0;
  std::unique_ptr<void, Close> handle_;
};

/// zlib's CRC-32, on a few threads if there is much to read.
inline std::uint32_t checksum(std::span<const std::byte> bytes) {
  constexpr std::size_t piece_size = std::size_t{2} << 20U;
  constexpr std::size_t most_threads = 4;
  const auto piece = [&](std::size_t index) {
    const std::size_t start = index * piece_size;
    return bytes.subspan(start, std::min(piece_size, bytes.size() - start));
  };
  const auto crc_of = [](std::span<const std::byte> part) {
    return crc32(0, reinterpret_cast<const Bytef*>(part.data()), static_cast<uInt>(part.size()));
  };
  if (bytes.size() <= piece_size) return static_cast<std::uint32_t>(crc_of(bytes));
  std::vector<uLong> crcs((bytes.size() + piece_size - 1) / piece_size);
  run_jobs(crcs.size(), std::min(most_threads, crcs.size()),
           [&](std::size_t index) { crcs[index] = crc_of(piece(index)); });
  uLong whole = crcs[0];
  for (std::size_t index = 1; index < crcs.size(); ++index) {
    whole = crc32_combine(whole, crcs[index], static_cast<z_off_t>(piece(index).size()));
  }
  return static_cast<std::uint32_t>(whole);
}

/// False unless `in` inflates to exactly the size of `out`.
inline bool inflate_exactly(std::span<const std::byte> in, std::span<std::byte> out) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const auto part = [](std::size_t size) {
    return static_cast<uInt>(std::min(size, std::size_t{1} << 30U));
  };
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(in.data()));
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  int status = Z_OK;
  while (status == Z_OK) {
    stream.avail_in = part(in.size() - stream.total_in);
    stream.avail_out = part(out.size() - stream.total_out);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  const bool exact = status == Z_STREAM_END && stream.total_out == out.size();
  inflateEnd(&stream);
  return exact;
}

class Archive {
 public:
  Archive(const FileContent& file, pickle::Reading& reading)
      : file_(file), reading_(reading), members_(Directory(file.bytes).members(true)) {
    by_name_.reserve(members_.size());
    for (const Member& member : members_) {
      if (!by_name_.emplace(member.name, &member).second) {
        refuse(concat("expected distinct zip members, found ", quote(member.name), " twice"));
      }
    }
  }
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;

  [[nodiscard]] const std::vector<Member>& members() const { return members_; }

  [[nodiscard]] const Member* find(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
  }

  [[nodiscard, gnu::noinline]] FileContent content(const Member& member, bool verify) const {
    FileContent found{file_.bytes.subspan(member.offset, member.stored_size), file_.owner};
    if (member.method == Z_DEFLATED) {
      const FileContent stored = std::exchange(found, reading_.allocate(member.size));
      if (!inflate_exactly(stored.bytes, found.bytes)) {
        refuse(concat("the zip member ", quote(member.name), " does not inflate to its ",
                      member.size, " bytes"),
               damaged_hint);
      }
    }
    if (verify && checksum(found.bytes) != member.crc) {
      refuse(concat("the zip member ", quote(member.name), " does not match its checksum"),
             "the file is damaged");
    }
    return found;
  }

 private:
  const FileContent& file_;
  pickle::Reading& reading_;
  std::vector<Member> members_;
  std::unordered_map<std::string_view, const Member*> by_name_;
};

}  // namespace statekit::formats::detail::zip
