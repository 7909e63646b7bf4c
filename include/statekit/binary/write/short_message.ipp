// short_message.ipp: the compiled part of short_message.hpp.
#pragma once

#include <cstring>

#include "statekit/binary/write/short_message.hpp"
#include "statekit/core/base/cpu.hpp"
#include "statekit/core/base/crc_carryless.hpp"

namespace statekit::detail {

#ifdef __x86_64__

/// The checksum of a header and a body that the symbols follow. It never loads their bytes, which
/// would have to wait for the stores that have just put them there.
[[gnu::target("sse4.2,crc32,pclmul")]] inline std::uint32_t checksum_with_symbols(
    const char* at, const char* end, std::span<const SealedSymbol* const> symbols) {
  // The symbols are joined with each other first, which need not wait for the body either.
  CrcSuffix names = symbols[0]->checksum;
  for (const SealedSymbol* symbol : symbols.subspan(1)) {
    names.crc = crc_scale(names.crc, symbol->checksum.factor) ^ symbol->checksum.crc;
    names.factor = crc_scale(names.factor, symbol->checksum.factor);
  }
  CrcRegister crc = ~std::uint32_t{0};
  STATEKIT_UNROLL(3)
  for (std::size_t word = 0; word != wire::header_size / 8; ++word, at += 8)
    crc = crc_step(crc, load_raw<std::uint64_t>(at));
  const std::span<const std::byte> body = bytes_of({at, end});
  return crc_scale(~crc_one_stream(crc, body.data(), body.size()), names.factor) ^ names.crc;
}

#endif

STATEKIT_FUNC void seal_short_message(char* begin, char* end, std::size_t size,
                                      std::span<const SealedSymbol* const> symbols) {
  write_header(begin, wire::first_version, 0, size, size,
               static_cast<std::size_t>(end - begin) + 1);
  char* const table = write_tag(write_tag(end, wire::End), symbols.size());
  char* to = table;
  for (const SealedSymbol* symbol : symbols) {
    const std::string_view entry = symbol->entry;
    std::size_t done = 0;
    do std::memcpy(to + done, entry.data() + done, SealedSymbol::block);
    while ((done += SealedSymbol::block) < entry.size());
    to += entry.size();
  }
#ifdef __x86_64__
  if (cpu::has(cpu::Crc | cpu::Carryless)) [[likely]]
    return store_raw(to, checksum_with_symbols(begin, table, symbols));
#endif
  store_raw(to, crc32c(bytes_of({begin, to})));
}

}  // namespace statekit::detail
