// dlpack_test.cpp: tensors to and from the structs of the real dlpack.h.
#include "statekit/tensor/dlpack.hpp"

#include <dlpack/dlpack.h>

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "support/catch.hpp"

namespace sk = statekit;
using sk::Shape;
using sk::Tensor;

namespace {

// Debian's dlpack.h predates the versioned struct. The tests with libtorch use the real one.
using Versioned = sk::detail::dlpack::Versioned;

/// Another library's tensor, which counts the calls of its deleter.
struct Producer {
  std::array<float, 7> memory{0, 1, 2, 3, 4, 5, 6};
  std::array<std::int64_t, 2> shape{2, 3};
  int releases = 0;
  DLManagedTensor managed{
      .dl_tensor = {memory.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), nullptr, 4},
      .manager_ctx = &releases,
      .deleter = [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
};

}  // namespace

TEST_CASE("DLPack lends a tensor and takes it back") {
  const Tensor tensor = Tensor::from<float>({1, 2, 3, 4, 5, 6}, {2, 3});
  DLManagedTensor* managed = sk::to_dlpack<DLManagedTensor>(tensor);
  const Tensor again = sk::from_dlpack(managed);  // It will call the deleter.
  CHECK(again.data_ptr() == tensor.data_ptr());
  CHECK((again == tensor));
}

TEST_CASE("to_dlpack describes a view, and keeps it alive until the deleter is called") {
  auto memory = std::make_shared<std::array<std::int16_t, 6>>();
  const std::weak_ptr<void> watcher = memory;
  const std::int16_t* second = &(*memory)[1];
  DLManagedTensor* managed = sk::to_dlpack<DLManagedTensor>(
      Tensor::borrow(memory->data(), {.shape = {2, 3}, .dtype = sk::DType::Int16}, memory)
          .transpose(0, 1)
          .slice(0, 1, 3));
  memory.reset();
  const DLTensor& view = managed->dl_tensor;
  CHECK(view.data == second);
  CHECK(view.byte_offset == 0);
  CHECK(view.device.device_type == kDLCPU);
  CHECK((view.dtype.code == kDLInt && view.dtype.bits == 16 && view.dtype.lanes == 1));
  CHECK(std::vector(view.shape, view.shape + view.ndim) == std::vector<std::int64_t>{2, 2});
  CHECK(std::vector(view.strides, view.strides + view.ndim) == std::vector<std::int64_t>{1, 3});
  CHECK_FALSE(watcher.expired());
  managed->deleter(managed);
  CHECK(watcher.expired());
}

TEST_CASE("from_dlpack views the memory, and calls the deleter after the last view") {
  Producer producer;
  Tensor row = sk::from_dlpack(&producer.managed).slice(0, 1, 2);
  CHECK(row.data_ptr() == &producer.memory[4]);
  CHECK(row.to_vector<float>() == std::vector<float>{4, 5, 6});
  CHECK(producer.releases == 0);
  row = {};
  CHECK(producer.releases == 1);

  producer.managed.deleter = nullptr;
  CHECK((sk::from_dlpack(&producer.managed).shape() == Shape{2, 3}));
}

TEST_CASE("from_dlpack calls the deleter of what it refuses") {
  Producer producer;
  producer.managed.dl_tensor.dtype.lanes = 4;
  CHECK_THROWS_WITH(sk::from_dlpack(&producer.managed), ContainsSubstring("32 bits and 4 lanes"));
  producer.managed.dl_tensor.dtype.lanes = 1;
  producer.shape[0] = -2;
  CHECK_THROWS_AS(sk::from_dlpack(&producer.managed), sk::ConversionError);
  CHECK(producer.releases == 2);
  CHECK_THROWS_WITH(sk::from_dlpack<DLManagedTensor>(nullptr), ContainsSubstring("null"));

  auto* newer = sk::to_dlpack<Versioned>(Tensor::zeros({}));
  newer->version.major = 2;
  CHECK_THROWS_WITH(sk::from_dlpack(newer), "expected DLPack version 1, found 2");
}

TEST_CASE("Only versioned DLPack lends read-only memory") {
  const float constant = 1;
  const Tensor tensor = Tensor::borrow(&constant, {});
  CHECK(sk::from_dlpack(sk::to_dlpack<Versioned>(tensor)).is_read_only());
  CHECK_FALSE(sk::from_dlpack(sk::to_dlpack<Versioned>(tensor.clone())).is_read_only());
  CHECK_THROWS_WITH(sk::to_dlpack<DLManagedTensor>(tensor), ContainsSubstring("read-only"));
  CHECK_THROWS_WITH(sk::to_dlpack<Versioned>(Tensor()), ContainsSubstring("undefined"));
}

TEST_CASE("DLPack passes a device's handle on whole, beside its offset") {
  Producer producer;
  producer.managed.dl_tensor.device = {kDLOpenCL, 3};
  const Tensor row = sk::from_dlpack(&producer.managed).slice(0, 1, 2);
  CHECK((row.device() == sk::Device::GPU && row.device_id() == 3));
  CHECK_THROWS_WITH(row.data_ptr(), ContainsSubstring("only by a handle"));
  DLManagedTensor* managed = sk::to_dlpack<DLManagedTensor>(row);
  CHECK(managed->dl_tensor.data == producer.memory.data());
  CHECK(managed->dl_tensor.byte_offset == 16);
  CHECK(managed->dl_tensor.device.device_type == kDLOpenCL);
  managed->deleter(managed);
}
