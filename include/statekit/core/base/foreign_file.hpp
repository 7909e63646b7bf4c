// foreign_file.hpp: what a file seems to be, for the error that says it is not what was wanted.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "statekit/core/base/text.hpp"
#include "statekit/core/bytes.hpp"
#include "statekit/core/error.hpp"

namespace statekit::detail {

struct ForeignFile {
  std::string description;
  std::string_view hint{};
};

inline constexpr std::string_view other_format_hint =
    "statekit::formats::load reads other checkpoint formats";
inline constexpr std::string_view bad_download_hint =
    "did a download fail, leaving the server's reply in its place?";

/// `head` is the start of the file, and may stop inside a character.
inline bool looks_like_text(std::string_view head) {
  for (std::size_t at = 0; at < head.size();) {
    const auto byte = static_cast<unsigned char>(head[at]);
    if (byte < 0x20 && byte != '\n' && byte != '\r' && byte != '\t') return false;
    const std::size_t length = utf8_sequence_length(head.substr(at));
    if (length == 0) return at != 0 && head.size() - at < 4;
    at += length;
  }
  return true;
}

inline ForeignFile identify_foreign_text(std::string_view head) {
  if (head.starts_with("\xEF\xBB\xBF")) head.remove_prefix(3);
  const std::size_t start = head.find_first_not_of(" \t\r\n");
  if (start == std::string_view::npos) return {"blank text"};
  head.remove_prefix(start);

  std::string lower(head);
  for (char& character : lower) {
    if (character >= 'A' && character <= 'Z') character += 'a' - 'A';
  }
  if (head.starts_with('<')) {
    const bool html =
        lower.starts_with("<!doctype html") || lower.find("<html") != std::string::npos;
    if (html) return {"an HTML page", bad_download_hint};
    if (lower.starts_with("<?xml")) return {"an XML document", bad_download_hint};
  }
  const std::string excerpt = quote(head, 40);
  if (head.starts_with('{') || head.starts_with('[')) return {concat("JSON text, ", excerpt)};
  return {concat("text, ", excerpt)};
}

[[gnu::cold, gnu::noinline]] inline ForeignFile identify_foreign_file(
    std::span<const std::byte> content) {
  struct Signature {
    std::string_view start;
    std::string_view description;
    std::string_view hint;
  };
  constexpr std::string_view compressed_hint = "decompress it first";
  static constexpr std::array<Signature, 13> signatures{{
      {"version https://git-lfs.", "a Git LFS pointer", "run `git lfs pull` to fetch the file"},
      {"/annex/objects/", "a git-annex pointer", "run `git annex get` to fetch the file"},
      {"PK\x03\x04", "a zip archive", other_format_hint},
      {"PK\x05\x06", "an empty zip archive", ""},
      {"\x93NUMPY", "an npy file", other_format_hint},
      {"\x89HDF", "an HDF5 file", ""},
      {"\x1F\x8B\x08", "gzip data", other_format_hint},
      {"GGUF", "a GGUF file", other_format_hint},
      {"\x28\xB5\x2F\xFD", "Zstandard data", compressed_hint},
      {"\xFD"
       "7zXZ",
       "xz data", compressed_hint},
      {"BZh", "bzip2 data", compressed_hint},
      {"\x04\x22\x4D\x18", "LZ4 data", compressed_hint},
      {{"\x5D\0\0", 3}, "LZMA data", compressed_hint},
  }};

  if (content.empty()) return {"an empty file", "did a download or a copy fail?"};
  constexpr std::size_t head_size = 4096;
  const std::string_view head = chars_of(content).substr(0, head_size);
  // This goes first, as the header's length can begin like any signature.
  if (head.size() > 9 && head[8] == '{' && load_raw<std::uint64_t>(head.data()) < (1U << 30U)) {
    return {"a safetensors file", other_format_hint};
  }
  for (const Signature& signature : signatures) {
    if (head.starts_with(signature.start))
      return {std::string(signature.description), signature.hint};
  }
  if (head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) {
    return {"a pickle", other_format_hint};
  }
  if (head.find_first_not_of('\0') == std::string_view::npos) {
    return {content.size() > head_size ? concat("all zeros in the first ", head_size, " bytes")
                                       : std::string("all zeros"),
            "was a download or a write interrupted?"};
  }
  if (looks_like_text(head)) return identify_foreign_text(head);

  std::string shown = "the bytes";
  for (const char character : head.substr(0, 8)) {
    constexpr std::string_view hex = "0123456789abcdef";
    const auto byte = static_cast<unsigned char>(character);
    shown += {' ', hex[byte >> 4U], hex[byte & 15U]};
  }
  return {head.size() > 8 ? shown + " ..." : shown};
}

/// A phrase to follow "found", such as "a Git LFS pointer". It is a guess from the first bytes.
inline std::string describe_foreign_file(std::span<const std::byte> content) {
  return identify_foreign_file(content).description;
}

/// The likely cause or the remedy, or nothing.
inline std::string foreign_file_hint(std::span<const std::byte> content) {
  return std::string(identify_foreign_file(content).hint);
}

/// Throws "expected `wanted`, found" whatever `content` seems to be.
[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_foreign_file(
    std::string_view wanted, std::span<const std::byte> content) {
  const ForeignFile found = identify_foreign_file(content);
  throw DecodeError(
      ErrorDetails{.reason = concat("expected ", wanted, ", found ", found.description),
                   .hint = std::string(found.hint)});
}

}  // namespace statekit::detail
