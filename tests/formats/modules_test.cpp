// modules_test.cpp: TorchScript, .pt2 archives, and the state dicts of whole modules.
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "formats/container_support.hpp"
#include "statekit/formats/torch.hpp"
#include "statekit/formats/torch/state_dict.hpp"

namespace {

using namespace statekit;
using namespace statekit::testing;
using namespace std::string_literals;
using formats::detail::state_dict_of;
using Case = std::pair<std::string, std::string>;

Value module_of(std::vector<Value::Item> parameters, std::vector<Value::Item> children = {}) {
  return Value::record("m.Net", {{"_parameters", Value::dict(std::move(parameters))},
                                 {"_modules", Value::dict(std::move(children))}});
}

std::string edited_config(const std::string& from, const std::string& to) {
  return with_edited_member(model_bytes("net.pt2"), "model_weights_config.json", from, to);
}

TEST_CASE("A whole module has torch's keys, in its order") {
  const Value state = state_dict_of(formats::load(model_path("whole.pth"))).value();
  CHECK(keys_of(state) == "scale steps fc.weight again.weight");
  CHECK(state.at("again.weight") == grid_of_six());
  CHECK(tensor_in(state.at("fc.weight")).shares_storage(tensor_in(state.at("again.weight"))));
  CHECK(keys_of(state_dict_of(formats::load(model_path("whole.tar"))).value()) == "0.weight");
}

TEST_CASE("What is no module has no state dict") {
  CHECK_FALSE(state_dict_of(grid_of_six()));
  CHECK_FALSE(state_dict_of(Value::record("m.Config", {{"_modules", Value::dict()}})));
  CHECK_FALSE(
      state_dict_of(Value::dict({{"_parameters", Value::dict()}, {"_modules", Value::dict()}})));
  CHECK(state_dict_of(module_of({{"w", Value()}}, {{"gone", Value()}})) == Value::dict());
}

TEST_CASE("A submodule whose keys cannot be told is an error with its path") {
  const auto refusal = [](const Value& child, const Limits& limits = {}) {
    return message_of<ConversionError>(
        [&] { state_dict_of(module_of({}, {{"a", module_of({}, {{"b", child}})}}), limits); });
  };
  CHECK_THAT(refusal(Value::record("m.Own", {{"__state__", 1}})),
             ContainsSubstring("a.b: expected a module, found m.Own"));
  CHECK_THAT(refusal(Value::record("statekit.Cycle")), ContainsSubstring("a link back"));
  CHECK_THAT(refusal(Value::record("__torch__.Own", {{"__state__", 1}})),
             ContainsSubstring("a.b: cannot tell the keys of a __torch__.Own"));
  Value doubling = module_of({});
  for (int level = 0; level < 60; ++level) {
    doubling = Value::ref(module_of({}, {{"left", doubling}, {"right", doubling}}));
  }
  CHECK_THAT(refusal(doubling, {.max_bytes = 100'000}), ContainsSubstring("limit of 100000"));
}

TEST_CASE("TorchScript gives its attributes and weights, and keeps no code") {
  const formats::Document document = read_both_ways(model_path("net.jit"));
  const Value& net = document.content;
  CHECK(net.type_name() == "__torch__.Net");
  CHECK(net.at("fc").at("weight") == grid_of_six());
  CHECK(net.at("training") == false);
  CHECK(net.at("plain") == Tensor::zeros({2}, DType::Float32));
  CHECK(keys_of(state_dict_of(net).value()) == "scale steps mask fc.weight again.weight");
  CHECK(document.metadata ==
        Value::dict({{"extra_files", Value::dict({{"config.txt", "hello"}})}}));
  const Bytes encoded = encode(net);
  CHECK(detail::chars_of(encoded).find("forward") == std::string_view::npos);
  CHECK(formats::load_torch(model_path("net.jit")) == net);
}

TEST_CASE("The weights of a frozen module are its constants") {
  const Value net = read_both_ways(model_path("frozen.jit")).content;
  CHECK(net.at("__constants__").at("c0") == grid_of_six());
  CHECK(state_dict_of(net) == Value::dict());
}

TEST_CASE("Before its classes listed their buffers, each other tensor of TorchScript was one") {
  const std::string old = with_edited_member(model_bytes("net.jit"), "code/__torch__.py",
                                             "  __buffers__", "  __unknown__");
  CHECK(keys_of(state_dict_of(document_of(old).content).value()) ==
        "scale steps mask plain fc.weight again.weight");
}

TEST_CASE("A str of TorchScript may be any bytes") {
  const std::string bytes = zip_of({{"a/data.pkl", "X\1\0\0\0\xFF."s}, {"a/constants.pkl", ")."}});
  CHECK(document_of(bytes).content == Value::bytes("\xFF"));
}

TEST_CASE("A .pt2 archive gives its weights, and then its constants") {
  const formats::Document document = read_both_ways(model_path("net.pt2"));
  CHECK(document.format == "pt2");
  CHECK(keys_of(document.content) == "scale fc.weight again.weight steps plain mask");
  CHECK(document.content.at("fc.weight") == grid_of_six());
  CHECK(document.content.at("steps") == Tensor::from<std::int64_t>({7}, Shape{}));
  CHECK(tensor_in(document.content.at("fc.weight"))
            .shares_storage(tensor_in(document.content.at("again.weight"))));
  CHECK(document.metadata.at("extra_files").at("config.txt") == "hello");
}

TEST_CASE("The older layouts of .pt2, and AOTInductor's, hold archives of torch.save") {
  using formats::detail::write_torch;
  const Value weights = Value::dict({{"w", grid_of_six()}});
  const std::string saved = written_with(write_torch, weights);
  CHECK(document_of(zip_of({{"serialized_exported_program.json", ""},
                            {"serialized_state_dict.pt", saved},
                            {"serialized_constants.pt", ""}}))
            .content == weights);
  const Members members{
      {"a/archive_format", "pt2"},
      {"a/models/one.json", ""},
      {"a/data/weights/one.pt", saved},
      {"a/data/constants/one.pt", ""},
      {"a/data/aotinductor/two/weights_config.json", R"({"v": ["0", [2], [3], 1]})"},
      {"a/data/weights/0", written_with(write_torch, grid_of_six())}};
  CHECK(
      document_of(zip_of(members)).content ==
      Value::dict({{"one", weights}, {"two", Value::dict({{"v", Tensor::from<float>({1, 4})}})}}));
}

TEST_CASE("Bad programs are refused by their cause") {
  const std::string three = "\0\0\x40\x40"s;  // As a float.
  const auto [bytes, expected] = GENERATE_COPY(values<Case>({
      {replaced(model_bytes("net.jit"), three, "1234"), "fc.weight: the zip member"},
      {replaced(model_bytes("net.jit"), "__buffers__", "__duffers__"),
       "does not match its checksum"},
      {zip_of({{"a/data.pkl", "N."}, {"a/constants.pkl", "N."}}), "expected a tuple of constants"},
      {zip_of({{"a/version", "1"}, {"a/model.json", "{}"}, {"a/code/a.py", ""}}),
       "torch 1.0 to 1.2"},
      {replaced(model_bytes("net.pt2"), three, "1234"), "does not match its checksum"},
      {edited_config("weight_0", "../weight_0"), "lacks its member 'data/weights/../weight_0'"},
      {edited_config(R"("dtype": 7)", R"("dtype": 99)"),
       "scale: expected a dtype that statekit has"},
      {edited_config(R"("layout": 7)", R"("layout": 1)"), "expected a dense tensor"},
      {edited_config(R"({"as_int": 3})", R"({"as_int": 4})"), "does not fit in its storage"},
      {edited_config(R"({"as_int": 3})", R"({"as_expr": "s0"})"), "expected a count"},
      {edited_config(R"("scale")", R"("mask")"), "mask: expected one weight or constant"},
      {edited_config("{", "<"), "in the member 'data/weights/model_weights_config.json'"},
      {zip_of({{"a/archive_format", "pt2"}, {"a/data/aotinductor/m/m.so", ""}}), "compiled code"},
  }));
  CHECK_THAT(load_refusal(bytes), ContainsSubstring(expected));
}

}  // namespace
