// context.hpp: where a walk over nested state stands; made into a path only on failure.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "statekit/core/base/budget.hpp"
#include "statekit/core/error.hpp"
#include "statekit/core/inlining.hpp"
#include "statekit/core/os/call_stack.hpp"
#include "statekit/core/walk/losses.hpp"

namespace statekit::detail {

constexpr bool is_digit(char character) { return character >= '0' && character <= '9'; }

constexpr bool is_identifier_character(char character) {
  return is_digit(character) || character == '_' || (character >= 'a' && character <= 'z') ||
         (character >= 'A' && character <= 'Z') || static_cast<unsigned char>(character) >= 0x80;
}

/// A field or string key as part of a path: `.name`, or `['a b']` where a dot would mislead.
[[gnu::cold]] std::string name_in_path(std::string_view name);

/// For a walk over what is in memory already, whose depth only the stack need bound.
inline constexpr std::size_t any_depth = max_uint64 / 2;

/// Which error a walk throws.
enum class Activity : std::uint8_t { Encoding, Decoding, Converting };

class WalkInPlace;

/// Gives the first of the walks that an interpreter's code may interrupt, or null if this thread
/// does not have the interpreter's lock.
using WalkList = WalkInPlace** (*)();

/// Set once a library has bound a class; null in any other library.
inline std::atomic<WalkList> library_walks{nullptr};

class WalkContext {
 public:
  /// One level of nesting, for as long as it lives. Says which child is being visited.
  class PathFrame {
   public:
    /// Makes the path's part for a child, given what `at` was told.
    using Namer = std::string (*)(const void* subject, std::size_t index);

    /// With `names`, child `i` is named `names[i]`.
    STATEKIT_INLINE explicit PathFrame(WalkContext& context,
                                       const std::string_view* names = nullptr)
        : context_(context),
          parent_(context.top_),
          namer_(names != nullptr ? &name_field : nullptr),
          subject_(names) {
      context.require_room(1);
      context.require_stack();
      ++context.depth_;
#if __GNUC__ >= 12 && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdangling-pointer"  // The destructor takes the pointer back.
#endif
      context.top_ = this;
#if __GNUC__ >= 12 && !defined(__clang__)
#pragma GCC diagnostic pop
#endif
    }
    PathFrame(const PathFrame&) = delete;
    PathFrame& operator=(const PathFrame&) = delete;
    STATEKIT_INLINE ~PathFrame() {
      --context_.depth_;
      context_.top_ = parent_;
    }

    /// From now on children are named by `namer`; `subject` must outlive their visit.
    void name_by(Namer namer, const void* subject) {
      namer_ = namer;
      subject_ = subject;
    }
    /// From now on child `i` is named `names[i]`.
    void name_by(const std::string_view* names) { name_by(&name_field, names); }

    void at(std::size_t index) { index_ = index; }
    void at_no_child() { index_ = no_child; }

   private:
    friend WalkContext;
    static constexpr std::size_t no_child = max_uint64;

    static std::string name_field(const void* names, std::size_t index) {
      return name_in_path(static_cast<const std::string_view*>(names)[index]);
    }

    [[nodiscard]] std::string name() const {
      if (index_ == no_child) return {};
      return namer_ != nullptr ? namer_(subject_, index_) : concat("[", index_, "]");
    }

    WalkContext& context_;
    const PathFrame* parent_;
    Namer namer_;
    const void* subject_;
    std::size_t index_ = no_child;
  };

  /// `losses` is that of the save that the walk is a part of.
  WalkContext(Activity activity, std::size_t max_depth, Losses* losses = nullptr)
      : max_depth_(max_depth), losses_(losses), activity_(activity) {}

  [[nodiscard]] std::size_t depth() const { return depth_; }
  [[nodiscard]] std::size_t max_depth() const { return max_depth_; }
  [[nodiscard]] Activity activity() const { return activity_; }
  /// That of the library that began the walk, which may go on in one that binds no language.
  [[nodiscard]] WalkList walks() const { return walks_; }
  /// Whether a limit was hit, after which trying another reading is pointless.
  [[nodiscard]] bool exhausted() const { return exhausted_; }

  /// Makes the tensors that the walk copies read-only, where they would be taken for the originals.
  void freeze_copies() { freezes_copies_ = true; }
  [[nodiscard]] bool freezes_copies() const { return freezes_copies_; }

  /// Whether `levels` more levels fit here. If so, they count as entered.
  STATEKIT_INLINE bool has_room(std::size_t levels) {
    if (depth_ + levels <= deepest_) [[likely]] {
      return true;
    }
    if (depth_ + levels > max_depth_) return false;
    deepest_ = depth_ + levels;
    return true;
  }

  STATEKIT_INLINE void require_room(std::size_t levels) {
    if (!has_room(levels)) [[unlikely]]
      fail_too_deep();
  }

  /// A level can take several KiB, so that a small stack may fill before the limit is reached.
  STATEKIT_INLINE void require_stack() {
    constexpr std::size_t unchecked_levels = 16;
    if (depth_ > unchecked_levels) [[unlikely]]
      check_stack();
  }

  /// A shared value takes its full height wherever it recurs, so it is measured when first met:
  /// `end_measure(begin_measure())` gives the number of levels entered between the two calls.
  std::size_t begin_measure() { return std::exchange(deepest_, depth_); }
  std::size_t end_measure(std::size_t earlier) {
    const std::size_t height = deepest_ - depth_;
    if (earlier > deepest_) deepest_ = earlier;
    return height;
  }

  /// The path of the child being visited, followed by `suffix`.
  [[nodiscard, gnu::cold]] std::string path(std::string_view suffix = {}) const;

  /// Reports that the child being visited, or its part named by `suffix`, will not load as it is.
  [[gnu::cold]] void lose(std::string change, std::string_view suffix = {}) const;

  /// Null if the walk is no part of a save.
  [[nodiscard]] Losses* losses() const { return losses_; }

  [[noreturn, gnu::cold]] void fail(ErrorDetails details) const;

  [[noreturn, gnu::cold]] void fail(std::string reason, std::string_view hint = {}) const;

  [[noreturn, gnu::cold]] void fail_over_limit(ErrorDetails details);

 private:
  [[noreturn, gnu::cold]] void fail_too_deep();

  void check_stack();

  const PathFrame* top_ = nullptr;
  std::size_t depth_ = 0;
  std::size_t deepest_ = 0;
  std::size_t max_depth_;
  Losses* losses_;
  WalkList walks_ = library_walks.load(std::memory_order_acquire);
  Activity activity_;
  bool exhausted_ = false;
  bool freezes_copies_ = false;
};

using PathFrame = WalkContext::PathFrame;

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/core/walk/context.ipp"
#endif
