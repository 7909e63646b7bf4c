// sort_key.ipp: the compiled part of sort_key.hpp.
#pragma once

#include <algorithm>

#include "statekit/reflect/walk/sort_key.hpp"

namespace statekit::detail {

STATEKIT_FUNC void SortKey::complex(std::complex<double> value) {
  begin(Kind::Complex);
  ordered_bits(value.real());
  ordered_bits(value.imag());
}

[[gnu::noinline]] STATEKIT_FUNC void SortKey::refuse_size() const {
  throw ConversionError(concat("expected a key or a set element of at most ", max_size_,
                               " bytes, found a larger container"));
}

STATEKIT_FUNC void SortKey::terminated(Kind kind, std::string_view content) {
  begin(kind);
  for (const char byte : content) {
    key_ += byte;
    if (byte == '\0') key_ += '\1';
  }
  key_.append(2, '\0');
}

[[gnu::noinline]] STATEKIT_FUNC std::vector<std::size_t> sorted_positions(
    const std::vector<std::string>& keys) {
  std::vector<std::size_t> positions(keys.size());
  for (std::size_t at = 0; at < positions.size(); ++at) positions[at] = at;
  std::sort(positions.begin(), positions.end(), [&](std::size_t left, std::size_t right) {
    const int order = keys[left].compare(keys[right]);
    return order != 0 ? order < 0 : left < right;
  });
  return positions;
}

STATEKIT_FUNC void SortKey::elements_by_keys(std::vector<std::string> keys) {
  std::sort(keys.begin(), keys.end());
  for (const std::string& key : keys) key_ += key;
}

}  // namespace statekit::detail
