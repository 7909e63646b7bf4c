// numbers.ipp: the compiled part of numbers.hpp.
#pragma once

#include "statekit/core/base/numbers.hpp"

namespace statekit::detail {

STATEKIT_FUNC Integer Integer::from_bytes(std::string_view bytes) {
  if (bytes.empty()) return {};
  const auto is_negative = [](char byte) { return static_cast<signed char>(byte) < 0; };
  const bool negative = is_negative(bytes.back());
  const char fill = negative ? '\xFF' : '\0';
  while (bytes.size() > 1 && bytes.back() == fill &&
         is_negative(bytes[bytes.size() - 2]) == negative) {
    bytes.remove_suffix(1);
  }
  if (bytes.size() > 9 || (bytes.size() == 9 && bytes.back() != '\0')) {
    return {0, negative, bytes};
  }
  std::uint64_t bits = negative ? ~std::uint64_t{0} : 0;
  std::memcpy(&bits, bytes.data(), bytes.size() < 8 ? bytes.size() : 8);
  return {bits, negative};
}

STATEKIT_FUNC std::string to_text(const Integer& number) {
  if (number.wide.size() > 64) return concat("<int of ", number.wide.size(), " bytes>");
  std::string bytes = number.magnitude();
  std::string digits;
  do {
    unsigned remainder = 0;
    for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte) {
      remainder = remainder * 256 + static_cast<unsigned char>(*byte);
      *byte = static_cast<char>(remainder / 10);
      remainder %= 10;
    }
    digits.insert(0, 1, static_cast<char>('0' + remainder));
  } while (bytes.find_first_not_of('\0') != std::string::npos);
  return number.negative ? concat("-", digits) : digits;
}

}  // namespace statekit::detail
