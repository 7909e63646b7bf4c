// device_copies.hpp: brings device tensors into a snapshot.
#pragma once

#include <cstddef>
#include <memory>

#include <pybind11/pybind11.h>

#include "arrays/arrays.hpp"
#include "statekit/binary/background/snapshot.hpp"

namespace statekit::python::detail {

/// torch's CUDA tensors go straight into pinned memory, as `statekit._pinned` says. Any other is
/// copied to the host by its library first. Each call takes the GIL, which the destructor needs.
class DeviceCopies final : public core::DeviceCopier {
 public:
  core::PinMemory pinning_for(const Tensor& source) override {
    const py::gil_scoped_acquire gil;
    if (!is_torch_cuda(source)) return {};
    return [device = source.device_id()](const std::shared_ptr<std::byte>& memory,
                                         std::size_t size) {
      const py::gil_scoped_acquire held;
      const Tensor bytes =
          Tensor::borrow(memory.get(), {.shape = {size}, .dtype = DType::UInt8}, memory);
      return std::shared_ptr<std::byte>(
          keep_alive(attribute<"Pinned">(pinned_module())(to_torch(bytes), device)), memory.get());
    };
  }

  void start(const Tensor& source, const Tensor& target) override {
    const py::gil_scoped_acquire gil;
    if (!is_torch_cuda(source) || !dlpack::suits_torch(target)) {
      return core::copy_elements(on_host(source), core::first_element(target));
    }
    if (!copies_) copies_ = attribute<"Copies">(pinned_module())();
    attribute<"start">(copies_)(to_torch(source), to_torch(target));
  }

  void finish() override {
    const py::gil_scoped_acquire gil;
    if (copies_) attribute<"finish">(copies_)();
  }

 private:
  static py::object pinned_module() { return py::module_::import("statekit._pinned"); }

  /// torch calls ROCm's devices CUDA's too.
  static bool is_torch_cuda(const Tensor& tensor) {
    const std::int32_t kind = core::storage_of(tensor)->dlpack_device;
    const py::handle producer = producer_of(tensor);
    return (kind == dlpack::cuda || kind == dlpack::rocm) && dlpack::suits_torch(tensor) &&
           producer && is_instance(producer.ptr(), torch_tensor_type());
  }

  py::object copies_;
};

}  // namespace statekit::python::detail
