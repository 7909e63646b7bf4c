// measure.hpp: the size of the content of a gzip or a zlib stream, from its codes alone.
//
// zlib can only find that by writing all the content, which takes seconds for a small bomb. This
// takes time in proportion to the input. The terms are those of RFC 1951 and RFC 1952.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "statekit/formats/common/parse_context.hpp"
#include "statekit/formats/compressed/signatures.hpp"

namespace statekit::formats::detail::compressed {

[[noreturn, gnu::cold]] inline void refuse_cut(bool gzip) {
  refuse(concat("expected more ", gzip ? "gzip" : "zlib", " data, found the end of the file"),
         cut_short_hint);
}

[[noreturn, gnu::cold]] inline void refuse_damage(bool gzip, std::string_view cause) {
  refuse(concat("the ", gzip ? "gzip" : "zlib", " data does not inflate: ", cause),
         "the file is damaged");
}

/// A canonical Huffman code, made from the length of each symbol's code.
struct PrefixCode {
  std::array<unsigned, 16> count_by_length{};
  std::array<std::uint16_t, 288> symbols{};  ///< In the order of their codes.

  explicit PrefixCode(std::span<const std::uint8_t> lengths) {
    for (const std::uint8_t length : lengths) ++count_by_length[length];
    std::array<unsigned, 16> next{};
    for (std::size_t length = 2; length < next.size(); ++length) {
      next[length] = next[length - 1] + count_by_length[length - 1];
    }
    for (std::size_t symbol = 0; symbol < lengths.size(); ++symbol) {
      if (lengths[symbol] == 0) continue;
      symbols[next[lengths[symbol]]++] = static_cast<std::uint16_t>(symbol);
    }
  }
};

/// It refuses only what it cannot follow. Any other damage is for zlib to find.
class Measurer {
 public:
  Measurer(std::string_view input, std::uint64_t most) : input_(input), most_(most) {}

  /// The size, or any size past `most`.
  std::uint64_t measure() && {
    if (!is_gzip(input_)) {
      skip_bytes(2);
      add_blocks();
    }
    while (size_ <= most_ && is_gzip(input_) && is_gzip(input_.substr(bit_ / 8))) {
      skip_gzip_header();
      add_blocks();
      skip_bytes(8);
      bit_ = 8 * std::min(input_.find_first_not_of('\0', bit_ / 8), input_.size());
    }
    return size_;
  }

 private:
  static constexpr unsigned end_of_block = 256;

  unsigned bit() {
    if (bit_ / 8 == input_.size()) refuse_cut(is_gzip(input_));
    const unsigned byte = static_cast<unsigned char>(input_[bit_ / 8]);
    return byte >> (bit_++ % 8) & 1U;
  }

  unsigned bits(unsigned count) {
    unsigned number = 0;
    for (unsigned at = 0; at < count; ++at) number |= bit() << at;
    return number;
  }

  /// From the start of the next whole byte.
  void skip_bytes(std::size_t count) {
    const std::size_t start = (bit_ + 7) / 8;
    if (count > input_.size() - start) refuse_cut(is_gzip(input_));
    bit_ = 8 * (start + count);
  }

  void require(bool holds) const {
    if (!holds) refuse_damage(is_gzip(input_), "invalid code");
  }

  void skip_gzip_header() {
    skip_bytes(3);
    const unsigned flags = bits(8);
    skip_bytes(6);
    if ((flags & 4U) != 0) skip_bytes(bits(16));
    for (const unsigned text : {8U, 16U}) {  // A name and a comment.
      for (bool more = (flags & text) != 0; more;) more = bits(8) != 0;
    }
    if ((flags & 2U) != 0) skip_bytes(2);
  }

  unsigned symbol(const PrefixCode& code) {
    unsigned shorter = 0;
    unsigned rank = 0;  // Among the codes of this length.
    for (std::size_t length = 1;; ++length) {
      require(length < code.count_by_length.size());
      rank = 2 * rank + bit();
      const unsigned count = code.count_by_length[length];
      if (rank < count) return code.symbols[shorter + rank];
      rank -= count;
      shorter += count;
    }
  }

  static PrefixCode fixed_literals() {
    std::array<std::uint8_t, 288> lengths{};
    lengths.fill(8);
    std::fill(&lengths[144], &lengths[256], 9);
    std::fill(&lengths[256], &lengths[280], 7);
    return PrefixCode(lengths);
  }

  static PrefixCode fixed_distances() {
    std::array<std::uint8_t, 32> lengths{};
    lengths.fill(5);
    return PrefixCode(lengths);
  }

  void add_blocks() {
    for (bool is_last = false; !is_last && size_ <= most_;) {
      is_last = bit() != 0;
      const unsigned type = bits(2);
      require(type != 3);
      if (type == 0) add_stored_block();
      if (type == 1) add_symbols(fixed_literals_, fixed_distances_);
      if (type == 2) add_dynamic_block();
    }
  }

  void add_stored_block() {
    skip_bytes(0);
    const unsigned length = bits(16);
    skip_bytes(2 + length);
    size_ += length;
  }

  void add_dynamic_block() {
    constexpr std::array<std::uint8_t, 19> order{16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                 11, 4,  12, 3, 13, 2, 14, 1, 15};
    const std::size_t literal_count = 257 + bits(5);
    const std::size_t distance_count = 1 + bits(5);
    std::array<std::uint8_t, order.size()> of_lengths{};
    for (const std::uint8_t at : std::span(order).first(4 + bits(4))) {
      of_lengths[at] = static_cast<std::uint8_t>(bits(3));
    }
    const PrefixCode length_code(of_lengths);
    std::array<std::uint8_t, 288 + 32> lengths{};
    for (std::size_t at = 0; at < literal_count + distance_count;) {
      const unsigned found = symbol(length_code);
      if (found < 16) {
        lengths[at++] = static_cast<std::uint8_t>(found);
        continue;
      }
      const unsigned run = found == 18 ? 11 + bits(7) : 3 + bits(found - 14);
      require(at + run <= literal_count + distance_count && (found != 16 || at != 0));
      if (found == 16) std::fill_n(&lengths[at], run, lengths[at - 1]);
      at += run;
    }
    add_symbols(PrefixCode(std::span(lengths).first(literal_count)),
                PrefixCode(std::span(lengths).subspan(literal_count, distance_count)));
  }

  void add_symbols(const PrefixCode& literals, const PrefixCode& distances) {
    for (unsigned found = symbol(literals); found != end_of_block; found = symbol(literals)) {
      size_ += found < end_of_block ? 1 : match_length(found - end_of_block - 1);
      if (found > end_of_block) bits(std::max(symbol(distances) / 2, 1U) - 1);
    }
  }

  /// After the first eight codes, every four have one more extra bit.
  unsigned match_length(unsigned code) {
    constexpr unsigned longest = 28;
    require(code <= longest);
    if (code == longest) return 258;
    if (code < 8) return 3 + code;
    const unsigned extra = code / 4 - 1;
    return 3 + ((4 + code % 4) << extra) + bits(extra);
  }

  std::string_view input_;
  std::uint64_t most_;
  PrefixCode fixed_literals_ = fixed_literals();
  PrefixCode fixed_distances_ = fixed_distances();
  std::size_t bit_ = 0;
  std::uint64_t size_ = 0;
};

}  // namespace statekit::formats::detail::compressed
