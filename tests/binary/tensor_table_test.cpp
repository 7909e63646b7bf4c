// tensor_table_test.cpp: torch's layouts, broadcasts and changing tensors in a message.
#include <array>
#include <cstdint>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "binary/samples.hpp"
#include "support/catch.hpp"

namespace binary_test {
namespace {

using sk::Shape;
using sk::detail::torch_strides_of;
using sk::detail::with_torch_strides;

constexpr std::size_t version_at = 4;

/// A view of the shape (3, 2), as torch would hand it over.
Tensor turned() {
  const Tensor view = Tensor::from<std::uint8_t>({0, 1, 2, 3, 4, 5}, {2, 3}).transpose(0, 1);
  return with_torch_strides(view, view.strides());
}

std::vector<std::string> lost_paths(const Value& state) {
  std::vector<std::string> paths;
  sk::encode(state, {.on_loss = [&](const std::vector<sk::SaveLoss>& losses) {
               for (const sk::SaveLoss& loss : losses) paths.push_back(loss.path);
             }});
  return paths;
}

TEST_CASE("A torch layout is recorded beside data in C order") {
  const std::string message = encoded(Value(turned()));
  CHECK(message[version_at] == 2);
  CHECK(split(message).tables == unhex("00 01 06 01 85 02 03 02 00 00 01 03"));

  const auto again = decoded(message).as<Tensor>();
  CHECK(again.data<std::uint8_t>()[1] == 3);
  REQUIRE(torch_strides_of(again) != nullptr);
  CHECK(*torch_strides_of(again) == Shape{1, 3});
  CHECK(encoded(Value(again)) == message);
  CHECK(encoded(Value(again.clone())) == message);
  CHECK(encoded(Value(again.contiguous()))[version_at] == 1);
  CHECK(encoded(Value(again.transpose(0, 1)))[version_at] == 1);
}

TEST_CASE("Torch strides are refused in version 1, and unless they are a dense permutation") {
  Parts parts = split(encoded(Value(turned())));
  CHECK_THAT(refusal(sealed(parts)), ContainsSubstring("the dtype number 133 is unknown"));
  parts.version = 2;
  CHECK(refusal(sealed(parts)) == "no error");
  const std::string head = parts.tables.substr(0, parts.tables.size() - 2);
  for (const std::uint64_t stride : {0ULL, 2ULL, 4ULL, 1ULL << 62U, ~0ULL}) {
    parts.tables = head + varint(1) + varint(stride);
    CHECK_THAT(refusal(sealed(parts)), ContainsSubstring("expected torch strides"));
  }
  parts.tables = head + varint(2) + varint(1);
  CHECK_THAT(refusal(sealed(parts)), ContainsSubstring("not the C ones"));
  parts.tables = head + varint(1);
  CHECK_THAT(refusal(sealed(parts)), ContainsSubstring("expected a varint"));
}

TEST_CASE("A tie is kept before a layout, which is then a loss") {
  const auto loaded = decoded(encoded(Value(turned()))).as<Tensor>();
  CHECK(lost_paths(Value::list({loaded, loaded})).empty());
  for (const Tensor& other : {loaded.slice(0, 0, 1), loaded.contiguous()}) {
    const Value state = Value::dict({{"w", loaded}, {"other", other}});
    CHECK(lost_paths(state) == std::vector<std::string>{"w"});
    CHECK(encoded(state)[version_at] == 1);
  }
}

TEST_CASE("A broadcast loads with the default limits, or its save says that it will not") {
  const Tensor row = Tensor::zeros({1024}, sk::DType::Float32);
  for (const std::int64_t rows : {1 << 10, 16 * 12 << 10, 1 << 19, 9 << 16, 10 << 16, 1 << 30}) {
    const Tensor mask = row.view({rows, 1024}, {0, 1}, 0);
    for (const Value& state : {Value::list({mask}), Value::list({mask, mask, mask})}) {
      CAPTURE(rows, state.size());
      const bool loads = refusal(encoded(state)) == "no error";
      CHECK(loads == (mask.nbytes() * state.size() <= std::size_t{9} << 28U));
      CHECK(lost_paths(state).empty() == loads);
    }
  }
  const Value mask = row.view({1 << 16, 1024}, {0, 1}, 0);
  CHECK_THAT(refusal(encoded(mask), {.limits = {.max_bytes = 1U << 20U}}),
             ContainsSubstring("raise limits.max_bytes"));
}

TEST_CASE("Empty elements that the default limits would refuse are a loss") {
  using Rows = std::vector<std::optional<std::array<double, 1 << 14>>>;
  CHECK_NOTHROW(sk::encode(Rows(100), {.strict = true}));
  const Rows rows(2100);
  CHECK_THROWS_WITH(sk::encode(rows, {.strict = true}), ContainsSubstring("limits.max_bytes"));
  CHECK_THROWS_WITH(sk::decode<Rows>(sk::encode(rows)), ContainsSubstring("limits.max_bytes"));
}

TEST_CASE("The checksum is of the bytes written, though the tensor changes meanwhile") {
  Tensor weight = Tensor::zeros({3 << 20}, sk::DType::Float32);
  std::stringstream file;
  // Progress is reported between a block's checksum and its write.
  sk::save(file, Value(weight), {.progress = [&](std::uint64_t /*done*/, std::uint64_t /*total*/) {
             const std::span<float> numbers = weight.data<float>();
             for (std::size_t at = 0; at < numbers.size(); at += 1000) ++numbers[at];
           }});
  CHECK(refusal(file.str()) == "no error");
}

}  // namespace
}  // namespace binary_test
