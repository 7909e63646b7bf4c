// text.ipp: the compiled part of text.hpp.
#pragma once

#include "statekit/core/base/text.hpp"
#include "statekit/core/inlining.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_FUNC bool is_multibyte_utf8(std::string_view text) {
  while (!text.empty()) {
    const bool ascii_word =
        text.size() >= 8 && (load_raw<std::uint64_t>(text.data()) & high_bits) == 0;
    const std::size_t length = ascii_word ? 8 : utf8_sequence_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

STATEKIT_FUNC void Piece::append_to(std::string& text) const {
  std::array<char, 32> digits{};
  const auto format = [&](auto number) {
    const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
    text.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
  };
  if (form_ == Form::Text) text.append(std::string_view(text_, bits_));
  if (form_ == Form::Unsigned) format(bits_);
  if (form_ == Form::Signed) format(static_cast<std::int64_t>(bits_));
  if (form_ == Form::Float) format(std::bit_cast<float>(static_cast<std::uint32_t>(bits_)));
  if (form_ == Form::Double) format(std::bit_cast<double>(bits_));
}

[[gnu::noinline]] STATEKIT_FUNC std::string join_pieces(std::initializer_list<Piece> pieces) {
  std::string text;
  for (const Piece& piece : pieces) piece.append_to(text);
  return text;
}

[[gnu::noinline]] STATEKIT_FUNC std::string printable(std::string_view text, std::size_t limit,
                                                      bool binary) {
  std::string shown;
  for (std::size_t at = 0; at < text.size();) {
    if (at >= limit) return shown + "...";
    const auto byte = static_cast<unsigned char>(text[at]);
    const std::size_t length = utf8_sequence_length(text.substr(at));
    const bool c1_control =
        byte == 0xC2 && length == 2 && static_cast<unsigned char>(text[at + 1]) < 0xA0;
    if (length != 0 && byte >= 0x20 && byte != 0x7F && !c1_control && !(binary && length > 1)) {
      if (byte == '\\') shown += '\\';
      shown += text.substr(at, length);
      at += length;
      continue;
    }
    constexpr std::string_view hex = "0123456789abcdef";
    if (byte == '\n') {
      shown += "\\n";
    } else {
      shown += {'\\', 'x', hex[byte >> 4U], hex[byte & 15U]};
    }
    ++at;
  }
  return shown;
}

[[gnu::noinline]] STATEKIT_FUNC std::string quote(std::string_view text, std::size_t limit,
                                                  bool binary) {
  std::string shown = "'";
  for (const char character : printable(text, limit, binary)) {
    if (character == '\'') shown += '\\';
    shown += character;
  }
  return shown + "'";
}

STATEKIT_FUNC std::string with_commas(std::uint64_t number) {
  std::string text = concat(number);
  for (std::size_t at = text.size(); at > 3; at -= 3) text.insert(at - 3, ",");
  return text;
}

}  // namespace statekit::detail
