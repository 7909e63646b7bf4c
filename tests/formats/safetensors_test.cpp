// safetensors_test.cpp: single files, shards, and dotted keys read into nested types.
#include <sys/resource.h>

#include <csignal>
#include <limits>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "formats/checkpoint_support.hpp"
#include "statekit/formats/sharded.hpp"

namespace {

using namespace statekit;           // NOLINT(*-using-namespace)
using namespace statekit::testing;  // NOLINT(*-using-namespace)
namespace fs = std::filesystem;
using formats::load_safetensors;
using formats::load_sharded;
using formats::save_safetensors;
using formats::save_sharded;

TEST_CASE("safetensors keeps the order of keys, and lays the data out widest first") {
  const TempDir dir;
  const Value state = Value::dict({{"b", Tensor::from<std::int8_t>({7})},
                                   {"a", Value::list({Tensor::from<std::int16_t>({0x0201}, {})})}});
  save_safetensors(dir / "m", state, {.metadata = {{"z", "1"}, {"y", "\n"}}});
  CHECK(read_whole(dir / "m") ==
        safetensors_bytes(R"({"__metadata__":{"y":"\n","z":"1"},)"
                          R"("b":{"dtype":"I8","shape":[1],"data_offsets":[2,3]},)"
                          R"("a.0":{"dtype":"I16","shape":[],"data_offsets":[0,2]}}   )",
                          "\x01\x02\x07"));
  const Value loaded = load_safetensors(dir / "m");
  CHECK(loaded == flatten(state));
  CHECK(loaded.items()[0].first == "b");
}

TEST_CASE("safetensors tensors view the file, unless they are small or misaligned") {
  const TempDir dir;
  std::vector<float> counts(60'000);
  std::iota(counts.begin(), counts.end(), 0.0F);
  const Tensor large = Tensor::from(counts, {200, 300});
  const Value state =
      Value::dict({{"a", large.transpose(0, 1)}, {"b", large}, {"c", grid_of_six()}});
  save_safetensors(dir / "m", state);
  const Value loaded = load_safetensors(dir / "m");
  const auto first = loaded.at("a").as<Tensor>();
  CHECK(first.bytes().data() + first.nbytes() == loaded.at("b").as<Tensor>().bytes().data());
  CHECK_FALSE(first.shares_storage(loaded.at("b").as<Tensor>()));
  save_safetensors(dir / "m", loaded);
  CHECK(loaded == state);

  write_whole(dir / "m", safetensors_bytes(R"( {"a":{"dtype":"I32","shape":[1],"x":[{}],)"
                                           R"("data_offsets":[0,4]},"__metadata__":null} )",
                                           std::string("\x05\0\0\0", 4)));
  CHECK(load_safetensors(dir / "m").at("a").as<Tensor>().data<std::int32_t>()[0] == 5);
}

TEST_CASE("safetensors keeps plain leaves, and refuses what it cannot give back") {
  const TempDir dir;
  const Value state = Value::dict({{"epoch", 3},
                                   {"rate", 2.0},
                                   {"best", std::numeric_limits<double>::infinity()},
                                   {"run", Value::dict({{"name", "a\"b"}, {"seed", ~0ULL}})},
                                   {"rest", Value::list({true, nullptr, Value::dict()})},
                                   {"w", grid_of_six()}});
  save_safetensors(dir / "m", state);
  CHECK(unflatten(load_safetensors(dir / "m")) == state);

  const std::vector<std::pair<Value, std::string>> cases{
      {Value::dict({{"a", Value::list({Value::set_of({1})})}}), "m: a.0: expected a tensor"},
      {Value::dict({{"a", Tensor()}}), "m: a: expected a tensor with data"},
      {Value::dict({{"a", Tensor::zeros({1}, DType::Complex128)}}), "no dtype for Complex128"},
      {Value::dict({{"__metadata__", grid_of_six()}}), "reserves this name"},
      {Value::dict({{"note", 1}}), "note: a value that is no tensor goes in the metadata"},
      {Value::dict({{"a.0", 1}, {"a", Value::list({1})}}), "'a.0' twice"},
      {grid_of_six(), "found tensor"}};
  for (const auto& test : cases) {
    CHECK_THAT(message_of<EncodeError>(
                   [&] { save_safetensors(dir / "m", test.first, {.metadata = {{"note", ""}}}); }),
               ContainsSubstring(test.second));
  }
  CHECK(unflatten(load_safetensors(dir / "m")) == state);
}

TEST_CASE("A faulty safetensors file is refused with its cause") {
  const auto entry = [](const char* name, const char* dtype, const char* shape, const char* at) {
    return detail::concat("\"", name, R"(":{"dtype":")", dtype, R"(","shape":[)", shape,
                          R"(],"data_offsets":[)", at, "]}");
  };
  const auto file = [](const std::string& members) {
    return safetensors_bytes("{" + members + "}", "1234");
  };
  const std::string whole = entry("a", "U8", "4", "0,4");
  const std::vector<std::pair<std::string, std::string>> cases{
      {file(entry("a", "F4", "8", "0,4")), "a: cannot hold the dtype F4"},
      {file(entry("a", "f32", "1", "0,4")), "expected a dtype of safetensors, found 'f32'"},
      {file(entry("a", "U8", "5", "0,4")), "expected offsets 5 bytes apart"},
      {file(entry("a", "U8", "-4", "0,4")), "expected counts in 'shape'"},
      {file(entry("a", "U8", "4.0", "0,4")), "expected counts in 'shape'"},
      {file(entry("a", "U8", "4294967296,4294967296", "0,0")), "fewer than 2^63 bytes"},
      {file(entry("a", "U8", "8", "0,8")), "a: needs 8 bytes, 4 remain"},
      {file(entry("a", "U8", "2", "2,4")), "a gap"},
      {file(entry("a", "U8", "2", "0,2")), "found 2 more bytes"},
      {file(whole + "," + entry("b", "U8", "4", "0,4")), "an overlap"},
      {file(whole + "," + whole), "'a' twice"},
      {file(whole + R"(,"__metadata__":{"statekit.values":"[\"x\"]"})"), "whose 'x' is a str"},
      {file(whole + R"(,"__metadata__":{"epoch":3})"), "expected a string for 'epoch', found 3"},
      {file(whole + R"(,"__metadata__":{"statekit.values":"[\"x\"]","x":"[1]"})"), "a leaf"},
      {file(R"("a":3)"), "a: expected an object whose 'dtype'"},
      {file(R"("a":)" + std::string(100000, '[')), "raise limits.max_depth"},
      {file("\"\x1b[31m"), "is the file damaged?"},
      {safetensors_bytes(std::string("{}\0x", 4)), "a NUL byte"},
      {file(whole).substr(0, 20), "was the file cut short?"},
      {std::string("\xff\xff\xff\x7f\0\0\0\0{}", 10), "limit of 100000000 bytes"},
      {"<html>", "found an HTML page"}};
  const TempDir dir;
  for (const auto& [bytes, cause] : cases) {
    write_whole(dir / "m", bytes);
    CHECK_THAT(message_of<DecodeError>([&] { load_safetensors(dir / "m"); }),
               ContainsSubstring(cause));
  }
}

Value three_tensors(float first) {
  return Value::dict({{"a", Tensor::from<float>({first})},
                      {"step", 1},
                      {"b", Tensor::from<float>({2})},
                      {"c", Tensor::zeros({1000}, DType::Float32)}});
}

TEST_CASE("Shards are cut by size, and replace those of the last save") {
  const TempDir dir;
  const fs::path index = dir / "m.safetensors.index.json";
  for (const float first : {1.0F, 5.0F}) {
    save_sharded(index, three_tensors(first), {.max_shard_size = 8});
    CHECK(dir.names() == std::vector<std::string>{"m-00001-of-00002.safetensors",
                                                  "m-00002-of-00002.safetensors",
                                                  "m.safetensors.index.json"});
    CHECK(load_sharded(index) == three_tensors(first));
  }
  save_sharded(index, load_sharded(index));
  CHECK(dir.names().size() == 2);
  CHECK(load_sharded(index) == three_tensors(5));

  write_whole(dir / "notes.txt", "mine");
  write_whole(index, R"({"weight_map": {"a": "notes.txt"}})");
  save_sharded(index, three_tensors(1));
  CHECK(read_whole(dir / "notes.txt") == "mine");
}

TEST_CASE("A sharded save that fails midway leaves the old checkpoint whole") {
  const TempDir dir;
  const fs::path index = dir / "m.safetensors.index.json";
  save_sharded(index, three_tensors(1), {.max_shard_size = 8});
  const std::vector<std::string> names = dir.names();

  rlimit usual{};
  REQUIRE(::getrlimit(RLIMIT_FSIZE, &usual) == 0);
  const rlimit first_shard_only{1000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &first_shard_only);
  const std::string message =
      message_of<IoError>([&] { save_sharded(index, three_tensors(5), {.max_shard_size = 8}); });
  ::setrlimit(RLIMIT_FSIZE, &usual);
  static_cast<void>(std::signal(SIGXFSZ, handler));

  CHECK_THAT(message, ContainsSubstring("m-00002-of-00002"));
  CHECK(dir.names() == names);
  CHECK(load_sharded(index) == three_tensors(1));
}

TEST_CASE("An index follows its folder's links, but names nothing outside") {
  const TempDir dir;
  const fs::path index = dir / "snapshot/index.json";
  fs::create_directories(dir / "snapshot/sub");
  const Value state = Value::dict({{"a", grid_of_six()}, {"unlisted", grid_of_six()}});
  save_safetensors(dir / "blob", state);
  fs::create_symlink("../blob", dir / "snapshot/shard");
  fs::create_symlink("../index-blob", index);
  const auto load_with = [&](const std::string& key, const std::string& shard) {
    write_whole(dir / "index-blob", R"({"weight_map": {")" + key + R"(": ")" + shard + "\"}}");
    return load_sharded(index);
  };
  CHECK(load_with("a", "./shard") == state);
  for (const std::string& name :
       std::vector<std::string>{"../blob", "sub/../shard", dir / "blob", "", "shard\\u0000x"}) {
    CHECK_THAT(message_of<DecodeError>([&] { load_with("a", name); }),
               ContainsSubstring("a: expected a shard inside the index's folder"));
  }
  CHECK_THAT(message_of<DecodeError>([&] { load_with("a", "sub"); }),
             ContainsSubstring("no regular file"));
  CHECK_THAT(message_of<DecodeError>([&] { load_with("b", "shard"); }),
             ContainsSubstring("b: the shard 'shard' lacks this tensor"));
  CHECK_THAT(message_of<IoError>([&] { load_with("a", "gone"); }),
             ContainsSubstring("gone: cannot open"));
}

struct Linear {
  Tensor weight;
  std::optional<Tensor> bias;
};

struct Net {
  std::vector<Linear> layers;
  std::map<int, Linear> sequential;
  std::vector<std::shared_ptr<Linear>> sparse;
  std::map<std::string, Linear> heads;
  std::map<std::string, Tensor> buffers;
  Value extra;
  int epoch = 0;
};

Net net_from(const Value& content) { return formats::detail::content_as<Net>(content, {}, 0); }

Value flat_net() {
  Value flat = Value::dict({{"epoch", 3}, {"extra.a.0", 1}});
  for (const char* key : {"layers.1.weight", "layers.0.weight", "layers.1.bias", "sparse.2.weight",
                          "sequential.0.weight", "sequential.4.weight", "heads.a.0.b.weight",
                          "heads.c.weight", "buffers.norm.0.mean", "buffers.7"}) {
    flat.set(key, grid_of_six());
  }
  return flat;
}

TEST_CASE("Dotted keys nest as the type does") {
  const Net net = net_from(flat_net());
  REQUIRE(net.layers.size() == 2);
  CHECK((!net.layers[0].bias && net.layers[1].bias == grid_of_six()));
  CHECK((net.sequential.size() == 2 && net.sequential.contains(4)));
  CHECK((net.sparse.size() == 3 && !net.sparse[1] && net.sparse[2]));
  CHECK((net.heads.contains("a.0.b") && net.heads.contains("c")));
  CHECK((net.buffers.contains("norm.0.mean") && net.buffers.contains("7")));
  CHECK(net.extra == Value::dict({{"a", Value::list({1})}}));
  CHECK(net.epoch == 3);
}

TEST_CASE("Nested dicts may hold dotted keys, and keep their identity") {
  const Value linear = Value::ref(Value::dict({{"weight", grid_of_six()}}));
  const Net net = net_from(Value::dict({{"layers", Value::dict({{"0.weight", grid_of_six()}})},
                                        {"layers.1", linear},
                                        {"sequential", Value::dict({{2, linear}})},
                                        {"sparse", Value::list({linear, linear})},
                                        {"heads", Value::dict({{"x.weight", linear}})},
                                        {"buffers", Value::dict()}}));
  CHECK(net.layers.size() == 2);
  CHECK(net.sequential.contains(2));
  CHECK((net.sparse.size() == 2 && net.sparse[0] == net.sparse[1]));
  CHECK(net.heads.contains("x.weight"));
}

TEST_CASE("Rows that are empty in the file count at their size in memory") {
  const Value rows = Value::dict({{"layers", Value::list(std::vector(100, Value::dict()))}});
  const LoadOptions options{.limits = {.max_bytes = 50 * sizeof(Linear)}};
  CHECK_THAT(message_of<DecodeError>([&] { formats::detail::content_as<Net>(rows, options, 0); }),
             ContainsSubstring("raise limits.max_bytes"));
}

TEST_CASE("Keys that do not fit the type are listed") {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"layer.2.weight", "unknown fields: ['layer.2.weight']"},
      {"layers.2.wieght", "missing fields: layers[2].weight; unknown fields: layers[2].wieght"},
      {"layers.4.weight", "layers: expected the indices 0 to 2, found [1, 0, 4]; for indices"},
      {"layers.last.weight", "layers: expected an index, found the key 'last.weight'"},
      {"layers.0", "layers[0]: expected a value or keys below it, found both"},
      {"layers.0.bias.x", "layers[0].bias: expected a tensor, found dict"},
      {"sparse.99999999999.weight", "raise limits.max_bytes"}};
  for (const auto& [key, message] : cases) {
    Value flat = flat_net();
    flat.set(key, grid_of_six());
    CHECK_THAT(message_of<DecodeError>([&] { net_from(flat); }), ContainsSubstring(message));
  }
}

}  // namespace
