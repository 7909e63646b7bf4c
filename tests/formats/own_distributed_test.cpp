// own_distributed_test.cpp: folders of statekit's plug-ins for torch, as written and made up.
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "formats/reading_support.hpp"

namespace {

using namespace statekit;
using namespace statekit::testing;
using detail::concat;

const std::filesystem::path golden = STATEKIT_SOURCE_DIR "/tests/golden/distributed";
const std::string save_id = "0123456789abcdef";

Value counts(const Shape& shape) { return Value::tuple({shape.begin(), shape.end()}); }

Value box(std::size_t rank, const Shape& offsets, const Shape& sizes) {
  return Value::tuple({rank, counts(offsets), counts(sizes)});
}

Value floats(const std::string& name, const Shape& shape, std::vector<Value> boxes) {
  return Value::tuple({Value::tuple({name}), Value::enum_member("DType", "Float32"), counts(shape),
                       Value::list(std::move(boxes))});
}

Value leaf(const std::string& name, std::vector<Value> boxes = {box(0, {}, {})}) {
  return Value::tuple({Value::tuple({name}), Value(), counts({}), Value::list(std::move(boxes))});
}

Tensor message(const Value& content) {
  const Bytes bytes = encode(content);
  const std::string_view text = detail::chars_of(bytes);
  return Tensor::from(std::vector<std::uint8_t>(text.begin(), text.end()));
}

/// Two ranks have saved {"w": [1, 2, 3], "step": 7}, unless a test changes that.
struct Folder {
  TempDir dir;
  Value items = Value::dict(
      {{"w", floats("w", {3}, {box(0, {0}, {2}), box(1, {2}, {1})})}, {"step", leaf("step")}});
  std::vector<Value> boxes{Value::dict({{"w@0", Tensor::from<float>({1, 2})},
                                        {"step@", message(Value::dict({{"step", 7}}))}}),
                           Value::dict({{"w@2", Tensor::from<float>({3})}})};

  [[nodiscard]] std::filesystem::path file(std::size_t rank) const {
    return dir / concat("rank-", rank, "-", save_id, ".sk");
  }

  /// `changes` replaces parts of the index.
  std::filesystem::path write(const Value& changes = Value::dict()) const {
    std::vector<Value> sizes;
    for (std::size_t rank = 0; rank < boxes.size(); ++rank) {
      save(file(rank), Value::dict({{"save", save_id}, {"rank", rank}, {"boxes", boxes[rank]}}),
           {.durable = false});
      sizes.emplace_back(std::filesystem::file_size(file(rank)));
    }
    const Value index = Value::dict(
        {{"version", 1}, {"save", save_id}, {"sizes", Value::list(sizes)}, {"items", items}});
    save(dir / "distributed.index.sk", formats::detail::merged(index, changes), {.durable = false});
    return file(0).parent_path();
  }
};

std::string refusal(const std::filesystem::path& folder, const LoadOptions& options = {}) {
  return message_of<Error>([&] { formats::load(folder, options); });
}

TEST_CASE("The golden folder of two ranks is the nested state") {
  const formats::Document document = read_both_ways(golden);
  const Tensor weight = Tensor::from<float>({0, 1, 2, 3, 4, 5}, {3, 2});
  const Value model =
      Value::dict({{"fc.weight", weight},
                   {"tied", weight},
                   {"columns", Tensor::from<std::int64_t>({0, 1, 2, 3, 4, 5}, {2, 3})},
                   {"bias", Tensor::from<float>({1}).to(DType::BFloat16)},
                   {"empty", Tensor::zeros({0, 3}, DType::Float32)}});
  const Value group = Value::dict({{"lr", 0.5}, {"betas", Value::tuple({0.9, 0.99})}});
  CHECK(document.content ==
        Value::dict({{"model", model}, {"groups", Value::list({group})}, {"step", 7}}));
  CHECK(document.format == "distributed-statekit");

  const formats::Checkpoint narrow = formats::open(golden, {.dtype = DType::Float16});
  CHECK(narrow.properties("model.tied").shape == Shape{3, 2});
  CHECK(narrow.at("model.fc.weight") == weight.to(DType::Float16));
}

TEST_CASE("A wrong index of ranks is refused by its cause") {
  const auto with_item = [](const Value& item) {
    return Value::dict({{"items", Value::dict({{"w", item}})}});
  };
  const auto with_boxes = [&](std::vector<Value> boxes) {
    return with_item(floats("w", {3}, std::move(boxes)));
  };
  const Value path = Value::tuple({"w"});
  const std::vector<std::pair<Value, std::string>> cases{
      {Value::dict({{"version", 2}}), "was it saved by a newer statekit?"},
      {Value::dict({{"save", "../../etc/passwd"}}), "expected 16 hexadecimal digits"},
      {Value::dict({{"save", "ffffffffffffffff"}}), "distributed.index.sk needs this file"},
      {Value::dict({{"sizes", 5}}), "with no list 'sizes'"},
      {Value::dict({{"sizes", Value::list({-1})}}), "expected a count as a file's size"},
      {Value::dict({{"sizes", Value::list({1, 1})}}), "expected the 1 bytes that the index lists"},
      {Value::dict({{"items", Value::dict({{1, leaf("w")}})}}), "expected the name of an item"},
      {with_item(5), "w: expected a path, a dtype, a shape and boxes"},
      {with_item(Value::tuple({counts({}), Value(), counts({}), path})), "expected a path in"},
      {with_item(Value::tuple({path, "f4", counts({}), path})), "expected a dtype or None"},
      {with_item(Value::tuple({path, Value(), counts({2}), path})), "expected no shape"},
      {with_item(Value::tuple({path, Value(), Value(), path})), "expected counts as a shape"},
      {with_item(Value::tuple({path, Value(), counts({}), 1})), "expected a list of boxes"},
      {with_item(leaf("w", {})), "1 are missing"},
      {with_item(leaf("w", {box(0, {}, {}), box(1, {}, {})})), "expected one box of no axes"},
      {with_item(leaf("w")), "expected the box 'w@', found none"},
      {with_boxes({1}), "expected the rank, the offsets and the sizes"},
      {with_boxes({box(2, {0}, {3})}), "one of 2 ranks, found one of rank 2"},
      {with_boxes({box(0, {0}, {2})}), "1 are missing"},
      {with_boxes({box(0, {0}, {2}), box(1, {1}, {1})}), "overlaps"},
      {with_boxes({box(0, {0}, {2}), box(1, {3}, {1})}), "expected boxes within the shape (3,)"},
      {with_boxes({box(0, {0}, {3}), box(1, {3}, {0})}), "expected boxes with elements"},
      {with_boxes({box(0, {0}, {3})}), "found a Float32 tensor of shape (2,)"},
      {with_boxes({box(1, {0}, {2}), box(0, {2}, {1})}), "expected the box 'w@0', found none"},
      {with_item(floats("w", {1LL << 40}, {box(0, {0}, {1LL << 40})})), "raise limits.max_bytes"},
  };
  for (const auto& [changes, expected] : cases) {
    CHECK_THAT(refusal(Folder().write(changes)), ContainsSubstring(expected));
  }
}

TEST_CASE("A wrong box in a rank's file is refused by its cause") {
  const Value step = Value::dict({{"step", 7}});
  const std::vector<std::tuple<std::string, Value, std::string>> cases{
      {"w@0", "text", "w: expected a Float32 box of shape (2,) at (0,), found str"},
      {"w@0", Tensor(), "w: expected a Float32 box"},
      {"w@0", Tensor::from<std::int32_t>({1, 2}), "found a Int32 tensor"},
      {"w@0", Tensor::from<float>({1}).view({2}, {0}, 0), "expected a box in C order"},
      {"step@", step, "step: expected the bytes of a message"},
      {"step@", Tensor(), "step: expected the bytes of a message"},
      {"step@", Tensor::from<std::uint8_t>({0x80, 2, 'N', '.'}), "pickle"},
      {"step@", message(Value::dict({{"other", 7}})), "found one without it"},
  };
  for (const auto& [key, stored, expected] : cases) {
    Folder folder;
    folder.boxes[0].set(key, stored);
    const std::string found = refusal(folder.write());
    CHECK_THAT(found, ContainsSubstring(expected));
    CHECK_THAT(found, ContainsSubstring("rank-0-"));
  }
}

TEST_CASE("Files of ranks that are missing, cut short or exchanged are refused") {
  Folder folder;
  const std::filesystem::path path = folder.write();
  const std::string whole = read_whole(folder.file(1));
  const auto as_other = [&](const std::string& id, int rank) {
    save(folder.file(1), Value::dict({{"save", id}, {"rank", rank}, {"boxes", folder.boxes[1]}}));
    return refusal(path);
  };
  CHECK_THAT(as_other("ffffffffffffffff", 1), ContainsSubstring("another rank or save"));
  CHECK_THAT(as_other(save_id, 0), ContainsSubstring("another rank or save"));
  write_whole(folder.file(1), whole.substr(1));
  CHECK_THAT(refusal(path), ContainsSubstring("was the file cut short?"));
  std::filesystem::remove(folder.file(1));
  CHECK_THROWS_AS(formats::open(path), IoError);

  std::filesystem::remove(path / "distributed.index.sk");
  CHECK_THAT(refusal(path), ContainsSubstring("not the distributed.index.sk that a save writes"));
  write_whole(folder.write() / ".metadata", "");
  CHECK_THAT(refusal(path), ContainsSubstring("found torch's .metadata as well"));
}

TEST_CASE("No byte of a folder of ranks can change unnoticed") {
  const Folder folder;
  const std::filesystem::path path = folder.write();
  for (const auto& file : {path / "distributed.index.sk", folder.file(0), folder.file(1)}) {
    const std::string whole = read_whole(file);
    for (std::size_t at = 0; at < whole.size(); ++at) {
      std::string damaged = whole;
      damaged[at] = static_cast<char>(damaged[at] ^ 1);
      write_whole(file, damaged);
      CHECK_THAT(message_of<DecodeError>([&] { formats::load(path); }),
                 ContainsSubstring(file.filename().string()));
    }
    write_whole(file, whole);
  }
}

TEST_CASE("A damaged box of a rank fails its own tensor only") {
  Folder folder;
  folder.items.set("v", floats("v", {1}, {box(1, {0}, {1})}));
  folder.boxes[1].set("v@0", Tensor::from<float>({9}));
  const std::filesystem::path path = folder.write();
  std::string bytes = read_whole(folder.file(1));
  bytes.back() = static_cast<char>(bytes.back() ^ 1);
  write_whole(folder.file(1), bytes);
  const formats::Checkpoint checkpoint = formats::open(path);
  CHECK(checkpoint.at("w") == Tensor::from<float>({1, 2, 3}));
  CHECK_THAT(message_of<DecodeError>([&] { return checkpoint.at("v"); }),
             ContainsSubstring("v: the tensor's 4 bytes do not match"));
  CHECK(formats::load(path, {.verify_tensors = false}).at("v") == Tensor::from<float>({9}));
}

TEST_CASE("Ties and leaves of a folder of ranks count against its limits") {
  Folder tied;
  const Tensor large = Tensor::zeros({1 << 18}, DType::Float32);
  for (int copy = 0; copy < 400; ++copy) {
    const std::string name = concat("t", copy);
    tied.items.set(name, floats(name, large.shape(), {box(1, {0}, large.shape())}));
    tied.boxes[1].set(name + "@0", large);
  }
  const std::filesystem::path path = tied.write();
  CHECK_THAT(message_of<DecodeError>([&] { return formats::open(path); }),
             ContainsSubstring("raise limits.max_bytes"));
  CHECK(formats::open(path, {.limits = {.max_bytes = 500U << 20U}}).at("t399") == large);

  Folder leaves;
  const Value deep = Value::list({Value::list({Value::list({Value::list({Value::list({})})})})});
  for (const std::string name : {"a", "b", "c"}) {
    leaves.items.set(name, leaf(name));
    const Value many = Value::list(std::vector<Value>(20'000, Value::list({})));
    leaves.boxes[0].set(name + "@", message(Value::dict({{name, many}})));
  }
  CHECK_THAT(refusal(leaves.write(), {.limits = {.max_bytes = 4'000'000}}),
             ContainsSubstring("c: needs"));
  leaves.boxes[0].set("a@", message(Value::dict({{"a", Value::list({deep})}})));
  CHECK(formats::load(leaves.write(), {.limits = {.max_depth = 7}}).at("a").at(0) == deep);
  CHECK_THAT(refusal(leaves.write(), {.limits = {.max_depth = 6}}),
             ContainsSubstring("a: nests deeper"));
}

}  // namespace
