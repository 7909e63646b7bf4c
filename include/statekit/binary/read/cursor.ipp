// cursor.ipp: the compiled part of cursor.hpp.
#pragma once

#include <optional>

#include "statekit/binary/read/cursor.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_FUNC std::shared_ptr<const void> Cursor::marker_token() {
  if (at_note()) return std::make_shared<char>();
  std::shared_ptr<const void>& token = shared_[marker().id].token;
  if (!token) token = std::make_shared<char>();
  return token;
}

[[gnu::noinline]] STATEKIT_FUNC void Cursor::through_shared(Action action) {
  const auto [id, after] = marker();
  if (after == nullptr) return read_shared(id, action);
  // The value is read again where it was first written.
  const std::size_t next_shared = next_shared_;
  jump(shared_[id].begin);
  read_shared(id, action);
  jump(after);
  next_shared_ = next_shared;
}

[[gnu::noinline]] STATEKIT_FUNC const char* Cursor::peek() {
  const char* at = at_;
  while (static_cast<std::uint8_t>(*at) == wire::Shared) ++at;
  const auto found = static_cast<std::uint8_t>(*at);
  if (found == wire::Again) return shared_[earlier_shared(at).id].content;
  if (found == wire::Noted) return noted_value(at);
  if (wire::kinds[found] == wire::no_kind) fail_tag(found);
  return at;
}

[[gnu::noinline]] STATEKIT_FUNC bool Cursor::pass_known_marker() {
  const auto [id, after] = marker();
  const SharedValue& shared = shared_[id];
  if (shared.end == nullptr) return false;
  context_.require_room(shared.height);
  count_expansion(shared.cost_in_key);
  tensor_count_ += shared.holds_tensors ? 1 : 0;
  at_ = after != nullptr ? after : shared.end;
  if (after == nullptr) next_shared_ = shared.next_shared;
  return true;
}

[[gnu::noinline]] STATEKIT_FUNC void Cursor::check_until(const char* end) {
  if (unchecked_ == nullptr || end <= unchecked_) return;
  crc_ = crc32c(bytes_of({std::exchange(unchecked_, end), end}), crc_);
}

STATEKIT_FUNC std::uint32_t* Cursor::checksum_over(const char* from, std::size_t size) {
  check_until(from);
  if (unchecked_ != from) return nullptr;
  unchecked_ += size;
  return &crc_;
}

[[gnu::noinline]] STATEKIT_FUNC void Cursor::check_the_rest() {
  check_until(frame_.tables_end);
  if (crc_ != load_raw<std::uint32_t>(frame_.tables_end))
    refuse_checksum(frame_.structure_length - wire::checksum_size);
  unchecked_ = nullptr;
}

[[gnu::noinline]] STATEKIT_FUNC void Cursor::fail_tag(unsigned found) const {
  if (found == wire::End) context_.fail("expected another value, found the end of the body");
  context_.fail(concat("expected a value, found the unknown tag ", found));
}

[[gnu::noinline]] STATEKIT_FUNC void Cursor::fail_short(std::uint64_t size) const {
  context_.fail(concat("needs ", size, " bytes, ", remaining(), " remain"));
}

[[gnu::noinline]] STATEKIT_FUNC void Cursor::fail_varint() const {
  context_.fail("expected a varint of at most 64 bits that ends within the body");
}

[[gnu::noinline]] STATEKIT_FUNC Cursor::Marker Cursor::earlier_shared(const char* at) {
  const auto [id, after] = number_after(at);
  if (id >= shared_.size() || shared_[id].end == nullptr || shared_[id].end > at) {
    context_.fail(concat("expected a reference to an earlier value, found one to number ", id));
  }
  return {id, after};
}

[[gnu::noinline]] STATEKIT_FUNC Cursor::Marker Cursor::marker() {
  if (tag() == wire::Again) return earlier_shared(at_);
  if (tag() != wire::Shared) fail_tag(tag());
  if (next_shared_ == shared_.size()) {
    context_.charge(1, 2 * sizeof(SharedValue));
    shared_.push_back({.begin = at_});
  }
  return {next_shared_, nullptr};
}

[[gnu::noinline]] STATEKIT_FUNC void Cursor::read_shared(std::size_t id, Action action) {
  const char* const begin = at_++;
  const bool repeat = shared_[id].end != nullptr;
  if (repeat) {
    const auto size = static_cast<std::uint64_t>(shared_[id].end - begin);
    context_.charge(size + cost::repeat, 1);
    count_expansion(size * cost::walked_body_byte);
  } else {
    const char* const content = peek();
    shared_[id].content = content;
  }
  next_shared_ = id + 1;
  const std::size_t tensors = tensor_count_;
  const Measure measure(*this);
  {
    // A marker directly around a marker counts as a level, so that a chain of them is bounded.
    std::optional<PathFrame> frame;
    if (at_marker() && !at_note()) frame.emplace(context_);
    action();
  }
  // A typed reading counts no expansion, so a later one may learn more.
  SharedValue& shared = shared_[id];
  const std::uint64_t cost =
      saturating_add(static_cast<std::uint64_t>(at_ - begin) * cost::walked_body_byte, expansion_);
  if (cost > shared.cost_in_key) shared.cost_in_key = cost;
  if (repeat) return;
  shared.end = at_;
  shared.next_shared = next_shared_;
  shared.height = measure.height();
  shared.holds_tensors = tensor_count_ != tensors;
}

}  // namespace statekit::detail
