// dtype_test.cpp: element types, their names, and the narrow floats.
#include "statekit/tensor/dtype.hpp"

#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>

#include "support/catch.hpp"

namespace sk = statekit;
using sk::DType;

static_assert(static_cast<int>(DType::Float32) == 11 && static_cast<int>(DType::Float8E5M2) == 16);
static_assert(static_cast<std::size_t>(DType::Float8E8M0FNU) + 1 == sk::detail::dtype_count);
static_assert(sk::dtype_of<const long long> == DType::Int64);
static_assert(sk::parse_dtype("bf16") == DType::BFloat16);
static_assert(sk::float16(1.5).bits() == 0x3E00);

TEST_CASE("the table agrees with the element types, and every name parses") {
  for (std::size_t index = 0; index < sk::detail::dtype_count; ++index) {
    const auto dtype = static_cast<DType>(index);
    sk::detail::visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
      CHECK(sk::dtype_of<T> == dtype);
      CHECK(sk::item_size(dtype) == sizeof(T));
      CHECK(sk::detail::item_alignment(dtype) == alignof(T));
    });
    CHECK(sk::parse_dtype(sk::dtype_name(dtype)) == dtype);
    CHECK(sk::parse_dtype(sk::detail::dtype_info(dtype).array_name) == dtype);
    CHECK(sk::parse_dtype(sk::detail::dtype_info(dtype).short_name) == dtype);
  }
  CHECK_THROWS_AS(sk::item_size(static_cast<DType>(sk::detail::dtype_count)), sk::ConversionError);
}

TEST_CASE("parse_dtype takes the usual spellings and nothing else") {
  for (const char* text :
       {"float32", "FP32", "f32", "torch.float32", "torch.float", "np.float32"}) {
    CHECK(sk::parse_dtype(text) == DType::Float32);
  }
  CHECK(sk::parse_dtype("np.bool_") == DType::Bool);
  CHECK(sk::parse_dtype("torch.float8_e4m3fn") == DType::Float8E4M3FN);
  // ml_dtypes' float8_e4m3 is another format than the one that safetensors calls F8_E4M3.
  for (const char* text : {"", "_", "float3", "x.float32", "numpy.float", "F4", "float8_e4m3"}) {
    CHECK_FALSE(sk::detail::try_parse_dtype(text));
  }
  CHECK_THROWS_WITH(sk::parse_dtype("real"),
                    ContainsSubstring("'real'") && ContainsSubstring("bfloat16"));
}

TEMPLATE_TEST_CASE("a narrow float keeps every code and rounds ties to even", "", sk::float16,
                   sk::bfloat16, sk::float8_e4m3fn, sk::float8_e5m2, sk::float8_e4m3fnuz,
                   sk::float8_e5m2fnuz) {
  using Bits = decltype(TestType{}.bits());
  const auto value_of = [](unsigned code) {
    return static_cast<double>(TestType::from_bits(static_cast<Bits>(code)));
  };
  unsigned wrong = 0;
  for (unsigned code = 0; code < std::numeric_limits<Bits>::max(); ++code) {
    const double value = value_of(code);
    const double next = value_of(code + 1);
    if (std::isnan(value) ? !std::isnan(static_cast<float>(TestType(value)))
                          : TestType(value).bits() != code) {
      ++wrong;
    }
    if (!std::isfinite(value) || !std::isfinite(next) || value == 0) continue;
    const double tie = (value + next) / 2;
    if (TestType(tie).bits() != code + code % 2 ||
        TestType(std::nextafter(tie, value)).bits() != code ||
        TestType(std::nextafter(tie, next)).bits() != code + 1) {
      ++wrong;
    }
  }
  CHECK(wrong == 0);
  CHECK(TestType(value_of(1) / 2).bits() == 0);
  CHECK(TestType(std::nextafter(value_of(1) / 2, 1.0)).bits() == 1);
}

TEST_CASE("the narrow floats have their published ranges") {
  CHECK(sk::float16::from_bits(0x7BFF) == 65504.0F);
  CHECK(sk::float16::from_bits(1) == 0x1p-24F);
  CHECK(sk::float16(65520.0).bits() == 0x7C00);
  CHECK(sk::bfloat16(1.5).bits() == 0x3FC0);
  CHECK(sk::float8_e4m3fn::from_bits(0x7E) == 448.0F);
  CHECK(sk::float8_e4m3fn(1000.0).bits() == 0x7F);
  CHECK(sk::float8_e5m2::from_bits(0x7B) == 57344.0F);
  CHECK(sk::float8_e4m3fnuz::from_bits(0x7F) == 240.0F);
  CHECK(sk::float8_e4m3fnuz(-0.0).bits() == 0);
  CHECK(sk::float8_e5m2fnuz::from_bits(0xFF) == -57344.0F);
  CHECK(sk::float8_e8m0fnu::from_bits(0) == 0x1p-127F);
  CHECK(sk::float8_e8m0fnu::from_bits(254) == 0x1p127F);
  CHECK(sk::float8_e8m0fnu(1.4).bits() == 127);
  CHECK(sk::float8_e8m0fnu(-1.0).bits() == 0xFF);
}
