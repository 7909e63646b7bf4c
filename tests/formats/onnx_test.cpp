// onnx_test.cpp: the forms and places of ONNX's tensors, and what damage to each gives.
#include <complex>
#include <cstdint>
#include <filesystem>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "formats/reading_support.hpp"
#include "support/model_files.hpp"

namespace statekit::testing::onnx {
namespace {

std::string model_of(const std::string& initializer) { return model(field(5, initializer)); }

/// What an initializer of this type, shape and data loads as.
Value loaded(std::int64_t type, std::initializer_list<std::int64_t> dims, const std::string& data) {
  return read_bytes(model_of(tensor("w", type, dims, data))).content.at("w");
}

Value as_float(const Value& narrow) { return narrow.as<Tensor>().to(DType::Float32); }
Value one(float value) { return Tensor::from({value}, {}); }
std::string six_floats() { return raw<float>({0, 1, 2, 3, 4, 5}); }

std::string sparse_model(const std::string& indices,
                         std::initializer_list<std::int64_t> dims = {2, 2}) {
  return model(field(15, sparse(tensor("w", 1, {2}, field(4, raw<float>({5, 7}))), indices, dims)));
}

TEST_CASE("ONNX's elements may be raw, or in a typed field that is packed or not") {
  CHECK(loaded(1, {2, 3}, field(9, six_floats())) == grid_of_six());
  CHECK(loaded(1, {2, 3}, field(4, raw<float>({0, 1, 2, 3, 4})) + '\x25' + raw({5.0F})) ==
        grid_of_six());
  CHECK(loaded(1, {0, 3}, "") == Tensor::zeros({0, 3}, DType::Float32));
  CHECK(loaded(3, {3}, field(5, varints({-128, 127})) + number(5, -1)) ==
        Tensor::from<std::int8_t>({-128, 127, -1}));
  CHECK(loaded(7, {}, number(7, -5)) == Tensor::from<std::int64_t>({-5}, {}));
  CHECK(loaded(9, {2}, field(5, varints({1, 0}))) == Tensor::from({true, false}));
  CHECK(loaded(10, {1}, number(5, 0xC000)) == Tensor::from({float16(-2)}));
  CHECK(loaded(12, {1}, number(11, 4000000000)) == Tensor::from({4000000000U}));
  CHECK(loaded(13, {1}, number(11, -1)) == Tensor::from({~std::uint64_t{0}}));
  CHECK(loaded(15, {1}, field(10, raw({1.0, 2.0}))) == Tensor::from({std::complex(1.0, 2.0)}));
  CHECK(loaded(19, {1}, number(5, 0x3C)) == Tensor::from({float8_e5m2(1)}));
  CHECK(loaded(8, {2, 1}, field(6, "a") + field(6, "\xFF")) ==
        Value::list({Value::list({"a"}), Value::list({Value::bytes("\xFF")})}));
}

TEST_CASE("ONNX's elements of under 8 bits keep their values in a byte each") {
  CHECK(loaded(21, {3}, field(9, "\xF1\x08")) == Tensor::from<std::uint8_t>({1, 15, 8}));
  CHECK(loaded(22, {3}, field(5, varints({0xF1, 8}))) == Tensor::from<std::int8_t>({1, -1, -8}));
  CHECK(loaded(26, {5}, field(9, "\xE4\x02")) == Tensor::from<std::int8_t>({0, 1, -2, -1, -2}));
  CHECK(as_float(loaded(23, {4}, field(9, "\x71\xD8"))) == Tensor::from<float>({0.5, 6, -0.0, -3}));
  // The codes 1, 31 and 40, packed and then one to a number.
  CHECK(as_float(loaded(27, {3}, field(9, "\xC1\x87\x02"))) ==
        Tensor::from<float>({0.125, 7.5, -1}));
  CHECK(as_float(loaded(28, {3}, field(5, varints({1, 31, 40})))) ==
        Tensor::from<float>({0.0625, 28, -0.5}));
}

TEST_CASE("An ONNX type that is newer than statekit loads as its bytes") {
  CHECK(loaded(77, {9}, field(9, "\1\2")) ==
        Value::record("onnx.raw_tensor", {{"data_type", 77},
                                          {"shape", Value::tuple({9})},
                                          {"data", Tensor::from<std::uint8_t>({1, 2})}}));
}

TEST_CASE("A sparse initializer is dense, by either kind of indices") {
  const Value dense = Value::dict({{"w", Tensor::from<float>({0, 5, 7, 0}, {2, 2})}});
  CHECK(read_bytes(sparse_model(tensor("", 7, {2}, field(7, varints({1, 2}))))).content == dense);
  CHECK(
      read_bytes(sparse_model(tensor("", 3, {2, 2}, field(9, raw<char>({0, 1, 1, 0}))))).content ==
      dense);
  const std::string words =
      sparse(tensor("w", 8, {1}, field(6, "b")), tensor("", 7, {1}, number(7, 1)), {2});
  CHECK(read_bytes(model(field(15, words))).content.at("w") == Value::list({"", "b"}));
}

TEST_CASE("Tensors outside the main graph's initializers are named for where they are") {
  const auto holding = [](float value) {
    return constant("value", field(5, scalar("unused", value)));
  };
  const std::string branch = field(1, holding(2)) + field(5, scalar("w", 3));
  const std::string graph =
      field(1, holding(1)) + field(1, node("If", "choice", "then_branch", field(6, branch))) +
      field(1, node("Custom", "", "parts", field(10, scalar("", 4)) + field(10, scalar("", 5)))) +
      field(1, constant("value_ints", field(8, varints({1, -2})))) +
      field(1, constant("value_string", field(4, "text"))) + field(1, constant("value_float", "")) +
      field(5, scalar("w", 6)) + field(5, scalar("w", 7)) + field(5, scalar("constants.out#2", 8));
  const std::string function = field(1, "Scale") + field(10, "my.ops") + field(7, holding(9)) +
                               field(7, constant("value_float", field(21, "given"))) +
                               field(11, field(1, "factor") + field(5, scalar("", 10)));
  const std::string training = field(2, field(5, scalar("rate", 11)));
  CHECK(read_bytes(model(graph) + field(20, training) + field(25, function)).content ==
        Value::dict({{"w", one(7)},
                     {"w#2", one(6)},
                     {"constants.out#2", one(8)},
                     {"constants.out", one(1)},
                     {"nodes.choice.then_branch.constants.out", one(2)},
                     {"nodes.choice.then_branch.w", one(3)},
                     {"nodes.Custom_2.parts.0", one(4)},
                     {"nodes.Custom_2.parts.1", one(5)},
                     {"constants.out#3", Tensor::from<std::int64_t>({1, -2})},
                     {"constants.out#4", "text"},
                     {"constants.out#5", one(0)},
                     {"functions.my.ops.Scale.constants.out", one(9)},
                     {"functions.my.ops.Scale.factor", one(10)},
                     {"training_info.0.algorithm.rate", one(11)}}));
}

TEST_CASE("What an ONNX model says of itself is metadata") {
  const auto [content, metadata, format] = read_bytes(
      model("") + field(2, "me") + pair(14, "labels", "cat") + pair(14, "ir_version", "x"));
  CHECK(format == "onnx");
  CHECK(metadata == Value::dict({{"ir_version", 10},
                                 {"producer_name", "me"},
                                 {"labels", "cat"},
                                 {"opset_import", Value::dict({{"", 21}})},
                                 {"metadata_props.ir_version", "x"}}));
}

TEST_CASE("External data is read from beside the model, and from nowhere else") {
  const TempDir dir;
  std::filesystem::create_directories(dir / "model/data");
  write_whole(dir / "model/data/w.bin", "abc" + six_floats());
  write_whole(dir / "outside.bin", six_floats());
  std::filesystem::create_symlink("../outside.bin", dir / "model/link.bin");
  const std::filesystem::path path = dir / "model/m.onnx";
  const auto write = [&](const std::string& place) {
    write_whole(path, model_of(tensor("w", 1, {2, 3}, place)));
  };
  write(external("data/w.bin", "3") + pair(13, "length", "24"));
  CHECK(read_both_ways(path).content.at("w") == grid_of_six());
  CHECK(formats::load_onnx(path, {.dtype = DType::Float16}).at("w") ==
        grid_of_six().to(DType::Float16));
  std::istringstream stream(read_whole(path));
  CHECK_THAT(message_of<DecodeError>([&] { formats::load(stream); }),
             ContainsSubstring("load it by its path"));

  const std::vector<std::pair<std::string, std::string>> cases{
      {external("../outside.bin"), "w: expected a file inside the folder, found '../outside.bin'"},
      {external((dir / "outside.bin").string()), "expected a file inside the folder"},
      {external("link.bin"), "a link that leaves it"},
      {external("data"), "no regular file"},
      {external("data/w.bin", "4"), "needs 24 bytes at offset 4 of 'data/w.bin', which has 27"},
      {external("data/w.bin", "-1"),
       "expected a number as the offset of external data, found '-1'"},
      {external("data/w.bin") + pair(13, "length", "20"), "expected 24 bytes for FLOAT"}};
  for (const auto& [place, cause] : cases) {
    write(place);
    CHECK_THAT(message_of<DecodeError>([&] { formats::load(path); }), ContainsSubstring(cause));
    CHECK_THAT(message_of<DecodeError>([&] { read_lazily(path); }), ContainsSubstring(cause));
  }
  write(external("gone.bin"));
  CHECK_THAT(message_of<IoError>([&] { formats::load(path); }), ContainsSubstring("gone.bin"));
}

TEST_CASE("An ONNX model that is cut anywhere is refused") {
  const std::string whole = model_of(tensor("w", 1, {2, 3}, field(9, six_floats())));
  for (std::size_t size = 1; size < whole.size(); ++size)
    CHECK_THAT(refusal_of(whole.substr(0, size), "m.onnx"),
               ContainsSubstring("was the file cut short?"));
  CHECK_THAT(refusal_of("(not found)", "m.onnx"), ContainsSubstring("found text"));
}

TEST_CASE("What is wrong in an ONNX model is named") {
  const auto with = [](std::int64_t type, std::int64_t count, const std::string& data) {
    return model_of(tensor("w", type, {count}, data));
  };
  const auto at = [](std::initializer_list<std::int64_t> indices) {
    return sparse_model(tensor("", 7, {std::ssize(indices)}, field(7, varints(indices))));
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {with(1, 5, field(9, six_floats())),
       "w: expected 20 bytes for FLOAT of shape (5,), found 24"},
      {with(1, 5, field(4, six_floats())),
       "w: expected 5 numbers for FLOAT of shape (5,), found 6"},
      {with(1, 1, number(7, 1)), "expected 1 numbers for FLOAT of shape (1,), found 0"},
      {with(1, 1 << 30, ""), "expected 1073741824 or more bytes"},
      {with(1, -1, ""), "(-1,)"},
      {with(2, 1, number(5, 256)), "expected a number of 8 bits for UINT8, found 256"},
      {with(8, 2, field(6, "a")), "expected 2 strings"},
      {with(8, 1, field(9, "a")), "expected strings in string_data"},
      {with(0, 1, ""), "expected a data type, found 0"},
      {with(77, 1, number(5, 1)), "expected a data type from 1 to 28, found 77"},
      {with(1, 1, field(3, "")), "found a segment"},
      {with(1, 1, number(9, 1)), "expected wire type 2 for field 9"},
      {model_of(scalar("\xFF", 1)), "expected a name in UTF-8"},
      {at({1, 4}), "w: expected an index from 0 to 3, found 4"},
      {at({1, 1}), "expected indices that ascend"},
      {at({1}), "expected indices for 2 values"},
      {sparse_model(scalar("", 1)), "their integer indices"}};
  for (const auto& [bytes, cause] : cases) CHECK_THAT(refusal_of(bytes), ContainsSubstring(cause));
}

TEST_CASE("Damage to one tensor's typed field leaves the others readable") {
  const TempDir dir;
  write_whole(dir / "m.onnx", model(field(5, tensor("bad", 7, {1}, field(7, "\x80"))) +
                                    field(5, scalar("good", 1))));
  const Value lazy = read_lazily(dir / "m.onnx");
  CHECK(lazy.at("good") == one(1));
  CHECK_THAT(message_of<DecodeError>([&] { detail::read_now(lazy.at("bad").as<Tensor>()); }),
             ContainsSubstring("a field runs past the end"));
}

}  // namespace
}  // namespace statekit::testing::onnx
