// gguf_test.cpp: GGUF's keys, tensors and parts, and what damage to each gives.
#include <cstdint>
#include <filesystem>
#include <map>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "formats/reading_support.hpp"
#include "support/model_files.hpp"

namespace statekit::testing {
namespace {

constexpr std::uint32_t f32 = 0;
constexpr std::uint32_t q8_0 = 8;
constexpr std::uint32_t tq2_0 = 35;

/// A block of Q8_0 whose elements are all 1.5.
std::string block_of(const GgufFile& file) {
  return file.number(float16(0.5).bits()) + std::string(32, '\3');
}

Tensor filled(const Shape& shape) {
  return Tensor::from(std::vector<float>(static_cast<std::size_t>(shape.numel()), 1.5F), shape);
}

GgufFile with_scalar(std::string_view name, float value) {
  return GgufFile().tensor(name, {}, f32, raw({value}));
}

TEST_CASE("GGUF's keys of every type are metadata, in either version and byte order") {
  const std::uint32_t version = GENERATE(2U, 3U);
  GgufFile file{.big_endian = GENERATE(false, true), .version = version};
  const std::string words = file.array(8, 2, file.text("a") + file.text("\xFF"));
  file.key("u8", 0, "\xFE").key("i8", 1, "\xFE").key("yes", 7, "\1");
  file.key("u16", 2, file.number<std::uint16_t>(65534))
      .key("i16", 3, file.number<std::int16_t>(-2));
  file.key("u32", 4, file.number(4000000000U)).key("i32", 5, file.number(-70000));
  file.key("u64", 10, file.number(~std::uint64_t{1})).key("i64", 11, file.number<std::int64_t>(-2));
  file.key("f32", 6, file.number(0.25F)).key("f64", 12, file.number(0.1));
  file.key("text", 8, file.text("caf\xC3\xA9"));
  file.key("nested", 9, file.array(9, 2, words + file.array(6, 0, "")));
  const auto [content, metadata, format] = read_bytes(file.bytes());
  CHECK(format == "gguf");
  CHECK(content == Value::dict());
  CHECK(metadata == Value::dict({{"u8", 254},
                                 {"i8", -2},
                                 {"yes", true},
                                 {"u16", 65534},
                                 {"i16", -2},
                                 {"u32", 4000000000U},
                                 {"i32", -70000},
                                 {"u64", ~std::uint64_t{1}},
                                 {"i64", -2},
                                 {"f32", 0.25},
                                 {"f64", 0.1},
                                 {"text", "caf\xC3\xA9"},
                                 {"nested", Value::list({Value::list({"a", Value::bytes("\xFF")}),
                                                         Value::list()})}}));
}

TEST_CASE("GGUF's tensors are in C order, at any alignment and in either byte order") {
  const std::uint32_t alignment = GENERATE(1U, 24U, 32U, 4096U);
  GgufFile file{.big_endian = GENERATE(false, true), .alignment = alignment};
  if (alignment != 32) file.key("general.alignment", 4, file.number(alignment));
  std::string grid;
  for (const float number : grid_of_six().to_vector<float>()) grid += file.number(number);
  file.tensor("i8", {1}, 24, "\xFF")
      .tensor("grid", {3, 2}, f32, grid)
      .tensor("none", {0, 2}, 1, "");
  file.tensor("bf16", {1}, 30, file.number(bfloat16(2).bits()))
      .tensor("f64", {}, 28, file.number(0.1));
  file.tensor("i64", {1}, 27, file.number<std::int64_t>(-5))
      .tensor("q", {32}, q8_0, block_of(file));
  const Value content = read_bytes(file.bytes()).content;
  CHECK(content.at("grid") == grid_of_six());
  CHECK(content.at("i8") == Tensor::from<std::int8_t>({-1}));
  CHECK(content.at("none") == Tensor::zeros({2, 0}, DType::Float16));
  CHECK(content.at("bf16") == Tensor::from({bfloat16(2)}));
  CHECK(content.at("f64") == Tensor::from({0.1}, {}));
  CHECK(content.at("q").contains("big_endian") == file.big_endian);
  const Value cast = read_bytes(file.bytes(), {.dtype = DType::Float16}).content;
  CHECK(cast.at("q") == filled({32}).to(DType::Float16));
  CHECK(cast.at("grid") == grid_of_six().to(DType::Float16));
  CHECK(cast.at("i64") == Tensor::from<std::int64_t>({-5}));
}

TEST_CASE("A quantized tensor is a record of its blocks, and one of a new type hides no other") {
  GgufFile file;
  file.tensor("new", {7}, 99, "abc").tensor("ternary", {256, 2}, tq2_0, noise(132));
  file.tensor("fc.weight", {32, 2}, q8_0, block_of(file) + block_of(file));
  const TempDir dir;
  write_whole(dir / "m.gguf", file.bytes());
  const Value content = read_both_ways(dir / "m.gguf").content;
  CHECK(content == formats::load_gguf(dir / "m.gguf"));
  const std::string blocks = noise(132);
  CHECK(content.at("ternary") ==
        Value::record(
            "gguf.Quantized",
            {{"type", "TQ2_0"},
             {"shape", Value::tuple({2, 256})},
             {"data",
              Tensor::from(std::vector<std::uint8_t>(blocks.begin(), blocks.end()), {2, 66})}}));
  CHECK(content.at("new").at("type") == "99");
  CHECK(content.at("new").at("data").as<Tensor>().shape() == Shape{32});

  const LoadOptions options{.dtype = DType::Float32};
  CHECK_THAT(message_of<DecodeError>([&] { formats::load(dir / "m.gguf", options); }),
             ContainsSubstring("new: cannot dequantize the GGUF type 99"));
  const Value lazy = read_lazily(dir / "m.gguf", options);
  CHECK(lazy.at("fc.weight") == filled({2, 32}));
  const auto ternary = lazy.at("ternary").as<Tensor>();
  CHECK(ternary.shape() == Shape{2, 256});
  CHECK_THAT(message_of<DecodeError>([&] { detail::read_now(ternary); }),
             ContainsSubstring("cannot dequantize the GGUF type TQ2_0"));
}

TEST_CASE("Any part of a split model gives the whole, and a wrong or missing part is named") {
  const TempDir dir;
  const auto part = [&](int number) {
    return dir / detail::concat("m-0000", number, "-of-00003.gguf");
  };
  write_whole(part(1), GgufFile().key("general.name", 0, "\7").split(0, 3, 2).bytes());
  write_whole(part(2), with_scalar("a", 1).split(1, 3, 2).bytes());
  write_whole(part(3), with_scalar("b", 2).split(2, 3, 2).bytes());
  for (const int number : {1, 3}) {
    const formats::Document document = read_both_ways(part(number));
    CHECK(document.content ==
          Value::dict({{"a", Tensor::from({1.0F}, {})}, {"b", Tensor::from({2.0F}, {})}}));
    CHECK(document.metadata.at("general.name") == 7);
  }

  const std::vector<std::pair<std::string, std::string>> cases{
      {with_scalar("b", 2).split(1, 3, 2).bytes(), "00003-of-00003.gguf: expected part 3 of 3"},
      {with_scalar("b", 2).split(2, 3, 9).bytes(), "of a model of 9 tensors"},
      {with_scalar("a", 2).split(2, 3, 2).bytes(), "a: expected one tensor of this name"},
      {GgufFile().split(2, 3, 2).bytes(), "expected 2 tensors in all parts, found 1"},
      {"<html>", "expected a GGUF file, found an HTML page"}};
  for (const auto& [bytes, cause] : cases) {
    write_whole(part(3), bytes);
    CHECK_THAT(message_of<DecodeError>([&] { formats::load(part(1)); }), ContainsSubstring(cause));
  }
  std::filesystem::remove(part(3));
  CHECK_THAT(message_of<IoError>([&] { formats::load(part(1)); }),
             ContainsSubstring("m-00003-of-00003.gguf"));
  CHECK_THAT(refusal_of(read_whole(part(1))), ContainsSubstring("found part 1 of 3"));
  std::istringstream stream(read_whole(part(1)));
  CHECK_THAT(message_of<DecodeError>([&] { formats::load(stream); }),
             ContainsSubstring("load it by its path"));
  CHECK(read_bytes(with_scalar("merged", 1).split(0, 0, 1).bytes()).content.size() == 1);
}

TEST_CASE("A GGUF file that is cut anywhere is refused") {
  GgufFile file;
  file.key("words", 9, file.array(8, 1, file.text("word")));
  const std::string whole =
      file.tensor("a", {2}, f32, raw({1.0F, 2.0F})).tensor("q", {32}, q8_0, block_of(file)).bytes();
  for (std::size_t size = 4; size < whole.size(); ++size)
    CHECK_THAT(refusal_of(whole.substr(0, size)), ContainsSubstring("was the file cut short?"));
}

TEST_CASE("What is wrong in a GGUF file is named") {
  const GgufFile plain;
  const auto listed = [](const std::vector<std::uint64_t>& dims, std::uint32_t type,
                         std::uint64_t offset) {
    return GgufFile().tensor("a", {16}, f32, noise(64)).entry("b", dims, type, offset);
  };
  const std::vector<std::pair<GgufFile, std::string>> cases{
      {{.version = 1}, "version 2 or 3, found version 1"},
      {{.big_endian = true, .version = 4}, "found version 4"},
      {GgufFile().key("k", 13, "x"), "k: expected the type of a value, from 0 to 12, found 13"},
      {GgufFile().key("k", 7, "\2"), "expected a bool, 0 or 1, found 2"},
      {GgufFile().key("k", 0, "a").key("k", 0, "b"), "k: expected one key of this name"},
      {GgufFile().key("\xFF", 0, "a"), "expected a name in UTF-8"},
      {GgufFile().key("general.alignment", 4, plain.number(0)),
       "general.alignment: expected a power"},
      {GgufFile().key("general.alignment", 8, plain.text("8")), "general.alignment: expected"},
      {GgufFile().key("split.count", 8, plain.text("8")), "split.count: expected"},
      {GgufFile().split(3, 3, 0), "found part 4 of 3"},
      {listed({1}, f32, 32), "a: needs 64 bytes, but 'b' starts after 32"},
      {listed({1}, f32, 4), "b: expected an offset that is a multiple of 32, found 4"},
      {listed({1}, f32, ~std::uint64_t{31}), "b: needs 4 bytes, 0 remain"},
      {listed({1}, 99, 64), "b: needs 1 bytes, 0 remain"},
      {listed({33}, q8_0, 64), "whole blocks of 32 for Q8_0, found the shape (33,)"},
      {listed({~std::uint64_t{0}}, f32, 64), "expected a dimension below 2^63"},
      {listed({1ULL << 32U, 1ULL << 32U}, f32, 64), "fewer than 2^63 bytes"},
      {listed(std::vector<std::uint64_t>(65, 1), f32, 64), "at most 64 dimensions, found 65"}};
  for (const auto& [file, cause] : cases)
    CHECK_THAT(refusal_of(file.bytes()), ContainsSubstring(cause));
}

}  // namespace
}  // namespace statekit::testing
