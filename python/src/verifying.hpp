// verifying.hpp: what `statekit verify` checks of tensors, a few windows of them at a time.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <type_traits>
#include <vector>

#include "statekit/core/os/parallel.hpp"
#include "tensors_only.hpp"

namespace statekit::python::detail {

/// Has all the pending tensors of `tree` checked. Gives whether any had a checksum. `between` is
/// called now and then on this thread, and may throw.
template <class Between>
bool verify_tensors(const Value& tree, const Between& between) {
  constexpr std::size_t most_threads = 4;
  // Those that are read whole go one by one, as each takes memory of its size.
  std::vector<const core::PendingBytes*> in_parts;
  std::vector<const core::PendingBytes*> whole;
  std::set<const core::PendingBytes*> met;
  SeenNodes seen;
  any_part({tree}, seen, true, [&](const Value& part) {
    if (part.kind() != Kind::Tensor || !core::is_pending(part.as<Tensor>())) return false;
    const core::PendingBytes* bytes = core::storage_of(part.as<Tensor>())->pending.get();
    const bool is_whole = bytes->access() == core::PendingBytes::Access::Whole;
    if (met.insert(bytes).second) (is_whole ? whole : in_parts).push_back(bytes);
    return false;
  });
  std::atomic<bool> has_checksums{false};
  const auto check = [&](const std::vector<const core::PendingBytes*>& all, std::size_t threads) {
    const auto job = [&](std::size_t index) {
      const core::PendingBytes& bytes = *all[all.size() - 1 - index];  // They were met last first.
      const std::uint64_t matched = core::checksums_matched();
      static_cast<void>(bytes.read(0, std::min<std::size_t>(bytes.size(), 1)));
      if (core::checksums_matched() != matched) has_checksums = true;
    };
    core::run_fallible_jobs(all.size(), std::min(threads, all.size()), job,
                            [&](std::size_t /*index*/) { between(); });
  };
  check(in_parts, most_threads);
  check(whole, 1);
  return has_checksums;
}

struct NotFinite {
  std::uint64_t nans = 0;
  std::uint64_t infinities = 0;
};

inline NotFinite count_not_finite(const Tensor& tensor) {
  NotFinite found;
  const core::NumberKind kind = core::dtype_info(tensor.dtype()).kind;
  if (kind != core::NumberKind::Float && kind != core::NumberKind::Complex) return found;
  core::for_each_chunk(tensor, [&](std::span<const std::byte> chunk) {
    core::visit_dtype(tensor.dtype(), [&]<class T>(std::type_identity<T>) {
      for (std::size_t at = 0; at < chunk.size(); at += sizeof(T)) {
        const T element = core::load_element<T>(&chunk[at]);
        std::complex<double> number;
        if constexpr (core::is_complex_element<T>) {
          number = element;
        } else {
          number = static_cast<double>(element);
        }
        if (std::isfinite(number.real()) && std::isfinite(number.imag())) continue;
        ++(std::isnan(number.real()) || std::isnan(number.imag()) ? found.nans : found.infinities);
      }
    });
  });
  return found;
}

}  // namespace statekit::python::detail
