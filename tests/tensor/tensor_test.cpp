// tensor_test.cpp: making, reading, viewing and comparing tensors.
#include "statekit/tensor/tensor.hpp"

#include <algorithm>
#include <array>
#include <complex>
#include <cstdint>
#include <limits>
#include <memory>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "support/catch.hpp"

namespace sk = statekit;
using sk::DType;
using sk::Shape;
using sk::Tensor;

namespace {

template <class T>
constexpr T* null = nullptr;

template <class T = int>
Tensor counting(const Shape& shape) {
  std::vector<T> values(static_cast<std::size_t>(shape.numel()));
  for (std::size_t index = 0; index < values.size(); ++index) {
    values[index] = T(static_cast<std::uint8_t>(index % 251));
  }
  return Tensor::from(std::move(values), shape);
}

/// The elements, fetched one by one.
template <class T>
std::vector<T> by_index(const Tensor& tensor) {
  const auto* first = reinterpret_cast<const T*>(sk::detail::first_element(tensor));
  std::vector<T> values(static_cast<std::size_t>(tensor.numel()));
  std::int64_t index = 0;
  for (T& value : values) {
    value = first[sk::detail::offset_at(tensor.shape(), tensor.strides(), index++)];
  }
  return values;
}

}  // namespace

TEST_CASE("an undefined tensor has nothing, and equals only its like") {
  const Tensor tensor;
  CHECK_FALSE(tensor.defined());
  CHECK(tensor.nbytes() == 0);
  CHECK(tensor.clone() == Tensor{});
  CHECK(tensor != Tensor::zeros({}));
  CHECK_FALSE(tensor.shares_storage(tensor));
  CHECK_THROWS_WITH(tensor.data<float>(), ContainsSubstring("undefined"));
}

TEST_CASE("copies alias and clones do not") {
  Tensor tensor = Tensor::zeros({{2, 3}});
  const Tensor copy = tensor;
  const Tensor clone = tensor.clone();
  tensor.data<float>()[4] = 1;
  CHECK(copy.to_vector<float>() == std::vector<float>{0, 0, 0, 0, 1, 0});
  CHECK(clone == Tensor::zeros({2, 3}, DType::Float32));
  CHECK(copy.shares_storage(tensor));
  CHECK_FALSE(clone.shares_storage(tensor));
  CHECK(copy.strides() == Shape{3, 1});
  CHECK(copy.properties() == sk::TensorProperties{{2, 3}});
}

TEST_CASE("from takes over a vector") {
  std::vector<double> values{1, 2, 3, 4};
  const double* address = values.data();
  const Tensor tensor = Tensor::from(std::move(values), {2, 2});
  CHECK(tensor.data<double>().data() == address);
  CHECK(Tensor::from({1, 2, 3}).shape() == Shape{3});
  CHECK(Tensor::from(std::vector<float>{}).clone().shape() == Shape{0});
  CHECK(Tensor::from<float>({7}, {}).shape().empty());
  CHECK(Tensor::from(std::vector{true, false}).to_vector<bool>() == std::vector{true, false});
  CHECK_THROWS_WITH(Tensor::from({1, 2, 3}, {2, 2}), ContainsSubstring("3 elements"));
}

TEST_CASE("borrow keeps its owner, and respects const") {
  auto owner = std::make_shared<std::array<float, 4>>(std::array<float, 4>{1, 2, 3, 4});
  Tensor whole = Tensor::borrow(owner->data(), {{4}}, owner);
  Tensor tail = Tensor::borrow(std::as_const(*owner).data() + 2, {{2}});
  const Tensor head = Tensor::borrow(owner->data(), {{2}});
  owner.reset();
  whole.data<float>()[2] = 9;
  CHECK(tail.data<const float>()[0] == 9);
  CHECK_THROWS_WITH(tail.data<float>(), ContainsSubstring("read-only"));
  CHECK_THROWS_AS(tail.mutable_bytes(), sk::ConversionError);
  CHECK(whole.shares_storage(tail));
  CHECK_FALSE(head.shares_storage(tail));
  CHECK_THROWS_AS(Tensor::borrow(static_cast<float*>(nullptr), {{1}}), sk::ConversionError);
}

TEST_CASE("borrow takes no pointer for another dtype than its own") {
  alignas(16) std::array<std::byte, 64> memory{};
  const auto borrows = [&]<class T>(T* /*type*/, DType dtype = sk::TensorProperties().dtype) {
    try {
      void* start = memory.data();
      return Tensor::borrow(static_cast<T*>(start), {.shape = {2}, .dtype = dtype}).defined();
    } catch (const sk::ConversionError&) {
      return false;
    }
  };
  struct Half {
    std::uint16_t bits;
  };
  struct Opaque;
  CHECK_FALSE(borrows(null<std::int8_t>));
  CHECK_FALSE(borrows(null<const double>));
  CHECK_FALSE(borrows(null<std::uint64_t>));
  CHECK_FALSE(borrows(null<bool>));
  CHECK_FALSE(borrows(null<std::complex<float>>));
  CHECK_FALSE(borrows(null<Half>));
  CHECK_FALSE(borrows(null<float>, DType::Float64));
  CHECK_FALSE(borrows(null<std::int64_t>, DType::Int32));
  CHECK_FALSE(borrows(null<sk::float16>, DType::BFloat16));
  CHECK(borrows(null<void>));
  CHECK(borrows(null<const char>));
  CHECK(borrows(null<std::uint8_t>));
  CHECK(borrows(null<std::byte>));
  CHECK(borrows(null<Opaque>));
  CHECK(borrows(null<std::array<float, 2>>));
  CHECK(borrows(null<std::uint16_t>, DType::BFloat16));
  CHECK(borrows(null<Half>, DType::Float16));
  CHECK(borrows(null<std::uint64_t>, DType::Int16));
  CHECK(borrows(null<float>, DType::Complex64));
  std::int8_t number = 0;
  CHECK_THROWS_WITH(Tensor::borrow(&number, {.shape = {1}}),
                    ContainsSubstring("set .dtype = DType::Int8"));
}

TEST_CASE("torch strides are the dense ones of the same order, unless that is C's") {
  const auto kept = [](const Shape& shape, const Shape& strides) {
    const Tensor tensor = sk::detail::with_torch_strides(counting(shape), strides);
    const Shape* found = sk::detail::torch_strides_of(tensor);
    return found != nullptr ? *found : Shape();
  };
  CHECK(kept({2, 3, 4}, {12, 1, 3}) == Shape{12, 1, 3});
  CHECK(kept({2, 3, 4}, {100, 2, 9}) == Shape{12, 1, 3});
  CHECK(kept({8, 4, 1, 1}, {4, 1, 4, 4}) == Shape{4, 1, 4, 4});
  for (const Shape& strides : {Shape{3, 1}, {9, 2}, {0, 1}, {1, 0}, {-1, 2}, {1}}) {
    CHECK(kept({2, 3}, strides).empty());
  }
  CHECK(kept({0, 3}, {1, 1}).empty());
}

TEST_CASE("data needs the dtype, C order and valid bools") {
  const Tensor tensor = counting({2, 3});
  CHECK_THROWS_WITH(tensor.data<float>(), ContainsSubstring("Float32, found one of Int32"));
  CHECK_THROWS_WITH(tensor.transpose(0, 1).data<int>(), ContainsSubstring("contiguous()"));
  const std::array<std::uint8_t, 2> bytes{0, 7};
  const Tensor flags = Tensor::borrow(bytes.data(), {.shape = {2}, .dtype = DType::Bool});
  CHECK_THROWS_AS(flags.data<bool>(), sk::ConversionError);
  CHECK(flags.to_vector<bool>() == std::vector{false, true});
}

TEST_CASE("a device tensor is never read") {
  float stand_in = 0;
  const Tensor tensor = Tensor::borrow(&stand_in, {{4, 4}, sk::Device::GPU, DType::Float32, 1});
  CHECK_THROWS_WITH(tensor.bytes(), ContainsSubstring("GPU 1"));
  CHECK_THROWS_AS(tensor.clone(), sk::ConversionError);
  CHECK_THROWS_AS(tensor.to_vector<float>(), sk::ConversionError);
  CHECK_THROWS_AS(Tensor::zeros(tensor.properties()), sk::ConversionError);
  CHECK(tensor == tensor.transpose(0, 1).transpose(0, 1));
  CHECK(tensor != tensor.transpose(0, 1));
  CHECK(sk::detail::to_text(tensor) == "Tensor(shape=(4, 4), dtype=Float32, device=GPU:1)");
}

TEST_CASE("views") {
  const Tensor tensor = counting({2, 3});
  CHECK(tensor.view({3, 2}, {1, 3}, 0).to_vector<int>() == std::vector{0, 3, 1, 4, 2, 5});
  CHECK(tensor.view({2, 2}, {0, -2}, 5).to_vector<int>() == std::vector{5, 3, 5, 3});
  CHECK(tensor.slice(-1, 1, 3).to_vector<int>() == std::vector{1, 2, 4, 5});
  CHECK(tensor.slice(0, -1, 2).offset() == 3);
  CHECK(tensor.slice(0, 2, 2).bytes().empty());
  CHECK(tensor.reshape({-1, 2}) == counting({3, 2}));
  CHECK(tensor.reshape({6}).shares_storage(tensor));
  CHECK(tensor.transpose(0, 1).reshape({6}) == Tensor::from({0, 3, 1, 4, 2, 5}));
  CHECK(sk::detail::extent_of(tensor.view({2}, {-2}, 5)).data() == tensor.bytes().data() + 12);
  CHECK(sk::detail::extent_of(tensor.view({2}, {-2}, 5)).size() == 12);
  CHECK_THROWS_AS(tensor.reshape({-1, 4}), sk::ConversionError);
  CHECK_THROWS_AS(tensor.reshape({-1, -1}), sk::ConversionError);
  CHECK_THROWS_AS(tensor.slice(1, 0, 4), sk::NotFoundError);
  CHECK_THROWS_AS(tensor.transpose(0, 2), sk::NotFoundError);
}

TEST_CASE("a view outside its storage is refused, whatever overflows") {
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  const Tensor tensor = counting({6});
  for (const std::int64_t stride : {std::int64_t{6}, std::int64_t{-1}, most, -most - 1, most / 4}) {
    CHECK_THROWS_AS(tensor.view({2}, {stride}, 0), sk::ConversionError);
  }
  for (const std::int64_t offset : {std::int64_t{6}, std::int64_t{-1}, most, -most - 1, most / 4}) {
    CHECK_THROWS_AS(tensor.view({1}, {1}, offset), sk::ConversionError);
  }
  CHECK_THROWS_AS(tensor.view({most, 2}, {0, 0}, 0), sk::ConversionError);
  CHECK_THROWS_AS(tensor.view({-1}, {0}, 0), sk::ConversionError);
  CHECK_THROWS_AS(tensor.view({2}, {}, 0), sk::ConversionError);
  CHECK(Tensor::zeros({std::vector<int>(64, 1)}).numel() == 1);
  CHECK_THROWS_WITH(Tensor::zeros({std::vector<int>(65, 1)}), ContainsSubstring("at most 64"));
}

TEST_CASE("misaligned data is copied, without expanding what strides repeat") {
  const auto storage = sk::detail::allocate_storage(9, true);
  sk::detail::store_raw(storage->data + 5, 42);
  const Tensor packed = sk::detail::make_tensor(storage, DType::Int32, {2}, 1);
  CHECK(packed.data<int>()[1] == 42);
  CHECK(sk::detail::storage_of(packed) != storage);
  const Tensor repeated = sk::detail::make_tensor(storage, DType::Int32, {1000, 2}, {0, -1}, 5);
  CHECK(sk::detail::storage_of(repeated)->size == 8);
  CHECK(repeated.slice(0, 999, 1000).to_vector<int>() == std::vector{42, 0});
}

TEMPLATE_TEST_CASE("random views gather into C order", "", std::uint8_t, std::int16_t, float,
                   double, std::complex<double>) {
  std::mt19937 random(7);
  const auto between = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  const Tensor base = counting<TestType>({4000});
  for (int trial = 0; trial < 300; ++trial) {
    Shape shape;
    Shape strides;
    for (int axis = between(0, 7); axis > 0; --axis) {
      shape.push_back(between(1, 4));
      strides.push_back(between(-4, 8));
    }
    const Tensor view = base.view(shape, strides, 2000);
    const Tensor expected = Tensor::from(by_index<TestType>(view), shape);
    REQUIRE(view.clone() == expected);
    REQUIRE(view == expected);
  }
}

TEST_CASE("chunks are bounded, and in place when they can be") {
  const Tensor tensor = counting<double>({2, 301, 451});
  int calls = 0;
  sk::detail::for_each_chunk(tensor, [&](std::span<const std::byte> chunk) {
    CHECK(chunk.data() == tensor.bytes().data());
    ++calls;
  });
  CHECK(calls == 1);
  for (const Tensor& view :
       {tensor.transpose(1, 2), tensor.transpose(0, 2), tensor.slice(2, 1, 450),
        tensor.view({tensor.numel()}, {-1}, tensor.numel() - 1)}) {
    sk::detail::for_each_chunk(view, [](auto chunk) { CHECK(chunk.size() <= 1U << 20U); });
    Tensor expected = Tensor::from(by_index<double>(view), view.shape());
    CHECK(view == expected);
    expected.data<double>().back() = -1;
    CHECK(view != expected);
  }
}

TEST_CASE("equality is by bits") {
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  CHECK(Tensor::from({nan}) == Tensor::from({nan}));
  CHECK(Tensor::from({0.0F}) != Tensor::from({-0.0F}));
  CHECK(Tensor::from({0.0F}) != Tensor::from({0}));
  CHECK(counting({2, 3}) != counting({3, 2}));
}

TEST_CASE("text shows the first few values") {
  CHECK(sk::detail::to_text(counting<float>({2, 4}).transpose(0, 1)) ==
        "Tensor(shape=(4, 2), dtype=Float32, [0.0, 4.0, 1.0, 5.0, 2.0, 6.0, ...])");
  CHECK(sk::detail::to_text(Tensor::from({std::complex<float>(0.1F, -2)})) ==
        "Tensor(shape=(1,), dtype=Complex64, [0.1-2.0j])");
  CHECK(sk::detail::to_text(Tensor{}) == "Tensor()");
}
