// parse_context.hpp: the path and the budget that all steps of reading one file share.
//
// One reader serves `load` and `open`. For `open` its file is pending (core/os/pending_bytes.hpp):
// it can be parsed as ever, but what `storage` and `computed` make of it is read only when a tensor
// is wanted. So a reader looks at no storage's `data`, and takes elements through `read_now`.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/core/base/budget.hpp"
#include "statekit/core/base/hash_index.hpp"
#include "statekit/core/walk/context.hpp"
#include "statekit/formats/common/loading.hpp"

namespace statekit::formats::detail {

inline constexpr std::string_view cut_short_hint = "was the file cut short?";
inline constexpr std::string_view damaged_hint = "is the file damaged?";

inline constexpr std::string_view cycle_type = "statekit.Cycle";

/// What a pickle holds twice keeps its identity if it holds one of these, or is long text.
inline constexpr KindSet mutable_kinds =
    kind_set(Kind::List, Kind::Dict, Kind::Set, Kind::Record, Kind::Tensor);
inline constexpr std::size_t longest_copied_text = 256;

inline bool is_long_text(const Value& value) {
  return includes(kind_set(Kind::Str, Kind::Bytes), value.kind()) &&
         value.size() > longest_copied_text;
}

/// The path is added by `ParseContext::locating`.
[[noreturn, gnu::cold, gnu::noinline]] inline void refuse(std::string reason,
                                                          std::string_view hint = {}) {
  throw DecodeError(ErrorDetails{.reason = std::move(reason), .hint = std::string(hint)});
}

class ParseContext : public WalkContext {
 public:
  /// Running totals over the Values made. What a part adds is what a repeat of it costs.
  struct Tally {
    std::uint64_t size = 0;      ///< In bytes, with nothing for what is inside a ref.
    std::uint64_t expanded = 0;  ///< The same, with the inside of each ref wherever it occurs.
    std::uint64_t tensors = 0;
    std::uint64_t mutables = 0;
  };

  ParseContext(const Limits& limits, std::uint64_t input_size)
      : WalkContext(Activity::Decoding, limits.max_depth), budget(limits, input_size) {
    budget.charge(input_size);
  }

  /// Charges for memory that becomes part of a Value's structure.
  void grow(std::uint64_t count, std::uint64_t unit = 1) {
    budget.charge(count, unit);
    tally.size = saturating_add(tally.size, count * unit);
    tally.expanded = saturating_add(tally.expanded, count * unit);
  }

  /// Runs `action`. An error with no path leaves as a `DecodeError` with the present one.
  template <class Action>
  auto locating(const Action& action) {
    try {
      return action();
    } catch (const Error& error) {
      if (!error.path().empty()) throw;
      fail(error.details());
    }
  }

  /// Aligned memory, unspecified until written.
  FileContent allocate(std::size_t size) {
    budget.charge(size);
    return allocate_content(size);
  }

  FileContent copy(std::span<const std::byte> bytes) {
    budget.charge(bytes.size());
    return copy_content(bytes);
  }

  /// Views `content` if it is aligned and little-endian, or else a copy that is. `swap_unit` is
  /// the width of its big-endian numbers, or 1.
  std::shared_ptr<Storage> storage(FileContent content, std::size_t alignment,
                                   std::size_t swap_unit = 1) {
    if (is_pending(content)) {
      std::shared_ptr<PendingBytes> stored = pending_bytes_of(content);
      return pending_storage(swap_unit > 1 ? swapped(stored, swap_unit) : std::move(stored));
    }
    if (swap_unit > 1 || reinterpret_cast<std::uintptr_t>(content.bytes.data()) % alignment != 0) {
      content = copy(content.bytes);
    }
    swap_numbers(content.bytes, swap_unit);
    return storage_from_file(std::move(content));
  }

  /// The tensor that `compute()` gives, which has this dtype and shape. It is charged now. If
  /// `file` is pending, `compute` is called whenever the tensor is wanted: perhaps never, or on
  /// several threads at once, and after the reader has returned. So it captures by value, and best
  /// a pending tensor rather than a `FileContent`, which keeps the file mapped. Otherwise it is
  /// called now.
  template <class Compute>
  Tensor computed(const FileContent& file, DType dtype, const Shape& shape, Compute compute) {
    const std::size_t size = checked_nbytes(shape, item_size(dtype));
    budget.charge(size);
    if (!is_pending(file)) return compute();
    const auto fetch = [compute = std::move(compute)](std::size_t /*offset*/, std::size_t all) {
      FileContent made = content_of_tensor(compute());
      if (made.bytes.size() != all)
        refuse(concat("expected ", all, " bytes, made ", made.bytes.size()));
      return made;
    };
    return make_tensor(
        pending_storage(PendingBytes::make(size, PendingBytes::Access::Whole, fetch)), dtype,
        shape);
  }

  // NOLINTBEGIN(*-non-private-member-variables-in-classes)
  Budget budget;
  Tally tally;
  // NOLINTEND(*-non-private-member-variables-in-classes)

 private:
  static std::shared_ptr<PendingBytes> swapped(const std::shared_ptr<PendingBytes>& stored,
                                               std::size_t unit) {
    const auto fetch = [stored, unit](std::size_t offset, std::size_t size) {
      const std::size_t begin = offset - offset % unit;
      const std::size_t end = std::min(stored->size(), (offset + size + unit - 1) / unit * unit);
      FileContent numbers = stored->read(begin, end - begin);
      swap_numbers(numbers.bytes, unit);
      numbers.bytes = numbers.bytes.subspan(offset - begin, size);
      return numbers;
    };
    return PendingBytes::make(stored->size(), stored->access(), fetch);
  }

  static void swap_numbers(std::span<std::byte> bytes, std::size_t unit) {
    if (unit == 2) swap_each<std::uint16_t>(bytes);
    if (unit == 4) swap_each<std::uint32_t>(bytes);
    if (unit == 8) swap_each<std::uint64_t>(bytes);
  }

  template <class Word>
  static void swap_each(std::span<std::byte> bytes) {
    for (std::size_t at = 0; at + sizeof(Word) <= bytes.size(); at += sizeof(Word)) {
      const std::uint64_t swapped = __builtin_bswap64(load_raw<Word>(&bytes[at]));
      store_raw(&bytes[at], static_cast<Word>(swapped >> (64 - 8 * sizeof(Word))));
    }
  }
};

/// Numbers names from 0. No file can hold names that were chosen to collide in it.
class NameIndex {
 public:
  static constexpr std::size_t absent = HashIndex::absent;

  [[nodiscard]] std::size_t find(std::string_view name) const {
    return index_.find(hash_text(name, seed_), [&](std::size_t at) { return names_[at] == name; });
  }

  /// `name` is new, and outlives the index.
  void add(std::string_view name) {
    index_.insert(hash_text(name, seed_), names_.size());
    names_.push_back(name);
  }

 private:
  std::vector<std::string_view> names_;
  HashIndex index_;
  std::uint64_t seed_ = hash_seed(this);
};

/// Notes in the metadata that bytes follow the content, which Python's own readers leave unread.
inline void note_unread(Document& document, std::span<const std::byte> rest) {
  if (chars_of(rest).find_first_not_of(" \t\r\n") == std::string_view::npos) return;
  document.metadata.set("unread_bytes", rest.size());
}

}  // namespace statekit::formats::detail
