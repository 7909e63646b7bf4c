// fills.ipp: the compiled part of fills.hpp.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>

#include "statekit/value/restore/fills.hpp"

namespace statekit::detail {

STATEKIT_FUNC bool can_fill(const ReadContext& context, const Tensor& target,
                            const Tensor& stored) {
  if (!target.defined() || !stored.defined()) return false;
  if (target.device() != Device::CPU) {
    context.misfit("a tensor on the CPU to fill", concat("one on GPU ", target.device_id()),
                   "give the field a getter that downloads it and a setter that uploads it");
  }
  return target.dtype() == stored.dtype() && target.shape() == stored.shape() &&
         is_fillable(target);
}

STATEKIT_FUNC void TensorFills::announce(const ReadContext& context, const Tensor& target,
                                         const Tensor& stored) {
  if (target.numel() != 0) fills_.push_back({target, stored, context.path()});
}

STATEKIT_FUNC void TensorFills::require_no_conflict() {
  const auto begin_of = [](const Fill& fill) { return extent_of(fill.target).data(); };
  const auto end_of = [](const Fill& fill) {
    return std::to_address(extent_of(fill.target).end());
  };
  std::sort(fills_.begin(), fills_.end(), [&](const Fill& left, const Fill& right) {
    return std::less<>()(begin_of(left), begin_of(right));
  });
  // Tensors that overlap are few, so each is tried on a copy of the memory that they span.
  for (auto first = fills_.begin(), last = first; first != fills_.end(); first = last) {
    const std::byte* end = end_of(*first);
    for (++last; last != fills_.end() && std::less<>()(begin_of(*last), end); ++last)
      end = std::max(end, end_of(*last), std::less<>());
    const bool are_tied_alike = std::all_of(first + 1, last, [&](const Fill& other) {
      return same_view(first->target, other.target) && first->stored == other.stored;
    });
    if (are_tied_alike) continue;
    const std::size_t shift = reinterpret_cast<std::uintptr_t>(begin_of(*first)) % memory_alignment;
    const auto trial =
        allocate_storage(shift + static_cast<std::size_t>(end - begin_of(*first)), false);
    const auto in_trial = [&](const Tensor& target) {
      return make_tensor(
          trial, target.dtype(), target.shape(), target.strides(),
          static_cast<std::int64_t>(shift) + (first_element(target) - begin_of(*first)));
    };
    for (auto fill = first; fill != last; ++fill) in_trial(fill->target).copy_from(fill->stored);
    for (auto fill = first; fill != last; ++fill) {
      if (in_trial(fill->target) == fill->stored) continue;
      throw ConversionError(ErrorDetails{.reason = "expected tensors that share memory to be "
                                                   "stored with the same elements, found others",
                                         .path = fill->path,
                                         .hint = "untie them before loading"});
    }
  }
}

STATEKIT_FUNC Tensor TensorFills::replacement(const Tensor& target, const Tensor& stored) {
  // Placeholders of another shape may share memory without meaning a tie.
  if (!target.defined() || !stored.defined() || target.shape() != stored.shape()) return stored;
  std::vector<Fill>& known = replaced_[replaced_.meet({storage_of(target).get()}).first];
  for (const Fill& other : known) {
    if (same_view(other.target, target) && other.stored == stored) return other.stored;
  }
  known.push_back({target, stored});
  return stored;
}

}  // namespace statekit::detail
