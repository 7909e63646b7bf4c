// writer.hpp: a zip archive of stored members, with bulk data aligned for viewing in place.
#pragma once

#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "statekit/formats/common/loading.hpp"
#include "statekit/formats/zip/records.hpp"

namespace statekit::formats::detail::zip {

/// The same members always give the same bytes.
///
/// A member's checksum goes in its header, where readers that do not seek look for it. In a file it
/// is put there afterwards. For a stream, the data is produced twice, and must not change between.
class Writer {
 public:
  static constexpr std::size_t alignment = 64;
  static constexpr std::size_t longest_name = 0xFFFF;

  explicit Writer(Output& file) : file_(file) {}

  /// An aligned member, for which `produce` passes `length` bytes to `write` each time it is
  /// called.
  template <class Produce>
  void add(const std::string& name, std::uint64_t length, const Produce& produce) {
    add_member(name, length, true, produce);
  }

  void add(const std::string& name, std::string_view content) {
    add_member(name, content.size(), false, [&] { write(bytes_of(content)); });
  }

  void write(std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      auto piece = bytes.first(std::min(bytes.size(), Output::rest_of_block(file_.size())));
      bytes = bytes.subspan(piece.size());
      if (!only_summing_) {
        // Another thread may change a tensor, so what is summed and written is a copy.
        piece = bytes_of(copy_.assign(chars_of(piece)));
        file_.write(piece);
      } else if (!bytes.empty()) {
        file_.tracker().report();
      }
      crc_ = static_cast<std::uint32_t>(crc32(crc_, reinterpret_cast<const Bytef*>(piece.data()),
                                              static_cast<uInt>(piece.size())));
    }
  }

  void finish() {
    const std::uint64_t start = file_.size();
    const std::uint64_t size = directory_.size();
    if (count_ >= large_count || size >= large_size || start >= large_size) {
      directory_ += concat(zip64_end_record.mark,
                           pack(zip64_end_record.size - 12, zip64_version, zip64_version, U64{0},
                                count_, count_, size, start),
                           zip64_locator.mark, pack(U32{0}, start + size, U32{1}));
    }
    const auto count = static_cast<U16>(std::min(count_, large_count));
    directory_ +=
        concat(end_record.mark, pack(U32{0}, count, count, narrow(size), narrow(start), U16{0}));
    file_.write(bytes_of(directory_));
  }

 private:
  using U16 = std::uint16_t;
  using U32 = std::uint32_t;
  using U64 = std::uint64_t;
  static constexpr U16 base_version = 20;
  static constexpr U16 zip64_version = 45;

  template <class... Numbers>
  static std::string pack(Numbers... numbers) {
    std::string bytes;
    ((bytes += chars_of(std::as_bytes(std::span(&numbers, 1)))), ...);
    return bytes;
  }

  static U32 narrow(U64 number) { return static_cast<U32>(std::min(number, large_size)); }

  /// Those of `numbers` that do not fit their own fields, as an extra field.
  static std::string zip64_extra(std::initializer_list<U64> numbers) {
    std::string large;
    for (const U64 number : numbers) large += number >= large_size ? pack(number) : "";
    return large.empty() ? "" : pack(zip64_field_id, static_cast<U16>(large.size())) + large;
  }

  /// What a local header and a directory entry have in common.
  [[nodiscard]] std::string shared_fields(std::string_view name, U64 length, U64 start,
                                          std::string_view extra) const {
    constexpr U16 utf8_flag = 0x800;
    constexpr U32 start_of_1980 = 0x210000;
    return pack(std::max(length, start) >= large_size ? zip64_version : base_version, utf8_flag,
                U16{stored_method}, start_of_1980, crc_, narrow(length), narrow(length),
                static_cast<U16>(name.size()), static_cast<U16>(extra.size()));
  }

  void write_header(std::string_view name, U64 length, bool aligned) {
    std::string extra = zip64_extra({length, length});
    if (aligned) {  // torch pads with an extra field of the same id.
      const U64 unpadded = file_.size() + local_header.size + name.size() + extra.size() + 4;
      const auto padding = static_cast<U16>((0 - unpadded) % alignment);
      extra += concat("FB", pack(padding), std::string(padding, 'Z'));
    }
    file_.write(bytes_of(
        concat(local_header.mark, shared_fields(name, length, file_.size(), extra), name, extra)));
  }

  void list(std::string_view name, U64 length, U64 start) {
    const std::string extra = zip64_extra({length, length, start});
    // The zeros are the comment's length, the disk and two kinds of attributes.
    directory_ +=
        concat(directory_entry.mark, pack(zip64_version), shared_fields(name, length, start, extra),
               pack(U16{0}, U16{0}, U16{0}, U32{0}, narrow(start)), name, extra);
    ++count_;
  }

  void add_member(const std::string& name, U64 length, bool aligned, Action produce) {
    constexpr U64 crc_place = 14;
    const auto sum = [&](bool only_summing) {
      only_summing_ = only_summing;
      crc_ = 0;
      produce();
      return crc_;
    };
    const U64 start = file_.size();
    const U32 foreseen = file_.can_amend() ? 0 : sum(true);
    write_header(name, length, aligned);
    const U32 written = sum(false);
    if (file_.can_amend()) {
      file_.amend(start + crc_place, bytes_of(pack(written)));
    } else if (written != foreseen) {
      throw EncodeError(
          ErrorDetails{.reason = concat("the data of the zip member ", quote(name),
                                        " changed while it was written to a stream"),
                       .hint = "save to a path, or let no thread change a tensor during the save"});
    }
    list(name, length, start);
  }

  Output& file_;
  std::string directory_;
  std::string copy_;
  U64 count_ = 0;
  U32 crc_ = 0;
  bool only_summing_ = false;
};

}  // namespace statekit::formats::detail::zip
