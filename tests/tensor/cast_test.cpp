// cast_test.cpp: Tensor::to.
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <vector>

#include "statekit/tensor/tensor.hpp"
#include "support/catch.hpp"

namespace sk = statekit;
using sk::DType;
using sk::Tensor;

namespace {

template <class To, class From>
To cast(From value) {
  return Tensor::from({value}).to(sk::dtype_of<To>).template to_vector<To>()[0];
}

template <class T>
constexpr T most = std::numeric_limits<T>::max();

}  // namespace

TEST_CASE("every pair of dtypes converts") {
  for (std::size_t from = 0; from < sk::detail::dtype_count; ++from) {
    for (std::size_t to = 0; to < sk::detail::dtype_count; ++to) {
      CAPTURE(from, to);
      const Tensor values = from == 0 || to == 0 ? Tensor::from({1, 1}) : Tensor::from({1, 2, 64});
      const Tensor converted = values.to(static_cast<DType>(from)).to(static_cast<DType>(to));
      REQUIRE(converted.dtype() == static_cast<DType>(to));
      REQUIRE(converted.to(DType::Int32) == values);
    }
  }
}

TEST_CASE("an integer keeps its value") {
  CHECK(cast<std::int8_t>(-128) == -128);
  CHECK(cast<std::uint64_t>(most<std::int64_t>) == most<std::uint64_t> / 2);
  CHECK(cast<float>(std::uint64_t{1} << 63U) == 0x1p63F);
  CHECK(cast<float>(-most<std::int64_t> - 1) == -0x1p63F);
  CHECK_THROWS_AS(cast<std::int8_t>(128), sk::ConversionError);
  CHECK_THROWS_AS(cast<std::int8_t>(-129), sk::ConversionError);
  CHECK_THROWS_AS(cast<std::uint64_t>(-1), sk::ConversionError);
  CHECK_THROWS_AS(cast<std::int64_t>(most<std::uint64_t>), sk::ConversionError);
  CHECK_THROWS_AS(cast<bool>(2), sk::ConversionError);
  CHECK_THROWS_AS(cast<float>((1 << 24) + 1), sk::ConversionError);
  CHECK_THROWS_AS(cast<double>(most<std::int64_t>), sk::ConversionError);
  CHECK_THROWS_AS(cast<double>(most<std::uint64_t>), sk::ConversionError);
  CHECK_THROWS_AS(cast<sk::float16>(70000), sk::ConversionError);
  CHECK_THROWS_AS(cast<sk::float8_e8m0fnu>(0), sk::ConversionError);
}

TEST_CASE("a float rounds once, to nearest even") {
  CHECK(Tensor::from({0.5, 1.5, 2.5, -0.4, -2.6}).to(DType::Int32) ==
        Tensor::from({0, 2, 2, 0, -3}));
  CHECK(cast<sk::bfloat16>(1 + 0x1p-8 + 0x1p-40).bits() == 0x3F81);
  CHECK(cast<std::uint64_t>(0x1p63) == std::uint64_t{1} << 63U);
  CHECK(std::isinf(cast<float>(1e300)));
  CHECK_THROWS_WITH(cast<int>(std::nan("")), ContainsSubstring("not a number"));
  CHECK_THROWS_AS(cast<std::int64_t>(0x1p63), sk::ConversionError);
  CHECK_THROWS_AS(cast<std::uint8_t>(255.5), sk::ConversionError);
  CHECK_THROWS_AS(cast<bool>(0.5), sk::ConversionError);
}

TEST_CASE("an imaginary part is kept or refused") {
  CHECK(cast<std::complex<double>>(std::complex<float>(1, 2)) == std::complex<double>(1, 2));
  CHECK_THROWS_WITH(cast<float>(std::complex<float>(1, 2)), ContainsSubstring("imaginary"));
}

TEST_CASE("a refusal names the element in C order") {
  Tensor tensor = Tensor::zeros({2, 1000}, DType::Int32);
  tensor.data<int>()[700] = 300;
  CHECK_THROWS_WITH(
      tensor.transpose(0, 1).to(DType::UInt8),
      "element 1400 of the Int32 tensor, 300, does not fit UInt8; it is out of range");
}

TEST_CASE("any bool byte but 0 is true") {
  const std::uint8_t byte = 200;
  CHECK(Tensor::borrow(&byte, {.shape = {1}, .dtype = DType::Bool}).to(DType::Int32) ==
        Tensor::from({1}));
}
