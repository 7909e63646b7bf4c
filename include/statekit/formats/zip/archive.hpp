// archive.hpp: the members of a zip archive in memory. Stored ones are viewed where they lie.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/core/parallel.hpp"
#include "statekit/formats/pickle/reading.hpp"
#include "statekit/formats/zip/directory.hpp"

namespace statekit::formats::detail::zip {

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
      : file_(file), reading_(reading), members_(Directory(file.bytes).members()) {
    for (const Member& member : members_) {
      if (find(member.name) != nullptr) {
        refuse(concat("expected distinct zip members, found ", quote(member.name), " twice"));
      }
      names_.add(member.name);
    }
  }
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;

  [[nodiscard]] const std::vector<Member>& members() const { return members_; }

  [[nodiscard]] const Member* find(std::string_view name) const {
    const std::size_t found = names_.find(name);
    return found == pickle::NameIndex::absent ? nullptr : &members_[found];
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
  pickle::NameIndex names_;
};

}  // namespace statekit::formats::detail::zip
