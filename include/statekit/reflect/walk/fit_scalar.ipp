// fit_scalar.ipp: the compiled part of fit_scalar.hpp.
#pragma once

#include "statekit/reflect/walk/fit_scalar.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_FUNC void refuse_range(const ReadContext& context, const Integer& found,
                                                  std::string_view label, std::int64_t least,
                                                  std::uint64_t most) {
  context.misfit(concat(label, " (", least, " to ", most, ")"), to_text(found));
}

[[gnu::noinline]] STATEKIT_FUNC void refuse_member(const ReadContext& context,
                                                   std::string_view found, std::string_view type,
                                                   std::span<const std::string_view> names) {
  std::string list;
  for (const std::string_view name : names) list.append(list.empty() ? "" : ", ").append(name);
  context.misfit(
      concat("a member of ", type, " (", printable(list), ")"), quote(found),
      concat("if it was renamed, list its former name in describe<", type, ">::enumerators"));
}

[[gnu::noinline]] STATEKIT_FUNC Integer parse_integer_key(ReadContext& context,
                                                          std::string_view text) {
  const bool negative = text.starts_with('-');
  std::uint64_t size = 0;
  for (const char digit : text.substr(negative ? 1 : 0, 20)) {
    size = size * 10 + static_cast<unsigned>(digit - '0');
  }
  const Integer number =
      negative ? Integer::of(static_cast<std::int64_t>(0 - size)) : Integer::of(size);
  // Whatever is no digit, or has overflowed, is spelt otherwise.
  if (to_text(number) != text) context.misfit("an integer key, or its digits", quote(text));
  return number;
}

}  // namespace statekit::detail
