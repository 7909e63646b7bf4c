// pending_tensors.ipp: the compiled part of pending_tensors.hpp.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/core/os/parallel.hpp"
#include "statekit/value/tree/names.hpp"
#include "statekit/value/tree/pending_tensors.hpp"
#include "statekit/value/walk/leaf_replacer.hpp"

namespace statekit::detail {

class PendingSurvey {
 public:
  explicit PendingSurvey(const std::string& file)
      : file_(std::make_shared<const std::string>(file)) {}

  /// `is_named` is whether `read_tensors` will find what is in `value`.
  // NOLINTNEXTLINE(misc-no-recursion): the frames check the stack.
  void visit(const Value& value, bool is_named) {
    const Kind kind = value.kind();
    const Value* note = ValueAccess::note(value);
    const bool has_parts = includes(keyed_kinds | element_kinds, kind);
    if (kind == Kind::Tensor)
      meet(ValueAccess::boxed<Tensor>(ValueAccess::target(value)), is_named);
    if (!has_parts && note == nullptr) return;
    if (!met_[is_named ? 1 : 0].meet({&ValueAccess::node(value)}).second) return;
    const PathFrame frame(context_);
    if (note != nullptr) visit(*note, is_named && has_parts);
    if (includes(keyed_kinds, kind)) {
      for (const auto& [key, child] : value.items()) {
        if (ValueAccess::on_heap(key)) visit(key, false);
        if (ValueAccess::on_heap(child)) visit_child(key, child, is_named);
      }
    } else if (has_parts) {
      const std::span<const Value> elements = value.elements();
      for (std::size_t index = 0; index < elements.size(); ++index) {
        if (!ValueAccess::on_heap(elements[index])) continue;
        visit_child(index, elements[index], is_named && kind != Kind::Set);
      }
    }
  }

  /// Storages that overlap get the same pending bytes, and so stay tied.
  void defer_those_in_memory() {
    const auto start_of = [](const auto& storage) {
      return reinterpret_cast<std::uintptr_t>(storage->data);
    };
    std::sort(in_memory_.begin(), in_memory_.end(), [&](const auto& left, const auto& right) {
      return std::pair(start_of(left), left.get()) < std::pair(start_of(right), right.get());
    });
    in_memory_.erase(std::unique(in_memory_.begin(), in_memory_.end()), in_memory_.end());
    for (auto first = in_memory_.begin(), last = first; first != in_memory_.end(); first = last) {
      const std::uintptr_t begin = start_of(*first);
      std::uintptr_t end = begin;
      auto owners = std::make_shared<std::vector<std::shared_ptr<void>>>();
      for (; last != in_memory_.end() && (last == first || start_of(*last) < end); ++last) {
        end = std::max(end, start_of(*last) + (*last)->size);
        owners->push_back((*last)->owner);
      }
      const auto bytes = pending_bytes_of(as_pending({{(*first)->data, end - begin}, owners}));
      for (; first != last; ++first) {
        **first = {.data = bytes->address() + (start_of(*first) - begin),
                   .size = (*first)->size,
                   .pending = bytes};
      }
    }
  }

  void read_unnamed() const {
    for (const std::shared_ptr<Storage>& storage : unnamed_) {
      if (storage->pending == nullptr) continue;
      const auto start = static_cast<std::size_t>(storage->data - storage->pending->address());
      *storage = *storage_from_file(storage->pending->read(start, storage->size));
    }
  }

 private:
  static constexpr std::size_t longest_name = 256;

  // NOLINTNEXTLINE(misc-no-recursion)
  void visit_child(const Value& key, const Value& child, bool is_named) {
    const std::size_t length = name_.size();
    if (length < longest_name) extend_name(key);
    visit(child, is_named);
    name_.resize(length);
  }

  [[gnu::noinline]] void extend_name(const Value& key) {
    if (!name_.empty()) name_ += '.';
    if (key.kind() == Kind::Str) {
      name_ += key.as<std::string_view>().substr(0, longest_name);
    } else {
      name_ += key.kind() == Kind::Enum || !ValueAccess::on_heap(key) ? key_text(key) : "?";
    }
  }

  void meet(const Tensor& tensor, bool is_named) {
    if (!tensor.defined()) return;
    const std::shared_ptr<Storage>& storage = storage_of(tensor);
    if (storage->pending == nullptr && is_named) in_memory_.push_back(storage);
    if (storage->pending != nullptr) storage->pending->name(file_, printable(name_));
    if (!is_named) unnamed_.push_back(storage);
  }

  std::shared_ptr<const std::string> file_;
  WalkContext context_{Activity::Decoding, any_depth};
  std::array<IdentityMap<bool>, 2> met_;
  std::string name_;
  std::vector<std::shared_ptr<Storage>> unnamed_;
  std::vector<std::shared_ptr<Storage>> in_memory_;
};

STATEKIT_FUNC void prepare_pending(const Value& content, const Value& metadata,
                                   const std::string& file, bool defers_all) {
  PendingSurvey survey(file);
  survey.visit(content, true);
  survey.visit(metadata, false);
  if (defers_all) survey.defer_those_in_memory();
  survey.read_unnamed();
}

/// What the tensors of a tree need of one `PendingBytes`.
struct WantedBytes {
  const PendingBytes* source = nullptr;
  std::size_t begin = 0;
  std::size_t end = 0;
  std::shared_ptr<Storage> read{};
};

inline void read_wanted(IdentityMap<WantedBytes>& all, ProgressTracker& tracker) {
  constexpr std::size_t most_threads = 8;
  std::uint64_t total = 0;
  for (std::size_t id = 0; id < all.size(); ++id) total += all[id].end - all[id].begin;
  tracker.expect(total);
  std::atomic<std::uint64_t> done{0};
  const auto read = [&](std::size_t id) {
    WantedBytes& wanted = all[id];
    wanted.read = storage_from_file(wanted.source->read(wanted.begin, wanted.end - wanted.begin));
    done += wanted.end - wanted.begin;
  };
  const std::size_t threads =
      std::min<std::uint64_t>({all.size(), most_threads, 1 + total / ProgressTracker::step});
  run_fallible_jobs(all.size(), threads, read, [&](std::size_t /*id*/) { tracker.reach(done); });
  tracker.reach(total);
}

STATEKIT_FUNC Value read_tensors(const Value& tree, ProgressTracker& tracker) {
  IdentityMap<WantedBytes> all;
  bool has_read = false;
  const auto replace = [&](const Value& leaf) -> std::optional<Value> {
    const auto& tensor = ValueAccess::boxed<Tensor>(leaf);
    if (!is_pending(tensor)) return std::nullopt;
    const PendingBytes* source = storage_of(tensor)->pending.get();
    WantedBytes& wanted = all[all.meet({source}).first];
    if (has_read) return viewing_read(tensor, wanted.read, wanted.begin);
    auto [begin, end] = pending_range(tensor);
    // Views of other dtypes may be counted from here.
    begin -= begin % (2 * widest_alignment);
    if (wanted.end == 0) wanted = {source, begin, end};
    if (end != 0) wanted = {source, std::min(wanted.begin, begin), std::max(wanted.end, end)};
    return std::nullopt;
  };
  WalkContext context(Activity::Decoding, any_depth);
  LeafReplacer(context, Kind::Tensor, replace).replace(tree);
  read_wanted(all, tracker);
  has_read = true;
  return LeafReplacer(context, Kind::Tensor, replace).replace(tree).value_or(tree);
}

}  // namespace statekit::detail
