// torch_test.cpp: files that torch wrote, damaged ones, and those written for it.
#include "statekit/formats/torch.hpp"

#include <complex>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "formats/container_support.hpp"
#include "formats/pickle_support.hpp"

namespace {

using namespace statekit;
using namespace statekit::testing;
using formats::detail::read_torch;
using formats::detail::write_torch;
using Case = std::pair<std::string, std::string>;

Value load_fixture(const std::string& name) {
  return formats::load_torch(framework_file("pickles/" + name));
}

Value round_trip(const Value& state) {
  return read_with(read_torch, written_with(write_torch, state)).content;
}

TEST_CASE("A state dict has its weight, then its bias, and its metadata apart") {
  const std::string bytes =
      pickle_fixture(GENERATE("linear.pt", "deflated.pt", "no_crc.pt", "zip64.pt"));
  const formats::Document document = read_with(read_torch, bytes);
  CHECK(document.content == Value::dict({{"weight", Tensor::from<float>({1, 2}, {1, 2})},
                                         {"bias", Tensor::from<float>({3})}}));
  CHECK(document.content.items()[0].first == "weight");
  CHECK(repr(document.metadata) == "{'_metadata': {'': {'version': 1}}}");
}

TEST_CASE("A whole checkpoint loads from either layout") {
  const std::string name = GENERATE("tree.pt", "tree_legacy.pt");
  const Value tree = load_fixture(name);
  CHECK(tree.at("epoch") == 3);
  CHECK(tree.at("lr") == 0.1);
  CHECK(repr(tree.at("args")) == "argparse.Namespace(width=8)");
  CHECK(tree.at("config").at("children").at(0).at("parent").type_name() == "statekit.Cycle");
  CHECK(repr(tree.at("kinds")) == "[(2, 3), DType.BFloat16, 'cuda:1']");
  CHECK(tree.at("module").type_name() == "__main__.Net");
  CHECK(tree.at("module").at("_parameters").at("scale") == Tensor::from<float>({2}));

  const Tensor strided = tensor_in(tree.at("model").at("strided"));
  CHECK(strided == Tensor::from<float>({0, 3, 1, 4, 2, 5}, {3, 2}));
  CHECK(tree.at("model").at("tail") == Tensor::from<float>({4, 5}));
  CHECK(strided.shares_storage(tensor_in(tree.at("model").at("tail"))));

  CHECK(tree.at("dtypes").size() == detail::dtype_count);
  for (const auto& [dtype, ones] : tree.at("dtypes").items()) {
    CHECK(ones == Tensor::from<float>({1, 1}).to(parse_dtype(dtype.as<std::string_view>())));
  }
  for (const char* key : {"dtypes", "model", "kinds"})
    CHECK(round_trip(tree.at(key)) == tree.at(key));
  check_truncations(read_torch, pickle_fixture(name), 211);
}

TEST_CASE("load_torch_legacy reads only the layouts that are no zip archives") {
  CHECK(formats::load_torch_legacy(framework_file("pickles/tree_legacy.pt")).at("epoch") == 3);
  CHECK_THROWS_AS(formats::load_torch_legacy(framework_file("pickles/tree.pt")), DecodeError);
}

TEST_CASE("Big-endian storages are swapped by their tensors' element size") {
  CHECK(load_fixture("big_endian.pt") ==
        Value::list({Tensor::from({std::complex<float>(1, 2)}), Tensor::from<std::uint32_t>({7})}));
}

TEST_CASE("Special tensors load as tensors or as records of their parts") {
  const auto [tree, metadata, format] = read_with(read_torch, pickle_fixture("special.pt"));
  const Tensor one = Tensor::from<float>({1});
  CHECK(tree.at("noted") == one);
  CHECK(metadata.at("noted.note") == "frozen");
  CHECK(tree.at("tagged") == one);
  CHECK(metadata.at("tagged.__class__") == "__main__.Tagged");
  CHECK(
      tree.at("scaled") ==
      Value::record("__main__.Tagged", {{"__tensor__", one}, {"scale", Tensor::from<float>({0})}}));
  CHECK(tree.at("conj") == Tensor::from({std::complex<float>(1, -2)}));
  CHECK(tree.at("neg") == Tensor::from<float>({-2}));
  CHECK(repr(tree.at("meta")) ==
        "torch.meta_tensor(dtype=DType.Float32, shape=(2, 3), strides=(3, 1))");
  CHECK(tree.at("coo").at("indices") == Tensor::from<std::int64_t>({0, 1, 0, 1}, {2, 2}));
  CHECK(tree.at("csr").at("crow_indices") == Tensor::from<std::int64_t>({0, 1, 2}));
  CHECK(tree.at("quantized").at("values") == Tensor::from<std::int8_t>({3, 5}));
  CHECK(tree.at("quantized").at("scale") == 0.5);
  CHECK(tree.at("nested").at("offsets") == Tensor::from<std::int64_t>({0, 1}));
  CHECK(tree.at("by_tensor").at(1) == Value::tuple({Tensor::from<float>({0}), 2}));
}

TEST_CASE("Bad torch files are refused by their cause") {
  const std::string storage = "(Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nI2\ntQ";
  const auto view = [&](const std::string& layout, const std::string& data = "12345678") {
    const std::string tensor = "ctorch._utils\n_rebuild_tensor\n(" + storage + layout + "tR";
    return zip_of({{"a/data.pkl", "(Vw\n" + tensor + "d."}, {"a/data/0", data}});
  };
  const auto [bytes, expected] = GENERATE_COPY(values<Case>({
      {pickle_fixture("tar.pt"), "lacks its member 'pickle'"},
      {zip_of({{"a/data.pkl", "ctorch._utils\n_rebuild_tensor_v3\n(" + storage +
                                  "I0\n))I00\n)ctorch\nfloat3\ntR."},
               {"a/data/0", "12345678"}}),
       "expected a dtype that statekit has, found torch.float3"},
      {pickle_fixture("arrays.npz"), "found a zip archive of 'fields.npy'"},
      {pickle_fixture("linear.pt").substr(0, 1000), "was the file cut short?"},
      {pickle_fixture("linear.pt").substr(0, pickle_fixture("linear.pt").size() - 1), "cut short"},
      {"<!DOCTYPE html>", "an HTML page"},
      {view("I1\n(I2\nt(I1\nt"), "w: a Float32 tensor of shape (2,) and strides (1,) at byte 4"},
      {view("I0\n(I2\nt(I-1\nt"), "w: expected the strides of a tensor, found -1"},
      {view("I4611686018427387904\n))"), "w: expected an offset within the storage"},
      {view("I0\n(I2\nt)"), "w: expected a stride for each axis"},
      {view("I0\n(I1000000000000\nt(I0\nt"), "raise limits.max_bytes"},
      {view("I0\n))", "1234"), "w: storage '0' should have 8 bytes, but has 4"},
      {zip_of({{"a/data.pkl", storage + "."}}), "lacks its member 'data/0'"},
      {zip_of({{"a/data.pkl", "N."}, {"a/byteorder", "middle"}}), "little or big"},
      {zip_of({{"a/data.pkl", "N."}, {"a/data.pkl", "]."}}), "'a/data.pkl' twice"},
  }));
  CHECK_THAT(refusal_of(read_torch, bytes), ContainsSubstring(expected));
}

TEST_CASE("A damaged archive is never misread") {
  std::string bytes =
      written_with(write_torch, Value::dict({{"w", Tensor::from<int>({0x44434241})}}));
  CHECK(count_misreads(read_torch, bytes, 300) == 0);
  CHECK(count_misreads(read_torch, pickle_fixture("zip64.pt"), 300) == 0);
  bytes[bytes.find("ABCD")] = 'B';
  CHECK_THAT(refusal_of(read_torch, bytes), StartsWith("w: ") && ContainsSubstring("checksum"));
  CHECK(read_with(read_torch, bytes, {.verify_tensors = false}).content.at("w") ==
        Tensor::from<int>({0x44434242}));
}

TEST_CASE("Written tensors are stored once, stay tied, and are viewed in place") {
  const Tensor table = Tensor::zeros({1000, 1000}, DType::Float32);
  const TempDir dir;
  formats::save_torch(dir / "a.pt", Value::dict({{"emb", table}, {"head", table.transpose(0, 1)}}),
                      {.durable = false});
  const detail::FileContent file = detail::read_file(dir / "a.pt", false);
  CHECK(file.bytes.size() < table.nbytes() + 1000);
  const Value again = read_torch(file, {}).content;
  const Tensor emb = tensor_in(again.at("emb"));
  CHECK(detail::first_element(emb) == detail::first_element(tensor_in(again.at("head"))));
  CHECK(static_cast<std::size_t>(detail::first_element(emb) - file.bytes.data()) < 1000);
  CHECK((detail::first_element(emb) - file.bytes.data()) % 64 == 0);
  CHECK(written_with(write_torch, table.reshape({-1}).slice(0, 0, 10)).size() < 1000);
}

TEST_CASE("Views of any layout are written") {
  const Tensor grid = grid_of_six();
  const Tensor bytes = detail::make_tensor(detail::storage_of(grid), DType::UInt8, {7}, 2);
  const Value views = Value::list({grid, grid.view({6}, {-1}, 5), grid.view({4, 2}, {0, 1}, 1),
                                   bytes, grid.slice(0, 0, 0), grid.view({}, {}, 3)});
  const Value again = round_trip(views);
  CHECK(again == views);
  CHECK(tensor_in(again.at(0)).shares_storage(tensor_in(again.at(3))));
  CHECK(written_with(write_torch, views) == written_with(write_torch, views));
}

TEST_CASE("The torch writer refuses what torch's safe loader would") {
  const Value wide = Value::int_from_bytes(detail::bytes_of(repeated("\x01", 300)));
  for (const Value& inner :
       {Value::ellipsis(), Value::slice(1, 2), wide, Value::set_of({Value::set_of({1})})}) {
    CHECK_THAT(write_refusal_of(write_torch, Value::dict({{"at", inner}})),
               StartsWith("at") && ContainsSubstring("weights_only=True"));
  }
}

}  // namespace
