// inflate.hpp: the content of a gzip or a zlib stream, whose size is not known beforehand.
#pragma once

#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <string_view>

#include "statekit/core/base/foreign_file.hpp"
#include "statekit/formats/common/parse_context.hpp"
#include "statekit/formats/compressed/measure.hpp"
#include "statekit/formats/compressed/signatures.hpp"

namespace statekit::formats::detail::compressed {

/// Verifies each checksum as it comes to it.
class Inflater {
 public:
  explicit Inflater(std::span<const std::byte> input)
      : input_(input), is_gzip_(is_gzip(chars_of(input))) {
    constexpr int gzip_header = 16;
    if (inflateInit2(&stream_, MAX_WBITS + (is_gzip_ ? gzip_header : 0)) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] std::size_t consumed() const { return at_; }

  /// Fills `out`, unless the content ends first, and returns how much it wrote.
  std::size_t read(std::span<std::byte> out) {
    constexpr std::size_t longest_step = std::size_t{1} << 30U;
    std::size_t written = 0;
    while (!ended_ && written < out.size()) {
      const std::size_t offered = std::min(input_.size() - at_, longest_step);
      const std::size_t room = std::min(out.size() - written, longest_step);
      stream_.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(input_.data() + at_));
      stream_.avail_in = static_cast<uInt>(offered);
      stream_.next_out = reinterpret_cast<Bytef*>(out.data() + written);
      stream_.avail_out = static_cast<uInt>(room);
      const int status = inflate(&stream_, Z_NO_FLUSH);
      at_ += offered - stream_.avail_in;
      written += room - stream_.avail_out;
      if (status == Z_STREAM_END) {
        end_member();
      } else if (status != Z_OK) {
        fail(status);
      }
    }
    return written;
  }

 private:
  [[nodiscard]] std::string_view name() const { return is_gzip_ ? "gzip" : "zlib"; }

  /// A gzip file is any number of members, which zeros may follow.
  void end_member() {
    const std::string_view text = chars_of(input_);
    if (is_gzip_) at_ = std::min(text.find_first_not_of('\0', at_), text.size());
    ended_ = at_ == text.size();
    if (ended_) return;
    if (!is_gzip_ || !is_gzip(text.substr(at_))) {
      refuse(concat("expected the end of the file after its ", name(), " data, found ",
                    text.size() - at_, " more bytes"),
             "was something appended to the file?");
    }
    inflateReset(&stream_);
  }

  [[noreturn, gnu::cold]] void fail(int status) const {
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status == Z_BUF_ERROR) refuse_cut(is_gzip_);
    const std::string_view cause = stream_.msg != nullptr ? stream_.msg : "it needs a dictionary";
    if (cause != "incorrect data check") refuse_damage(is_gzip_, cause);
    refuse(concat("the ", name(), " data does not match its checksum"), "the file is damaged");
  }

  z_stream stream_{};
  std::span<const std::byte> input_;
  std::size_t at_ = 0;
  bool is_gzip_;
  bool ended_ = false;
};

/// Charges `budget` for the content, but for as much of it as `allowance` covers. What expands as
/// no weights do is measured before it is given memory, so a bomb costs little.
inline FileContent inflated(std::span<const std::byte> input, Budget& budget,
                            std::uint64_t allowance) {
  constexpr std::size_t unsuspected_size = std::size_t{8} << 20U;
  constexpr std::size_t unsuspected_ratio = 16;
  const std::uint64_t most = saturating_add(budget.left(), allowance);
  Inflater inflater(input);
  std::shared_ptr<std::byte> block = allocate_aligned(0, false);
  std::size_t size = 0;
  std::uint64_t capacity = 0;
  try {
    while (!inflater.ended() && size <= most) {
      if (size < std::max(unsuspected_size, unsuspected_ratio * inflater.consumed())) {
        capacity = std::min(std::max<std::uint64_t>(2 * size, 1U << 14U), saturating_add(most, 1));
      } else {
        const std::string_view head = chars_of(std::span(block.get(), size));
        if (head.find_first_not_of(head[0]) == std::string_view::npos) {
          refuse_foreign_file("a checkpoint in the compressed data", bytes_of(head));
        }
        const std::uint64_t whole = Measurer(chars_of(input), most).measure();
        if (whole > most) break;
        if (whole < size) refuse_damage(is_gzip(chars_of(input)), "invalid length");
        capacity = whole + 1;  // One more, to meet the end.
      }
      reallocate_aligned(block, size, capacity);
      size += inflater.read({block.get() + size, capacity - size});
    }
  } catch (const std::bad_alloc&) {
    refuse(concat("the compressed data needs ", capacity,
                  " bytes, which is within limits.max_bytes but past the limit of this process's "
                  "memory"),
           "if you trust the input, raise that limit or use a larger machine");
  }
  if (!inflater.ended() || size > most) {
    refuse(concat("the compressed data inflates past the limit of ", most, " bytes"),
           "if you trust the input, raise limits.max_bytes");
  }
  budget.charge(size - std::min<std::uint64_t>(size, allowance));
  return FileImage::of_block(block, size, capacity);
}

}  // namespace statekit::formats::detail::compressed
