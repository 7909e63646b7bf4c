// budget.hpp: what is left of a load's limits, and what each thing costs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "statekit/core/error.hpp"
#include "statekit/core/limits.hpp"

namespace statekit::detail {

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
  static constexpr std::uint64_t default_base = std::uint64_t{256} << 20U;
  static constexpr std::uint64_t default_factor = 64;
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

/// In bytes of the budget. Some stand for memory, and some for time that takes little of it.
namespace cost {

// Reading into C++ objects.
inline constexpr std::size_t node = 32;   ///< Of a list, tree or hash table, beyond its element.
inline constexpr std::size_t probe = 32;  ///< For each key that a key collides with.
inline constexpr std::size_t failed_attempt = 1024;  ///< Nested variants multiply their attempts.
inline constexpr std::size_t dotted_key_byte = 64;  ///< Every other byte of a key can start a dict.

// Reading a message into Values or Python objects.
inline constexpr std::size_t container = 64;
inline constexpr std::size_t child = 16;
inline constexpr std::size_t repeat = 128;  ///< For each further reading of a shared value.
inline constexpr std::size_t walked_body_byte = 32;  ///< In a key, which hashing walks whole.
inline constexpr std::size_t walked_data_byte = 4;   ///< The same, of a symbol, tensor or pickle.
inline constexpr std::size_t key_comparison = 32;    ///< In Python's tables, where a jump costs 8.

// Reading a pickle.
inline constexpr std::size_t pickled_container = 48;
inline constexpr std::size_t pickled_record = 4 * pickled_container;
inline constexpr std::size_t path_level = 64;    ///< Of the name of a fact in the metadata.
inline constexpr std::size_t rebuilding = 1024;  ///< Calls that share arguments build them again.

// What the writer of a pickle expects its reader to charge.
inline constexpr std::size_t written_scalar = 64;
inline constexpr std::size_t written_container = 320;
inline constexpr std::size_t written_record = 1024;

// Listing a tree.
inline constexpr std::size_t name = 256;

}  // namespace cost

}  // namespace statekit::detail
