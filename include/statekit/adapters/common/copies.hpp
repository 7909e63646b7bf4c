// copies.hpp: what it costs a load that an adapter copies a tensor's elements.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "statekit/reflect/walk/read_context.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit::detail {

/// For each storage, the bytes that may still be copied from it for nothing.
struct FreeCopies : IdentityMap<std::uint64_t> {};

/// A small file can view one storage a million times. Each storage is in memory already, so two
/// copies of it are free, which covers tied weights and shards. More count against the budget.
inline void charge_for_copy(ReadContext& context, const Tensor& tensor) {
  if (!tensor.defined()) return;
  std::shared_ptr<FreeCopies>& ledger = context.free_copies();
  if (!ledger) ledger = std::make_shared<FreeCopies>();
  const std::shared_ptr<Storage>& storage = storage_of(tensor);
  // The weak pointer reserves the address, and lets the elements go.
  const auto [id, is_new] =
      ledger->meet({storage.get(), nullptr, std::make_shared<std::weak_ptr<Storage>>(storage)});
  std::uint64_t& left = (*ledger)[id];
  if (is_new) left = saturating_multiply(storage->size, 2);
  const std::uint64_t covered = std::min<std::uint64_t>(left, tensor.nbytes());
  left -= covered;
  context.charge(tensor.nbytes() - covered, 1);
}

}  // namespace statekit::detail
