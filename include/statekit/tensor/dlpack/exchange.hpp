// exchange.hpp: how a tensor and DLPack's structs stand for each other, in C++ and in Python.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>

#include "statekit/tensor/dlpack/abi.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit::detail::dlpack {

/// A GPU that nobody said more about is CUDA's.
Place place_of(const Tensor& tensor);

/// It points into the defined `tensor` for its shape and strides.
View view_of(const Tensor& tensor);

/// Checks the view's numbers. `owner` keeps its memory valid.
Tensor to_tensor(const View& view, bool read_only, std::shared_ptr<void> owner);

bool has_negative_stride(const Tensor& tensor);

/// Whether torch can view this memory: it aborts on negative strides, ignores DLPack's read-only
/// flag, and aligns a complex number to its whole size.
bool suits_torch(const Tensor& tensor);

/// A view of the defined `tensor` as it is. The caller must `release` it, or pass it on.
template <class Managed>
Managed* lend(const Tensor& tensor, [[maybe_unused]] std::uint64_t flags = 0) {
  struct Loan {
    Tensor tensor;
    Managed managed{};  // NOLINT(*-invalid-enum-default-initialization): it is filled below.
  };
  auto loan = std::make_unique<Loan>(Loan{tensor});
  Managed& managed = loan->managed;
  managed.dl_tensor = std::bit_cast<decltype(Managed::dl_tensor)>(view_of(loan->tensor));
  if constexpr (HasVersion<Managed>) {
    managed.version = {major_version, minor_version};
    managed.flags = flags;
  }
  managed.deleter = [](Managed* self) { delete static_cast<Loan*>(self->manager_ctx); };
  managed.manager_ctx = loan.release();
  return &managed;
}

template <class Managed>
void release(Managed* managed) {
  if (managed->deleter != nullptr) managed->deleter(managed);
}

/// Refuses another major version, whose view may lie elsewhere.
template <class Managed>
View view_in(const Managed& managed) {
  if constexpr (HasVersion<Managed>) {
    if (managed.version.major != major_version) {
      refuse_tensor(concat("expected DLPack version 1, found ", managed.version.major));
    }
  }
  return std::bit_cast<View>(managed.dl_tensor);
}

template <class Managed>
bool is_read_only([[maybe_unused]] const Managed& managed) {
  if constexpr (HasVersion<Managed>) {
    return (managed.flags & flag_read_only) != 0;
  } else {
    return false;
  }
}

}  // namespace statekit::detail::dlpack

#ifndef STATEKIT_COMPILED
#include "statekit/tensor/dlpack/exchange.ipp"
#endif
