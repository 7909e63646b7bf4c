// shape_test.cpp: Shape and TensorProperties.
#include <cstdint>
#include <list>
#include <type_traits>
#include <vector>

#include "statekit/tensor/properties.hpp"
#include "support/catch.hpp"

namespace sk = statekit;
using sk::Shape;

static_assert(std::is_aggregate_v<sk::TensorProperties>);
static_assert(std::is_nothrow_move_constructible_v<Shape> && sizeof(Shape) == 56);

TEST_CASE("a shape is made from any integers") {
  const std::vector<unsigned> dims{2, 3};
  CHECK(Shape(dims) == Shape{2, 3});
  CHECK(Shape(std::list<int>{2, 3}) == Shape{dims.size(), 3});
  CHECK(Shape{0}.rank() == 1);
  CHECK_THROWS_AS(Shape{std::uint64_t{1} << 63U}, sk::ConversionError);
  CHECK(sk::detail::to_text(Shape{}) == "()");
  CHECK(sk::detail::to_text(Shape{2}) == "(2,)");
  CHECK(sk::detail::to_text(Shape{2, -1}) == "(2, -1)");
}

TEST_CASE("a shape keeps its dimensions on the way to the heap and back") {
  Shape shape;
  std::vector<std::int64_t> expected;
  for (std::int64_t dim = 0; dim < 40; ++dim) {
    shape.push_back(dim);
    expected.push_back(dim);
    Shape copy = shape;
    shape = Shape{1, 2, 3, 4, 5, 6, 7};
    shape = std::move(copy);
    REQUIRE(std::vector(shape.begin(), shape.end()) == expected);
  }
  while (!expected.empty()) {
    expected.pop_back();
    shape.resize_for_overwrite(expected.size());
    REQUIRE(std::vector(shape.begin(), shape.end()) == expected);
  }
}

TEST_CASE("numel is checked") {
  constexpr std::int64_t huge = std::int64_t{1} << 40U;
  CHECK(Shape{}.numel() == 1);
  CHECK(Shape{huge, 3}.numel() == 3 * huge);
  CHECK(Shape{huge, huge, 0}.numel() == 0);
  CHECK_THROWS_WITH((Shape{huge, huge}.numel()), ContainsSubstring("2^63"));
  CHECK_THROWS_WITH((Shape{0, -1}.numel()), ContainsSubstring("(0, -1)"));
}

TEST_CASE("properties have defaults and compare by value") {
  const sk::TensorProperties properties{{2, 3}};
  CHECK(properties == sk::TensorProperties{{2, 3}, sk::Device::CPU, sk::DType::Float32, 0});
  CHECK(properties != sk::TensorProperties{.shape = {2, 3}, .device_id = 1});
}
