// copy_test.cpp: a tensor's address, and writing into one that exists.
#include <array>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "statekit/tensor/tensor.hpp"
#include "support/catch.hpp"

namespace sk = statekit;
using sk::DType;
using sk::Shape;
using sk::Tensor;

namespace {

Tensor counting(const Shape& shape) {
  std::vector<int> values(static_cast<std::size_t>(shape.numel()));
  std::iota(values.begin(), values.end(), 1);
  return Tensor::from(std::move(values), shape);
}

/// Layouts of the shape (2, 3), in a storage of 24 elements.
struct Layout {
  Shape strides;
  std::int64_t offset;

  [[nodiscard]] Tensor of(const Tensor& all) const { return all.view({2, 3}, strides, offset); }
  [[nodiscard]] std::size_t at(std::int64_t index) const {
    return static_cast<std::size_t>(offset + index / 3 * strides[0] + index % 3 * strides[1]);
  }
};

}  // namespace

TEST_CASE("data_ptr is the first element, with any strides and on any device") {
  std::array<float, 6> memory{};
  const Tensor grid = Tensor::borrow(memory.data(), {.shape = {2, 3}});
  CHECK(grid.data_ptr() == memory.data());
  CHECK(grid.transpose(0, 1).slice(0, 1, 3).data_ptr() == &memory[1]);
  CHECK(grid.view({6}, {-1}, 5).data_ptr() == &memory[5]);
  const Tensor remote = Tensor::borrow(memory.data(), {.shape = {2, 3}, .device = sk::Device::GPU});
  CHECK(remote.slice(0, 1, 2).data_ptr() == &memory[3]);
  CHECK(Tensor().data_ptr() == nullptr);
}

TEST_CASE("empty gives a writable tensor with the properties") {
  const sk::TensorProperties properties{.shape = {2, 3}, .dtype = DType::Int32};
  Tensor tensor = Tensor::empty(properties);
  CHECK((tensor.properties() == properties));
  tensor.copy_from(counting({2, 3}));
  CHECK(tensor.data<int>()[5] == 6);
  CHECK_THROWS_WITH(Tensor::empty({.shape = {1}, .device = sk::Device::GPU}),
                    ContainsSubstring("only on the CPU"));
}

TEST_CASE("copy_from writes its own elements and no others, whatever the strides and overlap") {
  const std::vector<Layout> targets{{{3, 1}, 0},  {{3, 1}, 2},   {{1, 2}, 1},  {{8, 1}, 3},
                                    {{12, 3}, 1}, {{-3, -1}, 6}, {{1, -4}, 9}, {{3, 2}, 0}};
  std::vector<Layout> sources = targets;
  sources.push_back({{0, 1}, 2});
  for (const Layout& to : targets) {
    for (const Layout& from : sources) {
      for (const bool shared : {false, true}) {
        const Tensor all = counting({24});
        const std::vector<int> before = all.to_vector<int>();
        std::vector<int> expected = before;
        for (int index = 0; index < 6; ++index) expected[to.at(index)] = before[from.at(index)];
        to.of(all).copy_from(from.of(shared ? all : all.clone()));
        CHECK(all.to_vector<int>() == expected);
      }
    }
  }
}

TEST_CASE("copy_from takes every width, rank and size") {
  const DType dtype = GENERATE(DType::UInt8, DType::Int16, DType::Float64, DType::Complex128);
  const Tensor source = counting({2, 3, 4}).to(dtype);
  Tensor target = Tensor::zeros({4, 5, 4}, dtype).slice(1, 1, 4).slice(2, 0, 2).transpose(0, 2);
  target.copy_from(source);
  CHECK((target == source));

  Tensor scalar = Tensor::zeros({}, dtype);
  scalar.copy_from(counting({}).to(dtype));
  CHECK(scalar.to(DType::Int32).to_vector<int>() == std::vector{1});
  CHECK_NOTHROW(Tensor::zeros({0, 2}, dtype).copy_from(Tensor::zeros({0, 2}, dtype)));
}

TEST_CASE("copy_from carries a row on from one chunk to the next") {
  const Tensor source = counting({300'001, 2}).transpose(0, 1);
  Tensor target = Tensor::zeros({2, 300'003}, DType::Int32).slice(1, 1, -1);
  target.copy_from(source);
  CHECK((target == source));
}

TEST_CASE("copy_from refuses what does not fit, and changes nothing") {
  Tensor target = counting({2, 3});
  const Tensor source = Tensor::zeros({2, 3}, DType::Int32);
  CHECK_THROWS_WITH(target.copy_from(source.reshape({3, 2})),
                    "expected a tensor of shape (2, 3), found one of shape (3, 2)");
  CHECK_THROWS_WITH(target.copy_from(source.to(DType::Float32)),
                    StartsWith("expected a tensor of Int32, found one of Float32"));
  CHECK_THROWS_AS(target.copy_from(Tensor()), sk::ConversionError);
  CHECK_THROWS_AS(Tensor().copy_from(source), sk::ConversionError);
  CHECK_THROWS_WITH(target.view({2, 3}, {0, 1}, 0).copy_from(source),
                    ContainsSubstring("their own memory"));
  CHECK_THROWS_WITH(target.view({2, 3}, {2, 1}, 0).copy_from(source),
                    ContainsSubstring("their own memory"));

  sk::TensorProperties properties = target.properties();
  CHECK_THROWS_WITH(Tensor::borrow(target.data<const int>().data(), properties).copy_from(source),
                    ContainsSubstring("read-only"));
  properties.device = sk::Device::GPU;
  Tensor remote = Tensor::borrow(target.data_ptr(), properties);
  CHECK_THROWS_WITH(remote.copy_from(source), ContainsSubstring("on GPU 0"));
  CHECK_THROWS_WITH(target.copy_from(remote), ContainsSubstring("on GPU 0"));
  CHECK((target == counting({2, 3})));
}
