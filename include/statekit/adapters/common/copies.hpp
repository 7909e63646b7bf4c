// copies.hpp: what it costs a load that an adapter copies a tensor's elements.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>

#include "statekit/reflect/walk/read_context.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit::detail {

struct FreeCopies {
  /// The range of addresses that one owner's storages span, and the bytes copied for nothing.
  struct Memory {
    std::uint64_t begin = max_uint64;
    std::uint64_t end = 0;
    std::uint64_t copied = 0;
  };
  /// By owner, since a file can also cut one storage into many that overlap.
  std::map<std::weak_ptr<void>, Memory, std::owner_less<>> owners;
};

/// A small file can view one storage a million times. Each storage is in memory already, so two
/// copies of it are free, which covers tied weights and shards. More count against the budget.
inline void charge_for_copy(ReadContext& context, const Tensor& tensor) {
  if (tensor.numel() == 0) return;
  std::shared_ptr<FreeCopies>& ledger = context.free_copies();
  if (!ledger) ledger = std::make_shared<FreeCopies>();
  const std::shared_ptr<Storage>& storage = storage_of(tensor);
  FreeCopies::Memory& memory = ledger->owners[storage->owner ? storage->owner : storage];
  const std::uint64_t address = reinterpret_cast<std::uintptr_t>(storage->data);
  memory.begin = std::min(memory.begin, address);
  memory.end = std::max(memory.end, address + storage->size);
  const std::uint64_t left = saturating_multiply(memory.end - memory.begin, 2) - memory.copied;
  const std::uint64_t covered = std::min<std::uint64_t>(left, tensor.nbytes());
  memory.copied += covered;
  context.charge(tensor.nbytes() - covered, 1);
}

}  // namespace statekit::detail
