// plan.ipp: the compiled part of plan.hpp.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>

#include "statekit/value/restore/plan.hpp"

namespace statekit::detail {

STATEKIT_FUNC bool RestorePlan::fill(const ReadContext& context, const Tensor& target,
                                     const Tensor& stored) {
  if (!target.defined() || !stored.defined() || target.dtype() != stored.dtype() ||
      target.shape() != stored.shape())
    return false;
  if (target.device() != Device::CPU) {
    context.misfit("a tensor on the CPU to fill", concat("one on GPU ", target.device_id()),
                   "keep a tensor on the host, and copy it to the device in after_load");
  }
  for (std::size_t axis = 0; axis < target.shape().rank(); ++axis) {
    if (target.shape()[axis] > 1 && target.strides()[axis] == 0) return false;
  }
  if (target.is_read_only()) return false;
  if (target.numel() == 0) return true;
  fills_.push_back({target, stored, context.path()});
  if (!is_judged_) {
    final_.emplace_back([to = target, stored]() mutable { to.copy_from(stored); });
    return true;
  }
  const auto before = std::make_shared<Tensor>();
  add(
      [to = target, stored, before]() mutable {
        *before = to.clone();
        to.copy_from(stored);
      },
      [to = target, before]() mutable { to.copy_from(*before); });
  return true;
}

STATEKIT_FUNC void RestorePlan::require_no_conflict() {
  const auto begin_of = [](const Fill& fill) { return extent_of(fill.target).data(); };
  const auto end_of = [](const Fill& fill) {
    return std::to_address(extent_of(fill.target).end());
  };
  std::stable_sort(fills_.begin(), fills_.end(), [&](const Fill& left, const Fill& right) {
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

STATEKIT_FUNC void RestorePlan::commit() {
  require_no_conflict();
  std::size_t done = 0;
  try {
    for (; done < steps_.size(); ++done) steps_[done].change();
  } catch (...) {
    while (done != 0) steps_[--done].undo();
    throw;
  }
  for (const Change& change : final_) change();
}

}  // namespace statekit::detail
