// signatures.hpp: how the formats start, so that a build that lacks one can still name it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "statekit/core/base/foreign_file.hpp"
#include "statekit/core/base/varint.hpp"
#include "statekit/formats/common/loading.hpp"

namespace statekit::formats::detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// How the formats that have a signature start.
inline constexpr auto file_signatures = std::to_array<std::string_view>(
    {"\x89SK\n", "PK\x03\x04", npy_magic, "\x80\x02", "\x80\x03", "\x80\x04", "\x80\x05"});

inline bool looks_like_npy(std::span<const std::byte> bytes) {
  return chars_of(bytes).starts_with(npy_magic);
}

inline bool looks_like_json_object(std::span<const std::byte> bytes) {
  const std::string_view text = chars_of(bytes);
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  return start != std::string_view::npos && text[start] == '{';
}

inline bool has_utf16_mark(std::span<const std::byte> bytes) {
  return chars_of(bytes).starts_with("\xFF\xFE") || chars_of(bytes).starts_with("\xFE\xFF");
}

/// Editors on Windows start a file with a byte-order mark.
inline bool looks_like_json_file(std::span<const std::byte> bytes) {
  return has_utf16_mark(bytes) ||
         looks_like_json_object(bytes.subspan(chars_of(bytes).starts_with("\xEF\xBB\xBF") ? 3 : 0));
}

/// The header's length can begin like any other signature, so ask this first.
inline bool looks_like_safetensors(std::span<const std::byte> bytes) {
  return bytes.size() > 8 && load_raw<std::uint64_t>(bytes.data()) >> 32U == 0 &&
         looks_like_json_object(bytes.subspan(8));
}

/// Both protobuf formats repeat field 1, a message whose own field 1 is a name. This gives the key
/// of the field after the first name, which tells them apart, or 0.
inline unsigned key_after_first_name(std::span<const std::byte> bytes) {
  constexpr char field_one = 0x0A;
  const char* at = chars_of(bytes).data();
  const char* end = at + bytes.size();
  std::uint64_t entry_size = 0;
  if (at == end || *at != field_one) return 0;
  at = read_varint(at + 1, end, entry_size);
  if (at == nullptr || at == end) return 0;
  if (*at == field_one) {
    std::uint64_t name_size = 0;
    at = read_varint(at + 1, end, name_size);
    if (at == nullptr || name_size >= entry_size) return 0;
    if (name_size >= static_cast<std::uint64_t>(end - at)) return 0;
    at += name_size;
  }
  return static_cast<unsigned char>(*at);
}

inline bool looks_like_paddle_meta(std::span<const std::byte> bytes) {
  return key_after_first_name(bytes) == 0x10;  // Field 2, a number: the entry's type.
}

inline bool looks_like_encrypted_mindspore(std::span<const std::byte> bytes) {
  // The three numbers stand for AES-GCM, AES-CBC and SM4-CBC.
  return bytes.size() >= 4 && load_raw<std::uint32_t>(bytes.data()) - 0x7F3A5ED8U < 3;
}

inline bool looks_like_mindspore(std::span<const std::byte> bytes) {
  const unsigned key = key_after_first_name(bytes);  // Field 2 or 3, a message.
  return key == 0x12 || key == 0x1A || looks_like_encrypted_mindspore(bytes);
}

/// Whether `bytes`, too few to tell a format by, are how one of them starts.
inline bool looks_cut_short(std::span<const std::byte> bytes) {
  const std::string_view head = chars_of(bytes);
  for (const std::string_view magic : file_signatures) {
    if (magic.starts_with(head)) return true;
  }
  if (head.size() >= 16 || looks_like_text(head)) return false;
  // A protobuf field 1, or the length of a safetensors header, which writers pad to 8 bytes.
  return head[0] == '\x0A' || (head.size() <= 8 && head[0] % 8 == 0 &&
                               head.find_first_not_of('\0', 3) == std::string_view::npos);
}

}  // namespace statekit::formats::detail
