// catalog_test.cpp: formats told by content and by suffix, and damaged files of every format.
#include <cstdlib>
#include <map>
#include <random>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "formats/checkpoint_support.hpp"
#include "statekit/formats.hpp"

namespace {

using namespace statekit;           // NOLINT(*-using-namespace)
using namespace statekit::testing;  // NOLINT(*-using-namespace)
namespace fs = std::filesystem;

struct Weights {
  std::map<int, Tensor> net;
};

Value flat_weights() {
  return Value::dict({{"net.0", grid_of_six().transpose(0, 1)}, {"net.2", grid_of_six()}});
}

/// Runs `check` if this build has the library, and else expects the error that names it.
void check_or_missing(bool has_library, const char* package, detail::Action check) {
  if (has_library) return check();
  CHECK_THAT(message_of<Error>(check), ContainsSubstring(package));
}

TEST_CASE("The suffix chooses the format, and the content tells it again") {
  const std::vector<std::tuple<const char*, const char*, bool, const char*>> cases{
      {"m.sk", "statekit", true, ""},
      {"m.pt.backup", "statekit", true, ""},
      {"m.pkl", "pickle", true, ""},
      {"m.SafeTensors", "safetensors", STATEKIT_HAS_JSON != 0, "nlohmann-json3-dev"},
      {"m.safetensors.index.json", "sharded", STATEKIT_HAS_JSON != 0, "nlohmann-json3-dev"},
      {"m.pth", "torch", STATEKIT_HAS_MINIZIP != 0, "zlib1g-dev"},
      {"m.npz", "npz", STATEKIT_HAS_MINIZIP != 0, "zlib1g-dev"}};
  const TempDir dir;
  for (const auto& test : cases) {
    CAPTURE(std::get<0>(test));
    check_or_missing(std::get<2>(test), std::get<3>(test), [&] {
      formats::save(dir / std::get<0>(test), flat_weights(), {.durable = false});
      fs::rename(dir / std::get<0>(test), dir / "misnamed.npy");
      const formats::Document document = formats::load_document(dir / "misnamed.npy");
      CHECK(document.format == std::get<1>(test));
      CHECK(document.content == flat_weights());
      CHECK(formats::load<Weights>(dir / "misnamed.npy").net.at(2) == grid_of_six());
    });
  }
  formats::save(dir / "m.npy", grid_of_six(), SaveOptions{.durable = false});
  CHECK(formats::load_document(dir / "m.npy").format == "npy");
  formats::save(dir / "m.sk", Weights{{{4, grid_of_six()}}});
  CHECK(formats::load<Weights>(dir / "m.sk").net.contains(4));
}

TEST_CASE("The files of Paddle and MindSpore are told by content") {
  check_or_missing(STATEKIT_HAS_PROTOZERO != 0, "libprotozero-dev", [] {
    CHECK(formats::load_document(framework_file("mindspore/sliced_crc.ckpt")).format ==
          "mindspore");
  });
  check_or_missing(STATEKIT_HAS_PROTOZERO != 0, "libprotozero-dev", [] {
    const auto property = formats::load<Property>(framework_file("paddle/all_kinds.meta"));
    CHECK(property.get_int64("Net.seed") == -(1LL << 40));
    const TempDir dir;
    formats::save(dir / "none.meta", Property());
    CHECK(formats::load<Property>(dir / "none.meta").empty());
  });
  const Value linear = formats::load(framework_file("paddle/linear.pdparams"));
  CHECK(linear.size() == 2);
  CHECK(linear.at("weight") == grid_of_six());
  CHECK(formats::load(framework_file("paddle/nested.pdparams")).at("model").at("w") ==
        grid_of_six());
}

TEST_CASE("Only formats that are not rewritten in place are mapped by default") {
  const TempDir dir;
  formats::save(dir / "m.npy", grid_of_six());
  const auto loaded = formats::load<Tensor>(dir / "m.npy");
  write_whole(dir / "m.npy", std::string(fs::file_size(dir / "m.npy"), 'x'));
  CHECK(loaded == grid_of_six());
}

TEST_CASE("A file that is no checkpoint is named for what it is") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "m.pth: expected a checkpoint, found an empty file"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n", "git lfs pull"},
      {"\n\n<!DOCTYPE html>\n<html><body>404</body></html>", "an HTML page"},
      {"Entry not found", "text, 'Entry not found'"},
      {"Invalid username or password.\n", "text, 'Invalid username"},
      {"Not Found", "text, 'Not Found'"},
      {R"({"error": "Repository not found"})", "JSON text"},
      {"GGUF\3", "a GGUF file"},
      {std::string(5000, '\0'), "all zeros"},
      {std::string("\x48\0\0", 3), "was the file cut short?"},
      {"(dp0\nVweight\np1\n", "was the file cut short?"},
      {"\x93NUM", "was the file cut short?"},
      {"\x89SK", "was the file cut short?"}};
  const TempDir dir;
  for (const char* whole : {"hello\n", "{}", "404", "\x01\x02\x03"}) {
    write_whole(dir / "m.pth", whole);
    CHECK_THAT(message_of<DecodeError>([&] { formats::load(dir / "m.pth"); }),
               ContainsSubstring("expected a checkpoint") && !ContainsSubstring("cut short"));
  }
  for (const auto& [content, cause] : cases) {
    write_whole(dir / "m.pth", content);
    CHECK_THAT(message_of<DecodeError>([&] { formats::load(dir / "m.pth"); }),
               ContainsSubstring(cause));
  }
}

TEST_CASE("A suffix of a format that cannot be written is a loss, unless the format is named") {
  const TempDir dir;
  std::vector<SaveLoss> found;
  formats::WriteOptions options{.on_loss = [&](const std::vector<SaveLoss>& all) { found = all; }};
  formats::save(dir / "m.pkl.gz", 1, options);
  CHECK(found.size() == 1);
  CHECK(load<int>(dir / "m.pkl.gz") == 1);
  found.clear();
  options.format = "statekit";
  formats::save(dir / "m.pkl.gz", 1, options);
  CHECK(found.empty());
}

TEST_CASE("A save refuses what the format cannot take") {
  const std::vector<std::tuple<const char*, formats::WriteOptions, const char*>> cases{
      {"m.ckpt", {}, "m.ckpt: cannot write a MindSpore checkpoint"},
      {"m.ckpt", {}, "for Lightning, which reads torch's format, pass {.format = \"torch\"}"},
      {"m.GGUF", {.strict = true}, "statekit's own format, not in the one that .gguf stands for"},
      {"m.pdopt", {}, "cannot write Paddle's"},
      {"m.sk", {.metadata = {{"a", "b"}}}, "has no place for metadata"},
      {"m.pkl", {.max_shard_size = 1}, "has no shards"}};
  const TempDir dir;
  for (const auto& test : cases) {
    CHECK_THAT(message_of<EncodeError>(
                   [&] { formats::save(dir / std::get<0>(test), 1, std::get<1>(test)); }),
               ContainsSubstring(std::get<2>(test)));
  }
  CHECK(dir.names().empty());
}

#if STATEKIT_HAS_JSON
TEST_CASE("The metadata of shards is saved again as it was loaded") {
  const TempDir dir;
  formats::WriteOptions options{.metadata = {{"format", "pt"}}};
  options.metadata["note"] = "é";
  formats::save(dir / "m.index.json", flat_weights(), options);
  Value metadata = formats::load_document(dir / "m.index.json").metadata;
  CHECK(metadata == Value::dict({{"format", "pt"}, {"note", "é"}, {"total_size", 48}}));
  formats::save(dir / "one.safetensors", flat_weights(), {.metadata = metadata});
  CHECK(formats::load_document(dir / "one.safetensors").metadata ==
        Value::dict({{"format", "pt"}, {"note", "é"}}));
  metadata.set("nested", Value::dict({{"a", Value::list({1, 2.0, true, {}})}}));
  formats::save(dir / "m.index.json", flat_weights(), {.metadata = metadata});
  CHECK(formats::load_document(dir / "m.index.json").metadata == metadata);
}
#endif

#if STATEKIT_HAS_JSON && STATEKIT_HAS_PROTOZERO
/// True if the bytes load. Anything but a `DecodeError`, or a missing shard, fails the test.
bool loads(const fs::path& path, const std::string& bytes) {
  write_whole(path, bytes);
  try {
    const Value loaded = formats::load(path, {.verify_tensors = false});
    if (decode(encode(loaded)) != loaded) FAIL("what was loaded does not survive a round trip");
    return true;
  } catch (const DecodeError&) {
    return false;
  } catch (const IoError&) {
    return false;
  }
}

TEST_CASE("Cut or mutated files load or are refused") {
  const TempDir dir;
  Value state = flat_weights();
  state.set("rate", 0.5);
  formats::save(dir / "m.safetensors", state, {.metadata = {{"a", "b"}}});
  formats::save(dir / "m.index.json", state, {.max_shard_size = 1});
  formats::save(dir / "m.meta", flat_weights());
  const std::string whole = read_whole(dir / "m.safetensors");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CHECK_FALSE(loads(dir / "cut", whole.substr(0, size)));
  }

  const char* wanted = std::getenv("STATEKIT_MUTATIONS");
  const int rounds = wanted != nullptr ? std::stoi(wanted) : 150;
  std::mt19937 random(5);
  for (const fs::path& path :
       {dir / "m.safetensors", dir / "m.index.json", dir / "m.meta",
        framework_file("paddle/all_kinds.meta"), framework_file("mindspore/all_kinds.ckpt"),
        framework_file("mindspore/sliced_crc.ckpt")}) {
    const std::string original = read_whole(path);
    int refused = 0;
    for (int round = 0; round < rounds; ++round) {
      std::string bytes = original;
      for (auto edits = 1 + random() % 3; edits != 0; --edits) {
        const std::size_t at = random() % bytes.size();
        const std::string piece =
            random() % 2 == 0 ? std::string(1, static_cast<char>(random()))
                              : original.substr(random() % original.size(), 1 + random() % 9);
        bytes.replace(at, random() % 4 == 0 ? random() % 4 : piece.size(), piece);
      }
      refused += loads(dir / "mutant", bytes) ? 0 : 1;
    }
    CAPTURE(path);
    CHECK(refused > 0);
  }
}
#endif

}  // namespace

#if STATEKIT_HAS_JSON
TEST_CASE("save_index joins the shards that several workers have saved") {
  namespace sk = statekit;
  const sk::testing::TempDir dir;
  const sk::Tensor weight = sk::Tensor::from<float>({1, 2});
  sk::formats::save(dir / "a.sk", sk::Value::dict({{"a", weight}, {"step", 7}}));
  sk::formats::save(dir / "b.safetensors", sk::Value::dict({{"b", weight}}));
  sk::formats::save_index(dir / "m.index.json", {dir / "a.sk", dir / "b.safetensors"});
  const sk::formats::Document whole = sk::formats::load_document(dir / "m.index.json");
  CHECK(whole.content == sk::Value::dict({{"a", weight}, {"step", 7}, {"b", weight}}));
  CHECK(whole.metadata.at("total_size") == 16);
  CHECK_THROWS_WITH(sk::formats::save_index(dir / "m.index.json", {dir / "a.sk", dir / "a.sk"}),
                    ContainsSubstring("expected 'a' in one shard"));
}
#endif

#if STATEKIT_HAS_JSON
namespace {

struct Block {
  statekit::Tensor weight;
};

struct Stack {
  std::vector<Block> blocks;
};

}  // namespace

TEST_CASE("load_into and the option dtype take any format, with its dotted keys") {
  namespace sk = statekit;
  const sk::testing::TempDir dir;
  const sk::Tensor weight = sk::Tensor::from<float>({1, 2});
  for (const char* name : {"m.sk", "m.pkl", "m.safetensors", "m.safetensors.index.json"}) {
    CAPTURE(name);
    sk::formats::save(dir / name,
                      sk::Value::dict({{"blocks.0.weight", weight.to(sk::DType::Float16)}}));
    const sk::Tensor buffer = sk::Tensor::from<float>({0, 0});
    Stack stack{{{buffer}}};
    sk::formats::load_into(dir / name, stack, {.dtype = sk::DType::Float32});
    CHECK(buffer == weight);
  }
  const sk::LoadOptions floats{.dtype = sk::DType::Float32};
  CHECK(sk::formats::load_safetensors<Stack>(dir / "m.safetensors", floats).blocks[0].weight ==
        weight);
  CHECK(
      sk::formats::load_sharded<Stack>(dir / "m.safetensors.index.json", floats).blocks[0].weight ==
      weight);
}
#endif
