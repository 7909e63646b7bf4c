// node_blocks.hpp: memory that the small nodes of a large Value share.
#pragma once

#include <atomic>
#include <cstddef>
#include <new>
#include <utility>

#include "statekit/core/inlining.hpp"

namespace statekit::detail {

/// The head of a block, which is freed with the last of its nodes, on whatever thread.
class NodeBlock {
 public:
  /// Small, since a node that outlives its neighbours keeps their memory. And above 1 KiB, glibc
  /// gives a dead tree's pages back to the system, so that the next tree must fault them in again.
  static constexpr std::size_t size = 1000;

  void release(std::size_t count) noexcept {
    if (holds_.fetch_sub(count, std::memory_order_acq_rel) == count) ::operator delete(this);
  }

 private:
  /// More than it has nodes, until it is full. So making one takes no atomic operation.
  std::atomic<std::size_t> holds_{size};
};

/// Hands out the room in blocks, to one thread.
class NodeBlocks {
 public:
  NodeBlocks() = default;
  NodeBlocks(const NodeBlocks&) = delete;
  NodeBlocks& operator=(const NodeBlocks&) = delete;
  ~NodeBlocks() { leave_block(); }

  /// Room in `block()`, of which the caller gets one hold. Null if the node is better off alone.
  STATEKIT_INLINE void* take(std::size_t bytes) {
    bytes = (bytes + alignment - 1) & ~(alignment - 1);
    if (bytes > static_cast<std::size_t>(end_ - at_) && !renew(bytes)) return nullptr;
    ++taken_;
    return std::exchange(at_, at_ + bytes);
  }

  [[nodiscard]] NodeBlock* block() const { return block_; }

  static constexpr std::size_t alignment = alignof(NodeBlock);

 private:
  /// A small Value would leave most of a block empty.
  static constexpr std::size_t first_nodes = 64;
  /// A larger node starts no block, so that little is wasted at the end of the last.
  static constexpr std::size_t largest = NodeBlock::size / 3;

  [[gnu::noinline]] bool renew(std::size_t bytes) {
    if (bytes > largest || (block_ == nullptr && ++alone_ <= first_nodes)) return false;
    char* memory = static_cast<char*>(::operator new(NodeBlock::size));
    leave_block();
    block_ = new (memory) NodeBlock;
    at_ = memory + sizeof(NodeBlock);
    end_ = memory + NodeBlock::size;
    taken_ = 0;
    return true;
  }

  void leave_block() noexcept {
    if (block_ != nullptr) block_->release(NodeBlock::size - taken_);
  }

  NodeBlock* block_ = nullptr;
  char* at_ = nullptr;
  char* end_ = nullptr;
  std::size_t taken_ = 0;
  std::size_t alone_ = 0;
};

}  // namespace statekit::detail
