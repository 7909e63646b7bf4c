// model_targets.cpp: the readers of GGUF and ONNX, and the dequantizing of what they give.
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fuzz/harness.hpp"
#include "statekit/binary/encoding.hpp"
#include "statekit/formats/gguf.hpp"
#include "statekit/formats/onnx.hpp"
#include "support/model_files.hpp"
#include "support/temp_dir.hpp"

namespace statekit::fuzz {
namespace {

using namespace formats::detail;  // NOLINT(*-using-namespace)
using testing::GgufFile;
using testing::noise;

/// The input's path, in a folder that has a second part and a file of external data.
const std::filesystem::path& path_beside_others() {
  static const testing::TempDir folder;
  static const std::filesystem::path path = [] {
    testing::write_whole(folder / "m-00002-of-00002.gguf",
                         GgufFile().split(1, 2, 2).tensor("other", {32}, 2, noise(18)).bytes());
    testing::write_whole(folder / "data", noise(100));
    return folder / "m-00001-of-00002.gguf";
  }();
  return path;
}

/// What loads is the same when it is read lazily, with a dtype and without.
template <auto read>
bool check(std::string_view input, const LoadOptions& options) {
  const FileContent file = copy_content(bytes_of(input));
  const auto content_of = [&](const FileContent& given, const LoadOptions& how) {
    std::optional<Value> content;
    try {
      decodes([&] {
        const formats::Document document = read(given, path_beside_others(), how);
        // This reads whatever is pending.
        content = decode(encode(document.content));
        if (!is_pending(given) && !how.dtype) {
          require_round_trip(document.content, options);
          require_round_trip(document.metadata, {});
        }
      });
    } catch (const IoError&) {  // NOLINT(bugprone-empty-catch): it names a file that is not there.
    }
    return content;
  };
  LoadOptions cast = options;
  cast.dtype = DType::Float16;
  bool has_decoded = false;
  for (const LoadOptions& how : {options, cast}) {
    const std::optional<Value> loaded = content_of(file, how);
    const std::optional<Value> opened = content_of(as_pending(file), how);
    require(!loaded || loaded == opened, "what loads is what opens");
    has_decoded = has_decoded || loaded;
  }
  require(chars_of(file.bytes) == input, "reading leaves the input as it is");
  return has_decoded;
}

std::vector<std::string> gguf_seeds() {
  std::vector<std::string> seeds{GgufFile().split(0, 2, 2).tensor("w", {2}, 0, noise(8)).bytes()};
  for (const bool big_endian : {false, true}) {
    GgufFile file{.big_endian = big_endian, .alignment = 8};
    file.key("general.alignment", 4, file.number(8)).key("f", 12, noise(8));
    file.key("a", 9, file.array(9, 2, file.array(8, 1, file.text("b")) + file.array(7, 1, "\1")));
    seeds.push_back(file.tensor("new", {3}, 99, "abc").tensor("w", {2, 1}, 30, noise(4)).bytes());
    for (const std::uint32_t type : {2U, 3U, 6U, 7U, 8U, 10U, 11U, 12U, 13U, 14U, 20U, 23U, 39U})
      seeds.push_back(
          GgufFile{.big_endian = big_endian}.tensor("q", {256}, type, noise(272)).bytes());
  }
  return seeds;
}

std::vector<std::string> onnx_seeds() {
  using namespace testing::onnx;  // NOLINT(*-using-namespace)
  const std::string indices = tensor("", 7, {1, 2}, field(7, varints({1, 0})));
  const std::string branch = field(1, constant("value", field(5, scalar("", 1))));
  std::vector<std::string> seeds{
      model(field(1, node("If", "", "g", field(6, branch) + field(11, branch)))) +
          pair(14, "k", "v") + field(20, field(1, branch)),
      model("") +
          field(25, field(1, "f") + field(7, constant("value_floats", field(7, noise(8)))))};
  for (const std::string& values :
       {tensor("s", 8, {1}, field(6, "a")), tensor("s", 22, {1}, number(5, 3))})
    seeds.push_back(model(field(15, sparse(values, indices, {2, 2}))));
  for (const std::string& initializer :
       {tensor("w", 1, {2}, field(4, noise(8))), tensor("w", 27, {4}, field(9, noise(3))),
        tensor("w", 11, {1}, field(10, noise(8))), tensor("w", 99, {4}, external("data")),
        tensor("w", 16, {2, 2}, external("data", "3") + pair(13, "length", "8"))}) {
    seeds.push_back(model(field(5, initializer)));
  }
  return seeds;
}

}  // namespace

std::vector<Target> model_targets() {
  return {{"gguf", &check<read_gguf>, nullptr, {}, &gguf_seeds},
          {"onnx", &check<read_onnx>, nullptr, {}, &onnx_seeds}};
}

}  // namespace statekit::fuzz
