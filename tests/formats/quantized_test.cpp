// quantized_test.cpp: what `LoadOptions::dtype` makes of quantized records.
#include <bit>
#include <cmath>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "formats/reading_support.hpp"
#include "statekit/tensor/quantized/blocks.hpp"
#include "support/model_files.hpp"

namespace statekit::testing {
namespace {

Value blocks_of_noise(std::string_view type, std::int64_t count) {
  const Shape shape = detail::ggml::shape_of_blocks(detail::ggml::decodable_type(type), {count});
  const std::string bytes = noise(static_cast<std::size_t>(shape.numel()));
  return Value::record(
      "gguf.Quantized",
      {{"type", type},
       {"shape", Value::tuple({count})},
       {"data", Tensor::from(std::vector<std::uint8_t>(bytes.begin(), bytes.end()))}});
}

Tensor dequantized(const Value& record, DType dtype = DType::Float32) {
  return from_value<Tensor>(record, {.dtype = dtype});
}

Value changed(Value record, const std::vector<Value::Item>& fields) {
  for (const auto& [name, value] : fields) record.set(name, value);
  return record;
}

Value by_tensor() {
  return Value::record("torch.quantized_tensor",
                       {{"values", Tensor::from<std::int8_t>({-128, 0, 1, 2, 3, 127}, {2, 3})},
                        {"dtype", "qint8"},
                        {"qscheme", "torch.per_tensor_affine"},
                        {"scale", 0.5},
                        {"zero_point", 1},
                        {"shape", Value::tuple({2, 3})}});
}

Value by_column() {
  return changed(by_tensor(), {{"qscheme", "torch.per_channel_affine"},
                               {"axis", 1},
                               {"scale", Tensor::from({1.0, 2.0, 0.1})},
                               {"zero_point", Tensor::from<std::int64_t>({0, 1, -1})}});
}

Value packed() {
  return changed(by_tensor(), {{"dtype", "quint4x2"},
                               {"strides", Value::tuple({3, 1})},
                               {"offset", 0},
                               {"values", Tensor::from<std::uint8_t>({0x21, 0x43, 0xF5})}});
}

TEST_CASE("Each type of block gives the bits that the gguf package gives") {
  // The same hash of what gguf.dequantize makes of the same noise.
  const std::vector<std::pair<std::string, std::uint64_t>> cases{
      {"Q4_0", 0xE6CBF1E4102BD800},  {"Q4_1", 0x2E1115A52D1E97B1},   {"Q5_0", 0x2ED885E55D2A1A00},
      {"Q5_1", 0xA9F37F5408F4D973},  {"Q8_0", 0xA895F4A5E2409B00},   {"Q2_K", 0x04651DBD29386E10},
      {"Q3_K", 0x3FD234D7E1454640},  {"Q4_K", 0x9B3AE78239141A64},   {"Q5_K", 0xCACF7703180A94A9},
      {"Q6_K", 0xB1EB931DAA915EB4},  {"IQ4_NL", 0x91C9F5457B4EA3C0}, {"IQ4_XS", 0x298E7F5BCBA5A80E},
      {"MXFP4", 0x22D6E57C0C800000},
  };
  for (const auto& [type, wanted] : cases) {
    CAPTURE(type);
    std::uint64_t hash = 0;
    for (const float number : dequantized(blocks_of_noise(type, 16384)).to_vector<float>())
      hash = hash * 31 + (std::isnan(number) ? 0 : std::bit_cast<std::uint32_t>(number));
    CHECK(hash == wanted);
  }
}

TEST_CASE("A tensor that takes several jobs is the same in any dtype, and in any part of it") {
  constexpr std::int64_t count = (1 << 20) + 2048 + 32;
  const Value record = blocks_of_noise("Q8_0", count);
  const Tensor floats = dequantized(record);
  CHECK(dequantized(record, DType::BFloat16) == floats.to(DType::BFloat16));

  const TempDir dir;
  write_whole(dir / "m.gguf", GgufFile().tensor("w", {count}, 8, noise(count / 32 * 34)).bytes());
  const auto lazy = read_lazily(dir / "m.gguf", {.dtype = DType::Float32}).at("w").as<Tensor>();
  for (const auto& [begin, end] : {std::pair(0, 1), {31, 33}, {5, 5}, {-4000, -7}, {-64, count}})
    CHECK(detail::read_now(lazy.slice(0, begin, end)) == floats.slice(0, begin, end));
}

TEST_CASE("torch's quantized tensors become floats, by tensor, by channel and from packed bits") {
  CHECK(dequantized(by_tensor()) == Tensor::from<float>({-64.5, -0.5, 0, 0.5, 1, 63}, {2, 3}));
  CHECK(dequantized(by_column()) == Tensor::from<float>({-128, -2, 0.2F, 2, 4, 12.8F}, {2, 3}));
  CHECK(dequantized(changed(by_column(), {{"axis", 0},
                                          {"scale", Value::list({1, 2.0})},
                                          {"zero_point", Value::list({0, 2})}})) ==
        Tensor::from<float>({-128, 0, 1, 0, 2, 250}, {2, 3}));
  CHECK(dequantized(packed(), DType::Float64) ==
        Tensor::from<double>({0, 0.5, 1, 1.5, 2, 7}, {2, 3}));

  const Value shared = Value::ref(by_tensor());
  const auto tied =
      from_value<std::vector<Tensor>>(Value::list({shared, shared}), {.dtype = DType::Float32});
  CHECK(tied[0].shares_storage(tied[1]));
}

TEST_CASE("A statekit file's quantized records are dequantized with their scales as stored") {
  const TempDir dir;
  const Value state = Value::dict({{"a", by_column()}, {"b", blocks_of_noise("Q4_K", 256)}});
  save(dir / "m.sk", state);
  const LoadOptions options{.dtype = DType::BFloat16};
  const auto wanted = from_value<Value>(state, options);
  CHECK(wanted.at("a") == dequantized(by_column()).to(DType::BFloat16));
  CHECK(load(dir / "m.sk", options) == wanted);
  CHECK(to_value(formats::load<std::map<std::string, Tensor>>(dir / "m.sk", options)) == wanted);
  CHECK(read_both_ways(dir / "m.sk", options).content == wanted);
}

TEST_CASE("A quantized record whose fields disagree is refused") {
  const Value blocks = blocks_of_noise("Q4_0", 32);
  const std::vector<std::pair<Value, std::string>> cases{
      {Value::record("gguf.Quantized"), "the shape of a quantized tensor, found no such field"},
      {changed(blocks, {{"shape", Value::tuple({64})}}), "expected 36 bytes for Q4_0"},
      {changed(blocks, {{"shape", Value::tuple({-32})}}), "(-32,)"},
      {changed(blocks, {{"data", grid_of_six()}}), "a tensor of UInt8, found one of Float32"},
      {changed(blocks, {{"type", 2}}), "the type of a quantized tensor, found int"},
      {changed(by_tensor(), {{"dtype", "qint4"}}), "a quantized dtype of torch, found 'qint4'"},
      {changed(by_tensor(), {{"shape", Value::tuple({7})}}), "values of shape (7,), found (2, 3)"},
      {changed(by_tensor(), {{"qscheme", "other"}}), "an affine qscheme, found 'other'"},
      {changed(by_column(), {{"axis", 0}}), "expected 2 numbers as scale, found 3"},
      {changed(by_column(), {{"axis", 2}}), "an axis of the shape (2, 3), found 2"},
      {changed(packed(), {{"shape", Value::tuple({7})}}), "expected the values of shape (7,)"},
      {changed(packed(), {{"offset", 1}}), "expected packed elements in C order"}};
  for (const auto& test : cases) {
    CHECK_THAT(message_of<ConversionError>([&] { dequantized(test.first); }),
               ContainsSubstring(test.second));
  }
}

}  // namespace
}  // namespace statekit::testing
