// limits.hpp: how deep and how large a reader lets its result grow.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include "statekit/core/error.hpp"

namespace statekit {

struct Limits {
  /// Levels of nested containers and records.
  std::size_t max_depth = 256;
  /// The input's size plus all that it expands to. Unset: 256 MiB plus 64 times the input's size,
  /// 4 GiB more for tensors that an archive holds compressed, and 2 GiB for broadcast ones.
  std::optional<std::uint64_t> max_bytes{};
};

namespace detail {

inline constexpr std::uint64_t max_uint64 = std::numeric_limits<std::uint64_t>::max();

/// What compressed tensors may inflate to outside the budget. Zeros and masks shrink a
/// thousandfold, so no factor of the input's size could let them pass and still bound anything.
constexpr std::uint64_t inflation_allowance(const Limits& limits) {
  return limits.max_bytes ? 0 : std::uint64_t{4} << 30U;
}

constexpr std::uint64_t saturating_add(std::uint64_t left, std::uint64_t right) {
  return right > max_uint64 - left ? max_uint64 : left + right;
}

constexpr std::uint64_t saturating_multiply(std::uint64_t left, std::uint64_t right) {
  std::uint64_t product = 0;
  return __builtin_mul_overflow(left, right, &product) ? max_uint64 : product;
}

/// What is left of the bytes that tensors may repeat by their strides outside the budget. Repeats
/// cost nothing until someone copies or compares them, and an attention mask has gigabytes.
class RepeatAllowance {
 public:
  static constexpr std::uint64_t by_default = std::uint64_t{2} << 30U;

  explicit RepeatAllowance(const Limits& limits) : left_(limits.max_bytes ? 0 : by_default) {}

  /// Covers a tensor of `nbytes` as far as it can, and gives what the budget must.
  [[nodiscard]] std::uint64_t excess(std::uint64_t nbytes, std::uint64_t storage_size) noexcept {
    const std::uint64_t repeated = nbytes > storage_size ? nbytes - storage_size : 0;
    const std::uint64_t covered = repeated < left_ ? repeated : left_;
    left_ -= covered;
    return repeated - covered;
  }

 private:
  std::uint64_t left_;
};

/// What is left of `Limits::max_bytes`. Charge it before allocating.
class Budget {
 public:
  Budget(const Limits& limits, std::uint64_t input_size)
      : total_(limits.max_bytes.value_or(
            saturating_add(default_base, saturating_multiply(input_size, default_factor)))),
        left_(total_),
        repeats_(limits) {}

  [[nodiscard]] bool try_charge(std::uint64_t count, std::uint64_t unit = 1) noexcept {
    const std::uint64_t bytes = saturating_multiply(count, unit);
    if (bytes > left_) return false;
    left_ -= bytes;
    return true;
  }

  void charge(std::uint64_t count, std::uint64_t unit = 1) {
    if (!try_charge(count, unit)) throw DecodeError(refusal(count, unit));
  }

  /// What to charge for the bytes that a tensor's strides repeat of its storage.
  [[nodiscard]] std::uint64_t cost_of_repeats(std::uint64_t nbytes, std::uint64_t storage_size) {
    return repeats_.excess(nbytes, storage_size);
  }

  void extend(std::uint64_t bytes) noexcept {
    total_ = saturating_add(total_, bytes);
    left_ = saturating_add(left_, bytes);
  }

  [[nodiscard]] std::uint64_t left() const noexcept { return left_; }

  /// Why that charge was refused.
  [[nodiscard, gnu::cold, gnu::noinline]] ErrorDetails refusal(std::uint64_t count,
                                                               std::uint64_t unit) const {
    return {.reason = concat("needs ", saturating_multiply(count, unit), " more bytes, ", left_,
                             " remain of the limit of ", total_),
            .hint = "if you trust the input, raise limits.max_bytes"};
  }

 private:
  static constexpr std::uint64_t default_base = std::uint64_t{256} << 20U;
  static constexpr std::uint64_t default_factor = 64;

  std::uint64_t total_;
  std::uint64_t left_;
  RepeatAllowance repeats_;
};

/// The loss of a save whose result the default budget refuses.
inline constexpr const char* past_default_budget =
    "it expands so far that it loads only with a larger limits.max_bytes";

[[gnu::cold, gnu::noinline]] inline ErrorDetails too_deep(std::size_t max_depth) {
  return {.reason = concat("nests deeper than the limit of ", max_depth, " levels"),
          .hint = "if that is intended, raise limits.max_depth"};
}

}  // namespace detail
}  // namespace statekit
