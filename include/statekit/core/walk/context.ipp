// context.ipp: the compiled part of context.hpp.
#pragma once

#include "statekit/core/walk/context.hpp"

namespace statekit::detail {

STATEKIT_FUNC std::string name_in_path(std::string_view name) {
  constexpr std::size_t most_judged = 256;  // More than is shown, however long a file makes it.
  bool plain = !name.empty() && !is_digit(name[0]);
  for (const char each : name.substr(0, most_judged)) plain &= is_identifier_character(each);
  return plain ? concat(".", printable(name)) : concat("[", quote(name), "]");
}

[[gnu::noinline]] STATEKIT_FUNC std::string WalkContext::path(std::string_view suffix) const {
  constexpr std::size_t shown_at_each_end = 12;
  std::string text(suffix);
  std::size_t level = 0;
  for (const PathFrame* frame = top_; frame != nullptr; frame = frame->parent_, ++level) {
    if (level < shown_at_each_end || depth_ - level <= shown_at_each_end) {
      text.insert(0, frame->name());
    } else if (level == shown_at_each_end) {
      text.insert(0, "[...]");
    }
  }
  if (text.starts_with('.')) text.erase(0, 1);
  return text;
}

[[gnu::noinline]] STATEKIT_FUNC void WalkContext::lose(std::string change,
                                                       std::string_view suffix) const {
  if (losses_ != nullptr) losses_->add(path(suffix), std::move(change));
}

[[gnu::noinline]] STATEKIT_FUNC void WalkContext::fail(ErrorDetails details) const {
  details.path = path();
  if (activity_ == Activity::Encoding) throw EncodeError(std::move(details));
  if (activity_ == Activity::Decoding) throw DecodeError(std::move(details));
  throw ConversionError(std::move(details));
}

[[gnu::noinline]] STATEKIT_FUNC void WalkContext::fail(std::string reason,
                                                       std::string_view hint) const {
  fail(ErrorDetails{.reason = std::move(reason), .hint = std::string(hint)});
}

[[gnu::noinline]] STATEKIT_FUNC void WalkContext::fail_over_limit(ErrorDetails details) {
  exhausted_ = true;
  fail(std::move(details));
}

[[gnu::noinline]] STATEKIT_FUNC void WalkContext::fail_too_deep() {
  fail_over_limit(too_deep(max_depth_));
}

[[gnu::noinline]] STATEKIT_FUNC void WalkContext::check_stack() {
  if (!stack_is_nearly_full()) return;
  fail_over_limit({.reason = "nests deeper than the limit of this thread's stack",
                   .hint = "use a thread with a larger stack"});
}

}  // namespace statekit::detail
