// short_message.hpp: the message of one flat record, whose names are checksummed at compile time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "statekit/binary/write/fast_path.hpp"
#include "statekit/core/base/crc32c.hpp"

namespace statekit::detail {

/// A symbol as a message's table holds it. Zeros follow it, up to a whole number of blocks.
struct SealedSymbol {
  static constexpr std::size_t block = 32;

  std::string_view entry;
  std::uint32_t hash;
  CrcSuffix checksum;
};

template <class T, std::size_t Index>
inline constexpr std::size_t entry_size =
    varint_size(own_symbol<T>(Index).bytes.size()) + own_symbol<T>(Index).bytes.size();

template <class T, std::size_t Index>
inline constexpr auto entry_text = [] {
  std::array<char, (entry_size<T, Index> / SealedSymbol::block + 1) * SealedSymbol::block> text{};
  char* to = write_varint(text.data(), own_symbol<T>(Index).bytes.size());
  for (const char byte : own_symbol<T>(Index).bytes) *to++ = byte;
  return text;
}();

template <class T, std::size_t Index>
inline constexpr SealedSymbol sealed_symbol{
    {entry_text<T, Index>.data(), entry_size<T, Index>},
    own_symbol<T>(Index).hash,
    CrcSuffix({entry_text<T, Index>.data(), entry_size<T, Index>})};

/// That of a record, or those of an enum's members.
template <class T>
inline constexpr auto sealed_symbols = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array<SealedSymbol, sizeof...(Index)>{sealed_symbol<T, Index>...};
}(std::make_index_sequence<std::is_enum_v<T> ? fast_path_of<T>.symbols : 1>());

/// Completes the message whose body ends at `end`. `size` is that of the whole.
void seal_short_message(char* begin, char* end, std::size_t size,
                        std::span<const SealedSymbol* const> symbols);

/// What a `FastWriter` writes a `FlatRecord` into. It spares a short message the setting up of a
/// `Writer`, and gives up where that would have to grow its buffer, or the message is long.
class ShortMessage {
 public:
  template <FlatRecord T>
  STATEKIT_INLINE static bool write(Bytes& buffer, const T& record, std::size_t max_depth) {
    constexpr std::size_t parts = fast_path_of<T>.parts;
    constexpr std::size_t margin = parts * max_tagged_size + slack;
    if (max_depth < parts) return false;
    buffer.reserve(margin + first_room);
    char* const begin = reinterpret_cast<char*>(buffer.data());
    std::array<const SealedSymbol*, parts> symbols;
    ShortMessage message(symbols.data());
    char* end = begin + wire::header_size;
    const std::size_t room = buffer.capacity() - margin;
    if (!FastWriter<ShortMessage>(message, begin + (room < most_room ? room : most_room))
             .write_one(end, record))
      return false;
    const std::size_t size = static_cast<std::size_t>(end - begin) + message.tail_size_;
    if (size + slack > buffer.capacity()) return false;
    buffer.resize_for_overwrite(size);
    seal_short_message(begin, end, size, {symbols.data(), message.count_});
    return true;
  }

  static constexpr bool has_room(std::size_t /*levels*/) { return true; }

  /// The number of a record's symbol, or of that of the enum's member at `index`.
  template <class T>
  STATEKIT_INLINE std::size_t intern(std::size_t index) {
    const SealedSymbol& symbol = sealed_symbols<T>[index];
    for (std::size_t id = 0; id != count_; ++id) {
      if (symbols_[id]->hash == symbol.hash && symbols_[id]->entry == symbol.entry) return id;
    }
    symbols_[count_] = &symbol;
    tail_size_ += symbol.entry.size();
    return count_++;
  }

 private:
  static constexpr std::size_t slack = SealedSymbol::block;
  static constexpr std::size_t first_room = 256;
  static constexpr std::size_t most_room = 1024;  ///< A `Writer` checksums more than that faster.

  explicit ShortMessage(const SealedSymbol** symbols) : symbols_(symbols) {}

  const SealedSymbol** symbols_;
  std::size_t count_ = 0;
  /// The end of the body, the count of the symbols, their entries and the checksum.
  std::size_t tail_size_ = 2 + wire::checksum_size;
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/write/short_message.ipp"
#endif
