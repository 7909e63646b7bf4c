// protobuf_test.cpp: MindSpore's .ckpt and Paddle's .meta, with files that the frameworks wrote.
#include <cstdint>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "formats/checkpoint_support.hpp"
#include "statekit/formats/mindspore.hpp"
#include "statekit/formats/paddle_meta.hpp"
#include "statekit/tensor/elements/cast.hpp"

namespace {

using namespace statekit;              // NOLINT(*-using-namespace)
using namespace statekit::testing;     // NOLINT(*-using-namespace)
using namespace std::string_literals;  // NOLINT(*-using-namespace)
using formats::load_mindspore;
using formats::load_paddle_meta;
using formats::save_paddle_meta;

/// A field of fewer than 128 bytes.
std::string field(int number, const std::string& content) {
  return std::string{static_cast<char>(number * 8 + 2), static_cast<char>(content.size())} +
         content;
}

std::string array_of(const std::string& dims, const std::string& type, const std::string& data) {
  return field(1, dims) + field(2, type) + field(3, data);
}

std::string record(const std::string& dims, const std::string& type, const std::string& data) {
  return field(1, field(1, "w") + field(2, array_of(dims, type, data)));
}

TEST_CASE("A checkpoint that MindSpore wrote gives every dtype, scalars and text") {
  const Value loaded = load_mindspore(framework_file("mindspore/all_kinds.ckpt"));
  CHECK(loaded.size() == 17);
  for (const char* name : {"int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
                           "float16", "bfloat16", "float32", "float64"}) {
    CHECK(loaded.at(name) == grid_of_six().to(parse_dtype(name)));
  }
  CHECK(loaded.at("bool") == Tensor::from<bool>({false, true, true, true, true, true}, {2, 3}));
  CHECK(loaded.at("scalar") == Tensor::from<float>({1.5F}, {}));
  CHECK(loaded.at("epoch") == Tensor::from<std::int64_t>({3}, {}));
  CHECK(loaded.at("label") == "résumé 字");
  CHECK(loaded.at("blank") == "");
}

TEST_CASE("MindSpore's slices are joined and its checksum is verified") {
  std::vector<float> ramp(600);
  std::iota(ramp.begin(), ramp.end(), 0.0F);
  const auto path = framework_file("mindspore/sliced_crc.ckpt");
  CHECK(load_mindspore(path).at("net.ramp") == Tensor::from(ramp, {20, 30}));

  const TempDir dir;
  std::string bytes = read_whole(path);
  bytes[500] ^= 1;
  write_whole(dir / "m", bytes);
  CHECK_THAT(message_of<DecodeError>([&] { load_mindspore(dir / "m"); }),
             ContainsSubstring("the checksum does not match"));
  CHECK(load_mindspore(dir / "m", {.verify_tensors = false}).size() == 2);
}

TEST_CASE("MindSpore's rarer records load") {
  const auto bytes = [](const std::vector<std::uint8_t>& values, const Shape& shape) {
    return Value(Tensor::from(values, shape));
  };
  const auto rows = [](const std::string& dims, const std::string& data) {
    return field(1, field(1, "w") + field(3, field(1, array_of(dims, "uint8", data))));
  };
  const std::vector<std::pair<std::string, Value>> cases{
      {record("\0"s, "Uint8", "\7"), bytes({7}, {})},
      {record("\0"s, "UInt8", ""), bytes({}, {0})},
      {record("", "random_op", "\xff"), Value::bytes("\xff")},
      {record("\2", "Int4", "\x21"),
       Value::record("mindspore.Int4", {{"shape", Value::tuple({2})}, {"data", bytes({33}, {1})}})},
      {record("\1", "HiFloat8", "\x21"),
       Value::record("mindspore.HiFloat8",
                     {{"shape", Value::tuple({1})}, {"data", bytes({33}, {1})}})},
      {rows("\1\2", "\1\2") + rows("\2\2", "\3\4\5\6") + "crc_num" + std::string(10, '\0'),
       Value::list({bytes({1, 2, 3, 4, 5, 6}, {3, 2})})}};
  const TempDir dir;
  for (const auto& [content, expected] : cases) {
    write_whole(dir / "m", content);
    CHECK(load_mindspore(dir / "m").at("w") == expected);
  }
}

TEST_CASE("A faulty MindSpore checkpoint is refused with its cause") {
  const std::string whole = record("\2", "Int8", "12");
  const std::vector<std::pair<std::string, std::string>> cases{
      {record("\3", "Int8", "12"), "w: expected 3 bytes for Int8 of shape (3,), found 2"},
      {record("\2", "Int?", "12"), "expected a dtype of MindSpore, found 'Int?'"},
      {whole + field(1, field(1, "v") + field(2, array_of("\1", "Int8", "1"))) + whole,
       "w: expected one tensor of this name, found two"},
      {whole + "crc_num" + std::string(10, '\0') + whole,
       "after its checksum, found 20 more bytes"},
      {record("", "str", "\xff\xff\xff\xff"), "expected a Unicode code point"},
      {whole + record("\2", "UInt8", "12"), "slices of one shape and type"},
      {whole + whole.substr(0, 9), "(offset 20); was the file cut short?"},
      {whole + "crc_num\0\0"s, "was the file cut short?"},
      {whole + field(2, "x"), "expected field 1, found field 2"},
      {whole + field(1, "\x08\x01"), "expected wire type 2 for field 1, found 0"},
      {read_whole(framework_file("mindspore/encrypted.ckpt")), "encrypted"},
      {"", "an empty file"}};
  const TempDir dir;
  for (const auto& [content, cause] : cases) {
    write_whole(dir / "m", content);
    CHECK_THAT(message_of<DecodeError>([&] { load_mindspore(dir / "m"); }),
               ContainsSubstring(cause));
  }
}

TEST_CASE("A Property is read and written byte for byte as Paddle does") {
  Property property;
  property.set_float("Net.rate", 1.5F);
  property.set_floats("Net.betas", {0.5F, -0.25F});
  property.set_int64("Net.seed", -(1LL << 40));
  property.set_int64s("Net.sizes", {1, -1, 1LL << 40});
  property.set_string("Net.label", "résumé");
  property.set_strings("Net.words", {"a", ""});
  property.set_floats("Net.none", {});
  const auto real = framework_file("paddle/all_kinds.meta");
  CHECK(load_paddle_meta(real) == property);
  const TempDir dir;
  save_paddle_meta(dir / "m", property);
  CHECK(read_whole(dir / "m") == read_whole(real));
}

TEST_CASE("A property file keeps tensors, empty lists and unnamed entries") {
  const TempDir dir;
  Property property;
  save_paddle_meta(dir / "m", property);
  CHECK(load_paddle_meta(dir / "m").empty());

  property.set_int64(0);
  property.set_string("", "\xff");
  property.set_strings("none", {});
  property.set_tensor("t", grid_of_six().transpose(0, 1));
  property.set_tensors("ts", {Tensor::zeros({0}, DType::Bool), Tensor::zeros({}, DType::BFloat16)});
  save_paddle_meta(dir / "m", property);
  CHECK(load_paddle_meta(dir / "m") == property);

  property.set_tensor("t", Tensor::zeros({1}, DType::Float8E5M2));
  CHECK_THAT(message_of<EncodeError>([&] { save_paddle_meta(dir / "m", property); }),
             EndsWith("m: t: a property file has no dtype for Float8E5M2"));
  CHECK_THAT(
      message_of<EncodeError>([&] { save_paddle_meta(dir / "m", Value::dict({{"a", true}})); }),
      ContainsSubstring("entries.a: expected a float"));
}

TEST_CASE("A strict save to a property file refuses what would change") {
  const TempDir dir;
  const Tensor from_torch = detail::with_torch_strides(grid_of_six(), {1, 2});
  const Value state = Value::dict({{"rate", 0.1}, {"half", 0.5}, {"w", from_torch}});
  CHECK_THAT(message_of<EncodeError>([&] { save_paddle_meta(dir / "m", state, {.strict = true}); }),
             ContainsSubstring("rate: a float is rounded") && ContainsSubstring("w: its strides") &&
                 !ContainsSubstring("half"));
  CHECK(dir.names().empty());
}

TEST_CASE("A property file may pack its lists, repeat a name and store typed elements") {
  const TempDir dir;
  const auto load = [&](const std::string& content) {
    write_whole(dir / "m", content);
    return load_paddle_meta(dir / "m");
  };
  const auto entry = [](const std::string& rest) {
    return field(1, field(1, "a") + "\x10" + rest);
  };
  const Property twice = load(entry("\7" + field(8, "\1\2") + field(15, "new")) + entry("\2"));
  CHECK(twice.get_int64s("a") == std::vector<std::int64_t>{1, 2});
  CHECK(twice.get_int64(1) == 0);

  const auto tensor = [&](const std::string& type, const std::string& data) {
    return load(entry("\4" + field(6, "\x10\x01\x18" + type + data))).get_tensor("a");
  };
  const std::string minus_one = std::string(9, '\xff') + "\1";
  CHECK(tensor("\3", field(5, minus_one)) == Tensor::from<std::int8_t>({-1}));
  CHECK(tensor("\x0a", field(4, "\0\0\xc0\x3f"s)) == Tensor::from<float>({1.5F}));
  CHECK(tensor("\x0f", field(5, "\x80\x7c")) == Tensor::from<float>({1.5F}).to(DType::Float16));
  CHECK_THAT(message_of<DecodeError>([&] { tensor("\2", field(5, minus_one)); }),
             ContainsSubstring("a: expected an element of UInt8, found the int -1"));
  CHECK_THAT(message_of<DecodeError>([&] { tensor("\x0e", ""); }), ContainsSubstring("of strings"));
  CHECK_THAT(message_of<DecodeError>([&] { load(entry("\5")); }),
             ContainsSubstring("the number 5"));
}

}  // namespace
