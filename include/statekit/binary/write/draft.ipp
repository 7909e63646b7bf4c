// draft.ipp: the compiled part of draft.hpp.
#pragma once

#include <cstring>

#include "statekit/binary/write/draft.hpp"
#include "statekit/core/base/crc32c.hpp"

namespace statekit::detail {

STATEKIT_STRUCTOR Draft::Draft(WalkContext& context, Bytes& buffer)
    : buffer_(buffer), walk_(context) {
  buffer.resize_for_overwrite(buffer.capacity() < first_size ? first_size : buffer.capacity());
  at_ = begin() + wire::header_size;
  limit_ = begin() + (buffer.size() < sum_interval ? buffer.size() : sum_interval) - slack;
}

[[gnu::noinline]] STATEKIT_FUNC void Draft::grow(std::size_t size) {
  const std::size_t used = position();
  if (sums_ahead_ && used > sum_.end + 2 * unsettled_size) sum_until(used - unsettled_size);
  buffer_.resize_for_overwrite(used + size + slack);
  buffer_.resize_for_overwrite(buffer_.capacity());
  const std::size_t free = buffer_.size() - slack - used;
  at_ = begin() + used;
  limit_ = at_ + (free < size + sum_interval ? free : size + sum_interval);
}

STATEKIT_FUNC void Draft::reopen() {
  will_change_from(0);
  at_ = begin() + buffer_.size();
  grow(0);
}

[[gnu::noinline]] STATEKIT_FUNC void Draft::sum_until(std::size_t end) {
  sum_ = {end, crc32c(bytes_of({begin() + sum_.end, end - sum_.end}), sum_.crc)};
}

STATEKIT_FUNC Draft::Sum Draft::sum_up() {
  sum_until(position());
  return sum_;
}

STATEKIT_FUNC std::pair<char*, std::uint32_t*> Draft::claim(std::size_t size) {
  char* const to = room(size);
  sum_.end = sum_up().end + size;
  at_ += size;
  return {to, &sum_.crc};
}

[[gnu::noinline]] STATEKIT_FUNC void Draft::append(std::span<const std::byte> bytes) {
  const auto [to, crc] = claim(bytes.size());
  *crc = crc32c_of_copy(bytes, reinterpret_cast<std::byte*>(to), *crc);
}

STATEKIT_FUNC std::uint32_t Draft::checksum(std::size_t size) {
  if (sum_.end < 2 * unsettled_size) [[likely]]
    return crc32c(bytes_of({begin(), size}));
  sum_until(size);
  return crc32c_combine(crc32c(bytes_of({begin(), wire::header_size})), sum_.crc,
                        size - wire::header_size);
}

[[gnu::noinline]] STATEKIT_FUNC void Draft::pack_numbers(Kind kind, std::size_t count,
                                                         std::size_t mark) {
  const unsigned type = common_type(elements_at(mark, count));
  if (type == wire::NumberTypeCount) return;
  const std::size_t size = count * wire::size_of(type);
  char* const spare = room(size);
  pack_tagged(spare, elements_at(mark, count), type);
  replace_elements(mark, count, wire::packed_tag(kind, type), size);
}

STATEKIT_FUNC void Draft::replace_elements(std::size_t mark, std::size_t count, unsigned tag,
                                           std::size_t size) {
  will_change_from(mark);
  char* const first = write_tag(begin() + mark, tag) + varint_size(count);
  std::memmove(first, at_, size);
  at_ = first + size;
}

}  // namespace statekit::detail
