// torch_mover.hpp: hands the torch tensors of one load to a `statekit._devices.Mover`.
#pragma once

#include <memory>

#include <pybind11/pybind11.h>

#include "arrays/torch_tensors.hpp"

namespace statekit::python::detail {

class TorchMover {
 public:
  /// `made` on the device. It is torch's tensor for `source`, with whose storage it moves.
  [[gnu::noinline]] py::object move(py::handle make_mover, const py::object& made,
                                    const Tensor& source) {
    if (source.device() != Device::CPU) return made;  // A check of types reads parts again.
    if (!mover_) mover_ = make_mover();
    if (source.numel() == 0) return mover_(made, made);
    const std::shared_ptr<core::Storage>& storage = core::storage_of(source);
    return mover_(made, to_torch(core::make_tensor(storage, DType::UInt8, {storage->size}, 0)));
  }

 private:
  py::object mover_;
};

}  // namespace statekit::python::detail
