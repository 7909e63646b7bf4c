// repair.cpp: makes the lengths and checksums of a mutated file right, so that it gets parsed.
#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "fuzz/harness.hpp"
#include "statekit/core/base/crc32c.hpp"
#include "statekit/core/base/varint.hpp"

namespace statekit::fuzz {
namespace {

constexpr std::size_t none = std::string::npos;
/// The most data that a repair makes up.
constexpr std::size_t most_data = 1U << 14U;

// Little-endian numbers. What lies past the end reads as zeros and is not written.

std::size_t get(std::string_view bytes, std::size_t at, std::size_t width) {
  std::size_t number = 0;
  if (at < bytes.size()) bytes.copy(reinterpret_cast<char*>(&number), width, at);
  return number;
}

void put(std::string& bytes, std::size_t at, std::size_t width, std::size_t number) {
  if (at + width > bytes.size()) return;
  bytes.replace(at, width, reinterpret_cast<const char*>(&number), width);
}

/// Empties `bytes` if they start with no varint.
std::size_t take_varint(std::string_view& bytes) {
  std::uint64_t number = 0;
  const char* end = bytes.data() + bytes.size();
  const char* after = detail::read_varint(end - bytes.size(), end, number);
  bytes = after == nullptr ? "" : std::string_view(after, end);
  return number;
}

std::string_view take(std::string_view& bytes, std::size_t size) {
  const std::string_view taken = bytes.substr(0, size);
  bytes.remove_prefix(taken.size());
  return taken;
}

std::size_t crc32_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

/// As far as it goes.
std::string inflated(std::string stored) {
  std::string content(most_data, '\0');
  z_stream stream{};
  stream.next_in = reinterpret_cast<Bytef*>(stored.data());
  stream.avail_in = static_cast<uInt>(stored.size());
  stream.next_out = reinterpret_cast<Bytef*>(content.data());
  stream.avail_out = most_data;
  inflateInit2(&stream, -MAX_WBITS);
  inflate(&stream, Z_FINISH);
  inflateEnd(&stream);
  return content.substr(0, stream.total_out);
}

enum StateHeader : std::uint8_t { Total = 6, Structure = 12, Tables = 18, Body = 24 };

}  // namespace

std::string reseal_state(std::string input) {
  const std::size_t structure = get(input, Structure, 6);
  if (structure < Body + 4 || structure > input.size()) return input;
  put(input, structure - 4, 4, detail::crc32c(detail::bytes_of(input).first(structure - 4)));
  return input;
}

/// Takes any change of size to be in the structure, and lays out the storages that it declares.
std::string repair_state(std::string input) {
  const std::size_t growth = input.size() - get(input, Total, 6);
  const std::size_t structure = get(input, Structure, 6) + growth;
  std::size_t tables = get(input, Tables, 6);
  if (get(input, tables - 1, 1) != 0xFF) tables += growth;
  if (structure > input.size() || tables <= Body || tables > structure) return input;

  std::string_view table = std::string_view(input).substr(0, structure - 4);
  take(table, tables);
  for (std::size_t left = take_varint(table); left != 0 && !table.empty(); --left) {
    take(table, take_varint(table));
  }
  std::string message = input.substr(0, structure);
  std::string checksums;
  for (std::size_t left = take_varint(table); left != 0 && !table.empty(); --left) {
    const std::size_t size = take_varint(table);
    if (size > most_data || message.size() > most_data) break;
    const std::size_t alignment = size >= 256 ? 64 : 16;
    message.resize((message.size() + alignment - 1) / alignment * alignment);
    std::string content = input.substr(std::min(message.size(), input.size()), size);
    content.resize(size, '\1');
    message += content;
    checksums += "crc.";
    put(checksums, checksums.size() - 4, 4, detail::crc32c(detail::bytes_of(content)));
  }
  message += checksums;
  put(message, Total, 6, message.size());
  put(message, Structure, 6, structure);
  put(message, Tables, 6, tables);
  return reseal_state(message);
}

/// Each member runs up to the next signature, and has the directory's entry of its rank.
std::string repair_zip(std::string input) {
  constexpr std::string_view header_mark = "PK\3\4";
  constexpr std::string_view entry_mark = "PK\1\2";
  const std::size_t directory = input.find(entry_mark);
  std::size_t header = input.find(header_mark);
  std::size_t count = 0;
  for (std::size_t entry = directory; entry != none && header < directory; ++count) {
    const std::size_t start = header + 30 + get(input, header + 26, 2) + get(input, header + 28, 2);
    if (start > directory) break;
    const std::size_t next = input.find(header_mark, start);
    const std::size_t end = std::min({next, input.find("PK\7\10", start), directory});
    const std::string stored = input.substr(start, end - start);
    const std::string content = get(input, entry + 10, 2) == 0 ? stored : inflated(stored);
    put(input, entry + 16, 4, crc32_of(content));
    put(input, entry + 20, 4, stored.size());
    put(input, entry + 24, 4, content.size());
    put(input, entry + 42, 4, header);
    entry = input.find(entry_mark, entry + 46);
    header = next;
  }
  // The plain end record takes the place of the zip64 ones.
  const std::size_t end = input.rfind("PK\5\6");
  if (end == none || end < directory) return input;
  const std::size_t directory_end = std::min(input.find("PK\6\6", directory), end);
  input.erase(directory_end, end - directory_end);
  put(input, directory_end + 8, 2, count);
  put(input, directory_end + 10, 2, count);
  put(input, directory_end + 12, 4, directory_end - directory);
  put(input, directory_end + 16, 4, directory);
  return input;
}

/// The header ends with its first line.
std::string repair_npy(std::string input) {
  const std::size_t width = get(input, 6, 1) == 1 ? 2 : 4;
  const std::size_t end = input.find('\n', 8 + width);
  if (end != none) put(input, 8, width, end + 1 - 8 - width);
  return input;
}

/// The header ends with the last object that closes another, and the data with the last offset.
std::string repair_safetensors(std::string input) {
  const std::size_t close = input.rfind("}}");
  if (close == none || close < 8) return input;
  const std::size_t end = std::min(input.find_first_not_of(' ', close + 2), input.size());
  put(input, 0, 8, end - 8);
  std::size_t size = 0;
  for (std::size_t at = input.find("offsets"); at < end; at = input.find("offsets", at + 1)) {
    const std::size_t comma = std::min(input.find(',', at), end - 1);
    size = std::max<std::size_t>(size, std::strtoull(input.c_str() + comma + 1, nullptr, 10));
  }
  input.resize(end + std::min(size, most_data), '\1');
  return input;
}

/// The checksum leaves out the records of maps, which have field 3 after their name.
std::string repair_mindspore(std::string input) {
  const std::size_t trailer = input.rfind("crc_num");
  if (trailer == none) return input;
  input.resize(trailer);
  std::string summed;
  for (std::string_view rest = input; !rest.empty();) {
    const std::string_view before = rest;
    take_varint(rest);
    std::string_view record = take(rest, take_varint(rest));
    take_varint(record);
    take(record, take_varint(record));
    if (!record.starts_with('\x1A')) summed += before.substr(0, before.size() - rest.size());
  }
  input.append("crc_num").append(10, '\0');
  put(input, input.size() - 4, 4, __builtin_bswap32(static_cast<std::uint32_t>(crc32_of(summed))));
  return input;
}

}  // namespace statekit::fuzz
