#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "formats/checkpoint_support.hpp"
#include "statekit/formats.hpp"

namespace statekit::testing {
namespace {

using formats::from_json;
using formats::to_json;
using namespace std::string_literals;  // NOLINT(*-using-namespace)

enum class Activation : std::uint8_t { Relu, Gelu };

struct Rope {
  double factor = 1;
};

struct ModelConfig {
  int width = 0;
  Activation activation = Activation::Relu;
  std::optional<Rope> rope;
  std::map<std::string, std::vector<int>> frozen;
};

std::string error_of(std::string_view text, const Limits& limits = {}) {
  return message_of<DecodeError>([&] { from_json(text, {.limits = limits}); });
}

std::string losses_of(const Value& state) {
  std::string all;
  to_json(state, {.on_loss = [&](const std::vector<SaveLoss>& losses) {
            for (const SaveLoss& loss : losses) all += loss.path + ": " + loss.change + "\n";
          }});
  return all;
}

TEST_CASE("A struct goes to JSON and back") {
  const ModelConfig config{384, Activation::Gelu, Rope{2}, {{"layer.0", {1}}, {"none", {}}}};
  const std::string text = to_json(config);
  CHECK(text == R"({
  "width": 384,
  "activation": "Gelu",
  "rope": {
    "factor": 2.0
  },
  "frozen": {
    "layer.0": [
      1
    ],
    "none": []
  }
})");
  CHECK(equal(from_json<ModelConfig>(text), config));

  const TempDir dir;
  formats::save(dir / "config.json", config);
  CHECK(read_whole(dir / "config.json") == text + "\n");
  CHECK(equal(formats::load<ModelConfig>(dir / "config.json"), config));
  formats::save_json(dir / "config.pt", config);
  CHECK(equal(formats::load_json<ModelConfig>(dir / "config.pt"), config));
  std::stringstream stream;
  formats::save(stream, config, {.format = "json"});
  CHECK(formats::load_document(stream).format == "json");
}

TEST_CASE("JSON fits a type as any format does, but its keys stay whole") {
  const auto read = [](const char* text) { return from_json<ModelConfig>(text); };
  CHECK(read(R"({"unknown": [1], "rope": {"factor": 3}})").rope.value_or(Rope()).factor == 3);
  CHECK(from_json<std::map<int, DType>>(R"({"-1": "bfloat16"})").at(-1) == DType::BFloat16);
  CHECK_FALSE(read(R"({"rope": null, "rope.factor": 3})").rope);
  CHECK_THAT(message_of<ConversionError>([&] { read(R"({"frozen": {"a.b": [1.5]}})"); }),
             StartsWith("frozen['a.b'][0]: expected int32"));
  CHECK_THAT(message_of<DecodeError>([] { from_json<ModelConfig>("{}", {.strict = true}); }),
             ContainsSubstring("missing fields: width"));
}

TEST_CASE("Python's numbers are read") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Value read = from_json(R"([0,Infinity,"NaN \" NaN",-Infinity, {"NaN":NaN},0.0,-0])");
  CHECK(read == Value::list({0, infinity, "NaN \" NaN", -infinity,
                             Value::dict({{"NaN", std::nan("")}}), 0.0, 0}));
  for (const char* text :
       {"NaN", "-Infinity", "9223372036854775807", "-9223372036854775809", "18446744073709551615",
        "1000000000000000019884624838656", "1e-05", "1e+16", "-0.0", "5e-324", "0.1"}) {
    CHECK(to_json(from_json(text)) == text);
  }
  CHECK(from_json("18446744073709551615") == std::numeric_limits<std::uint64_t>::max());
  CHECK(from_json(std::string(400, '9')).int_to_bytes().size() == 167);
}

TEST_CASE("Byte-order marks, UTF-16 and CRLF are ordinary") {
  const Value wanted = Value::list({"\xC3\xA9\xF0\x9F\x98\x80"});
  CHECK(from_json("\xEF\xBB\xBF[\r\n\"\\u00e9\\ud83d\\ude00\"]\r\n") == wanted);
  CHECK(from_json("\xFF\xFE[\0\"\0\xE9\0\x3D\xD8\0\xDE\"\0]\0"s) == wanted);
  CHECK(from_json("\xFE\xFF\0[\0\"\0\xE9\xD8\x3D\xDE\0\0\"\0]"s) == wanted);
  CHECK(std::isinf(from_json<double>("\xEF\xBB\xBF\xEF\xBB\xBFInfinity")));
  CHECK(error_of("\xFF\xFE[\0\n\0x\0"s) == "expected JSON, found 'x' at line 2, column 1");
  CHECK_THAT(error_of("\xFF\xFE[\0]\0\n"s), ContainsSubstring("line 1, column 3"));
}

TEST_CASE("What is no JSON is named, with its line and column") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "found its end at line 1, column 1"},
      {"{\r\n\"a\": [1,", "found its end at line 2, column 9 (offset 11); was the file cut short?"},
      {"[\"abc", "found its end at line 1, column 6"},
      {"[\"\xC3\xA9\",\n \"\xC3\xA9\",]",
       "found ']' at line 2, column 6 (offset 13); remove the comma"},
      {"{\"a\": 1 \"b\": 2}", "found '\"b\"' at line 1, column 9"},
      {"{\n  // why\n}", "line 2, column 3 (offset 4); JSON has no comments"},
      {"{'a': 1}", "double quotes"},
      {"[True]", "found 'True' at line 1, column 2 (offset 1); JSON spells"},
      {"[truer]", "found 'truer' at line 1, column 2"},
      {"[1NaN]", "found '1NaN' at line 1, column 2"},
      {"[-NaN]", "found '-NaN'"},
      {"{NaN: 1}", "found 'NaN' at line 1, column 2"},
      {"[00000000000000000000001]", "found '000"},
      {"[1e999]", "a number that a float holds, found '1e999' at line 1, column 2"},
      {"{}\n{}", "the end of the JSON, found '{' at line 2, column 1 (offset 3); JSON Lines"},
      {"{}\0"s, "a NUL byte at line 1, column 3"},
      {R"(["\ud800"])", "a lone surrogate at line 1"},
      {R"(["\udc00"])", "a lone surrogate at line 1"},
      {R"(["C:\data"])", "an unknown escape at line 1, column 6"},
      {R"(["C:\users"])", "four hexadecimal digits at line 1, column 7"},
      {"[\"a\n\"]", "a control character at line 1, column 4"},
      {"[\"\xFF\"]", "no UTF-8 at line 1, column 3"},
      {"{\"a\": 1,\n \"a\": [2]}", "found 'a' again, with another value, at line 2, column 2"}};
  for (const auto& [text, cause] : cases) CHECK_THAT(error_of(text), ContainsSubstring(cause));
  CHECK(from_json(R"({"a": [1], "a": [1]})").size() == 1);
}

TEST_CASE("JSON meets the limits") {
  CHECK_THAT(error_of(std::string(100'000, '[')),
             ContainsSubstring("limit of 256 levels at line 1, column 257"));
  CHECK_THAT(error_of("[[], [], [], []]", {.max_bytes = 200}), ContainsSubstring("max_bytes"));
  CHECK_THAT(error_of(std::string(1'000'000, '7')), ContainsSubstring("max_bytes"));
  Value doubling = Value::list();
  for (int level = 0; level < 60; ++level) doubling = Value::ref(Value::list({doubling, doubling}));
  CHECK_THAT(message_of<EncodeError>([&] {
               to_json(doubling, {.limits = {.max_bytes = 100'000}, .on_loss = [](const auto&) {}});
             }),
             ContainsSubstring("max_bytes"));
}

TEST_CASE("What JSON changes is a loss, and what it cannot hold an error") {
  const Value shared = Value::ref(Value::list({1}));
  CHECK(losses_of(Value::dict({{"a", shared},
                               {"b", shared},
                               {"c", Value::tuple({Activation::Relu})},
                               {-7, Value::record("Rope")}})) ==
        "b: what it shares with another name is copied\n"
        "c: a tuple becomes a list\n"
        "c[0]: a member of Activation becomes its name\n"
        "[-7]: the key becomes a str\n"
        "[-7]: a record keeps its fields, but not its type Rope\n");
  CHECK(losses_of(from_json(R"({"a": [null, true, NaN, "x", {}]})")).empty());
  const std::variant<int, unsigned> ambiguous = 5U;
  CHECK(to_json(ambiguous) == "5");
  CHECK_THROWS_AS(to_json(ambiguous, {.strict = true}), EncodeError);

  for (const Value& unfit : {Value(grid_of_six()), Value::bytes("x"), Value::ellipsis()}) {
    CHECK_THAT(
        message_of<EncodeError>([&] { to_json(Value::dict({{"a", Value::list({unfit})}})); }),
        StartsWith("a[0]: expected what JSON holds, found "));
  }
  CHECK_THAT(message_of<EncodeError>([] { to_json(Value::dict({{0.5, 1}})); }),
             ContainsSubstring("as a key, found 0.5"));
  CHECK_THAT(message_of<EncodeError>([] { to_json(Value::dict({{1, 1}, {"1", 2}})); }),
             ContainsSubstring("'1' twice"));
}

TEST_CASE("State that JSON cannot hold is still saved under its suffix, as a loss") {
  const TempDir dir;
  const Value state = Value::dict({{"w", grid_of_six()}});
  formats::save(dir / "m.json", state);
  CHECK(read_whole(dir / "m.json") == detail::chars_of(encode(state)));
  CHECK(formats::load(dir / "m.json") == state);
  CHECK_THAT(
      message_of<EncodeError>([&] { formats::save(dir / "m.json", state, {.strict = true}); }),
      ContainsSubstring("own format, not in the one that .json stands for (w: expected"));
  CHECK_THAT(
      message_of<EncodeError>([&] { formats::save(dir / "m.json", state, {.format = "json"}); }),
      ContainsSubstring("m.json: w: expected what JSON holds"));
}

TEST_CASE("JSON is told from an index of shards, and from a failed download") {
  const TempDir dir;
  const auto format_of = [&](const char* name, std::string_view text) {
    write_whole(dir / name, text);
    return formats::load_document(dir / name).format;
  };
  formats::save(dir / "w.sk", Value::dict({{"w", 1}}));
  CHECK(format_of("a.json", R"({"metadata": {"a": []}, "weight_map": {"w": "w.sk"}})") ==
        "sharded");
  CHECK(format_of("a.json", R"({"inner": {"weight_map": {"w": "w.sk"}}})") == "json");
  CHECK(format_of("a.json", R"({"key": "weight_map", "weight_map": {"cat": 0.5}})") == "json");
  CHECK(format_of("a.json", "7") == "json");
  CHECK(format_of("blob", " [7]") == "json");
  CHECK_THAT(losses_of(from_json(R"({"weight_map": {"w": "w.sk"}})")),
             ContainsSubstring("loads as an index"));
  for (const char* name : {"m.safetensors", "m.gguf", "m.index.json"}) {
    CHECK_THAT(message_of<DecodeError>([&] { format_of(name, R"({"error": "Not found"})"); }),
               ContainsSubstring("found JSON text"));
  }
  CHECK_THAT(message_of<DecodeError>([&] { format_of("config.json", "Entry not found"); }),
             ContainsSubstring("text, 'Entry not found'"));
}

}  // namespace
}  // namespace statekit::testing
