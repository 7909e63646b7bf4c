// distributed_test.cpp: folders of torch.distributed.checkpoint, as torch wrote them and made up.
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "formats/container_support.hpp"
#include "statekit/formats/torch.hpp"

namespace {

using namespace statekit;
using namespace statekit::testing;
using namespace std::string_literals;
using detail::concat;

std::string pickled(const Shape& counts) {
  std::string text = "(";
  for (const std::int64_t count : counts) text += concat("I", count, "\n");
  return text + "t";
}

std::string object(const std::string& type, const std::string& attributes) {
  return "cdcp\n" + type + "\n)R(" + attributes + "db";
}

/// Writes a folder of floats, in which each archive is a file of its own.
class Folder {
 public:
  struct Box {
    Shape offsets;
    Shape sizes;
  };

  Folder& tensor(const std::string& name, const Tensor& whole, const std::vector<Box>& boxes) {
    std::string chunks;
    for (const auto& [offsets, sizes] : boxes) {
      chunks += object("Chunk", "Voffsets\n" + pickled(offsets) + "Vsizes\n" + pickled(sizes));
      if (sizes.numel() == 0) continue;
      Tensor part = whole;
      for (std::size_t axis = 0; axis < sizes.rank(); ++axis) {
        part =
            part.slice(static_cast<std::int64_t>(axis), offsets[axis], offsets[axis] + sizes[axis]);
      }
      store(name, "Voffset\n" + pickled(offsets), part.clone());
    }
    const std::string properties = "cdcp\nProperties\n)R(ctorch\nfloat32\ntb";
    items_ += "V" + name + "\n" +
              object("Tensor", "Vproperties\n" + properties + "Vsize\n" + pickled(whole.shape()) +
                                   "Vchunks\n(" + chunks + "l");
    return *this;
  }

  Folder& item(const std::string& name, const Value& value, const std::string& path = {}) {
    items_ += "V" + name + "\n" + object("BytesStorageMetadata", "");
    if (!path.empty()) paths_ += "V" + name + "\n(" + path + "t";
    store(name, "", value);
    return *this;
  }

  /// Writes the metadata of what was added since, with the first `from` replaced.
  std::filesystem::path finish(const std::string& from = {}, const std::string& to = {},
                               const std::string& name = ".metadata") {
    const std::string fields = "Vstate_dict_metadata\n(" + items_ + "dVplanner_data\n(" + paths_ +
                               "dVstorage_data\n(" + places_ + "d";
    write_whole(dir_ / name, replaced("\x80\x02" + object("Metadata", fields) + ".", from, to));
    items_ = paths_ = places_ = "";
    return (dir_ / name).parent_path();
  }

 private:
  void store(const std::string& name, const std::string& offset, const Value& value) {
    const std::string file = concat("part", count_++);
    const std::string archive = written_with(formats::detail::write_torch, value);
    write_whole(dir_ / file, "before" + archive);
    places_ += object("Index", concat("Vfqn\nV", name, "\nVindex\nI", count_, "\n", offset)) +
               object("Info", concat("Vrelative_path\nV", file, "\nVoffset\nI6\nVlength\nI",
                                     archive.size(), "\n"));
  }

  TempDir dir_;
  std::string items_;
  std::string paths_;
  std::string places_;
  int count_ = 0;
};

const std::vector<Folder::Box> halves{{{0, 0}, {2, 2}}, {{0, 2}, {2, 1}}};

std::string refusal(const std::filesystem::path& folder, const LoadOptions& options = {}) {
  return message_of<Error>([&] { formats::load(folder, options); });
}

TEST_CASE("A folder that two ranks wrote is the nested state") {
  const formats::Document document = read_both_ways(model_path("distributed"));
  const Value model =
      Value::dict({{"fc.weight", grid_of_six()}, {"bias", Tensor::from<std::int64_t>({5})}});
  const Value group = Value::dict({{"lr", 0.5}, {"betas", Value::tuple({0.9, 0.99})}});
  CHECK(document.content == Value::dict({{"model", model}, {"groups", Value::list({group})}}));
  CHECK(document.format == "distributed");
  CHECK(document.metadata.at("version") == "1.0.0");
  const Value narrow = read_both_ways(model_path("distributed"), {.dtype = DType::Float16}).content;
  CHECK(narrow.at("model").at("fc.weight") == grid_of_six().to(DType::Float16));
}

TEST_CASE("Any division of a tensor into boxes is joined") {
  std::mt19937 random(3);
  for (int round = 0; round < 30; ++round) {
    Shape shape;
    while (shape.rank() < static_cast<std::size_t>(round % 4))
      shape.push_back(1 + static_cast<int>(random() % 5));
    std::vector<float> numbers(static_cast<std::size_t>(shape.numel()));
    std::iota(numbers.begin(), numbers.end(), 0.0F);
    const Tensor whole = Tensor::from(numbers, shape);
    std::vector<Folder::Box> boxes{{shape, shape}};
    for (std::int64_t& offset : boxes[0].offsets) offset = 0;
    for (int cuts = 0; cuts < 8 && !shape.empty(); ++cuts) {
      Folder::Box& cut = boxes[random() % boxes.size()];
      Folder::Box rest = cut;
      const std::size_t axis = random() % shape.rank();
      cut.sizes[axis] = static_cast<std::int64_t>(random() % 6) % (cut.sizes[axis] + 1);
      rest.offsets[axis] += cut.sizes[axis];
      rest.sizes[axis] -= cut.sizes[axis];
      boxes.push_back(rest);
    }
    CHECK(read_both_ways(Folder().tensor("w", whole, boxes).finish()).content.at("w") == whole);
  }
  const Tensor empty = Tensor::zeros({0, 3}, DType::Float32);
  CHECK(read_both_ways(Folder().tensor("w", empty, {{{0, 0}, {0, 3}}}).finish()).content.at("w") ==
        empty);
}

TEST_CASE("Paths nest the items, with None in the gaps of a list") {
  Folder folder;
  folder.item("a.2", grid_of_six(), "Va\nI2\n").item("b.c", 1).item("a.0.x", "x", "Va\nI0\nVx\n");
  const Value list = Value::list({Value::dict({{"x", "x"}}), Value(), grid_of_six()});
  CHECK(read_both_ways(folder.finish()).content == Value::dict({{"a", list}, {"b.c", 1}}));
  CHECK(read_both_ways(Folder().finish()).content == Value::dict());
}

TEST_CASE("Ranks that saved on their own are joined, if they agree") {
  const auto saved = [](Folder& folder, int step, const Tensor& copy) {
    folder.tensor("w", grid_of_six(), {halves[0]}).tensor("b", grid_of_six(), halves);
    folder.item("step", 1).finish("", "", "__0.metadata");
    folder.tensor("w", grid_of_six(), {halves[1]}).tensor("b", copy, halves);
    return folder.item("step", step).finish("", "", "__1.metadata");
  };
  Folder same;
  Folder other_step;
  Folder other_tensor;
  const std::filesystem::path path = saved(same, 1, grid_of_six());
  CHECK(read_both_ways(path).content ==
        Value::dict({{"w", grid_of_six()}, {"b", grid_of_six()}, {"step", 1}}));
  CHECK_THAT(refusal(saved(other_step, 2, grid_of_six())),
             ContainsSubstring("step: expected the ranks"));
  CHECK_THAT(refusal(saved(other_tensor, 1, Tensor::zeros({2, 3}, DType::Float32))),
             ContainsSubstring("b: expected the ranks"));
  write_whole(path / "__2_0.distcp", "");
  CHECK_THAT(refusal(path), ContainsSubstring("__2.metadata"));
}

TEST_CASE("Boxes that do not make up their tensor are refused") {
  const auto with = [](const std::vector<Folder::Box>& boxes) {
    return refusal(Folder().tensor("w", grid_of_six(), boxes).finish());
  };
  CHECK_THAT(with({halves[0]}), ContainsSubstring("w: expected boxes that cover the 6 elements"));
  CHECK_THAT(with({}), ContainsSubstring("6 are missing"));
  CHECK_THAT(with({halves[0], {{0, 1}, {2, 1}}}),
             ContainsSubstring("overlaps one of shape (2, 1)"));
  CHECK_THAT(with({halves[0], {{0, 1}, {2, 2}}}), ContainsSubstring("overlaps"));
  CHECK_THAT(with({halves[0], halves[1], halves[1]}), ContainsSubstring("overlaps"));
}

TEST_CASE("Bad metadata is refused by its cause") {
  const auto [from, to, expected] = GENERATE(table<std::string, std::string, std::string>({
      {"Vpart0", "V../part0", "w: expected a file inside the folder, found '../part0'"},
      {"Vpart0", "V/part0", "inside the folder"},
      {"Vpart0", "Vgone", "gone"},
      {"Vpart0", "V./part1", "expected archives that lie apart in 'part1'"},
      {"I6\n", "I5\n", "in 'part0' at offset 5: expected a torch archive"},
      {"I6\n", "I7\n", "was the file cut short?"},
      {"I6\n", "I-1\n", "expected a count as 'offset'"},
      {"Vlength", "Vtransform_descriptors\n(Vstream.zstd/1\nlVlength", "found Zstandard data"},
      {"Vlength\nI", "Vlength\nI16\nVother\nI", "found torch's safetensors form"},
      {"Vfqn\nVw", "Vfqn\nVv", "names no file for its box of shape (2, 2) at (0, 0)"},
      {"float32", "int32", "expected a Int32 box of shape (2, 2) at (0, 0), found a Float32"},
      {"float32", "qint8", "expected a dtype that statekit has, found torch.qint8"},
      {"Vsize\n(I2\nI3", "Vsize\n(I2\nI2", "expected boxes within the shape (2, 2)"},
      {"Vsize\n(I2\nI3", "Vsize\n(I2", "expected boxes within the shape (2,)"},
      {"Vstorage_data", "Vother", "with no dict 'storage_data'"},
      {"Vstep\nI0", "Vw\nI0", "w: expected one value here"},
      {"Vstep\nI0", "Vstep\nI2000000000", "raise limits.max_bytes"},
      {"Vstep\nI0", "Vstep\nNI0", "expected a key or an index"},
      {"Vstep\nI0", "Vstep" + repeated("\nI0", 300), "the limit of 256 levels"},
      {"\x80\x02", "version https://git-lfs.", "a Git LFS pointer"},
  }));
  Folder folder;
  folder.tensor("w", grid_of_six(), halves).item("step.0", 1, "Vstep\nI0\n");
  CHECK_THAT(refusal(folder.finish(from, to)), ContainsSubstring(expected));
}

TEST_CASE("A damaged or missing box fails its own tensor only") {
  Folder folder;
  folder.tensor("w", grid_of_six(), halves).tensor("v", grid_of_six(), halves);
  const std::filesystem::path path = folder.finish();
  write_whole(path / "part0", replaced(read_whole(path / "part0"), "\0\0\x40\x40"s, "1234"));
  CHECK_THAT(refusal(path), ContainsSubstring("w: in 'part0' at offset 6: the zip member"));
  CHECK(formats::load(path, {.verify_tensors = false}).at("v") == grid_of_six());
  CHECK_THROWS_AS(detail::read_now(tensor_in(read_lazily(path).at("w"))), DecodeError);

  std::filesystem::remove(path / "part0");
  const Value state = read_lazily(path);
  CHECK(state.at("v") == grid_of_six());
  CHECK_THROWS_AS(detail::read_now(tensor_in(state.at("w"))), IoError);
}

TEST_CASE("A limit that is set counts all the tensors of a folder") {
  const Tensor large = Tensor::zeros({100'000}, DType::Float32);
  Folder folder;
  for (const char* name : {"a", "b", "c"}) folder.tensor(name, large, {{{0}, {100'000}}});
  const std::filesystem::path path = folder.finish();
  CHECK(formats::load(path, {.limits = {.max_bytes = 1'500'000}}).size() == 3);
  CHECK_THAT(refusal(path, {.limits = {.max_bytes = 1'000'000}}),
             ContainsSubstring("c: needs 400000"));
}

}  // namespace
