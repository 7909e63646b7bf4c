// callbacks.hpp: what a writer is given to reach device memory and its output.
#pragma once

#include <cstddef>
#include <span>

#include "statekit/tensor/tensor.hpp"

namespace statekit::detail {

/// Copies a device tensor to the host. Only a host framework can, so C++ alone has none.
using HostCopier = Tensor (*)(const Tensor&);

/// A borrowed callable that takes the next bytes of a message.
class ChunkWriter {
 public:
  template <class Write>
  explicit ChunkWriter(Write* write)
      : write_(write), call_([](void* erased, std::span<const std::byte> chunk) {
          (*static_cast<Write*>(erased))(chunk);
        }) {}

  void operator()(std::span<const std::byte> chunk) const { call_(write_, chunk); }

 private:
  void* write_;
  void (*call_)(void*, std::span<const std::byte>);
};

}  // namespace statekit::detail
