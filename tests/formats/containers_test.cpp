// containers_test.cpp: joblib's files, compressed ones, torch's tar layout, and zips of
// checkpoints.
#include <array>
#include <cstdint>
#include <random>
#include <string>
#include <utility>

#include "formats/container_support.hpp"
#include "statekit/formats/compressed/unwrap.hpp"

namespace {

using namespace statekit;
using namespace statekit::testing;
using namespace std::string_literals;
using formats::detail::read_pickle;
using formats::detail::read_torch_legacy;
using Case = std::pair<std::string, std::string>;

const Value weights = Value::dict({{"w", grid_of_six()}});

std::string saved_as(const std::string& name, const Value& state = weights) {
  const TempDir dir;
  formats::save(dir / name, state, {.durable = false});
  return read_whole(dir / name);
}

formats::Document read_compressed_pickle(const detail::FileContent& file,
                                         const LoadOptions& options) {
  Limits limits = options.limits;
  return read_pickle(formats::detail::compressed::unwrap(file, limits), options);
}

TEST_CASE("joblib's arrays load from between the instructions, compressed or not") {
  const std::string name = GENERATE("raw.joblib", "protocol0.joblib", "zlib.z", "gzip.gz");
  const formats::Document document = read_both_ways(model_path(name));
  CHECK(document.format == "pickle");
  CHECK(document.content ==
        Value::dict({{"grid", grid_of_six()},
                     {"objects", Value::list({Value(), Tensor::from<std::int16_t>({1, 2})})},
                     {"after", "end"}}));
  CHECK(document.metadata.size() == 0);
}

TEST_CASE("An old joblib's arrays are files beside the pickle, each named once") {
  const TempDir dir;
  const auto array = [](const std::string& name, const std::string& type = "ND") {
    return "cjoblib.numpy_pickle\n" + type + "ArrayWrapper\n)\x81(Vfilename\nV" + name + "\ndb";
  };
  const auto load = [&](const std::string& elements) {
    write_whole(dir / "a.pkl", "\x80\x02(" + elements + "l.");
    return read_both_ways(dir / "a.pkl").content;
  };
  const auto refusal = [&](const std::string& elements) {
    return message_of<Error>([&] { load(elements); });
  };
  write_whole(dir / "1.npy", saved_as("a.npy", grid_of_six()));
  CHECK(load(array("1.npy")) == Value::list({grid_of_six()}));
  CHECK_THAT(refusal(array("2.npy")), ContainsSubstring("2.npy"));
  CHECK_THAT(refusal(array("../1.npy")), ContainsSubstring("inside the folder"));
  CHECK_THAT(refusal(array("1.npy") + array("./1.npy")), ContainsSubstring("twice"));
  CHECK_THAT(refusal(array("1.npy.z", "ZND")), ContainsSubstring("older than 0.10"));
}

TEST_CASE("A gzipped file is what it holds, in any format") {
  const std::string name = GENERATE("a.sk", "a.pt", "a.safetensors", "a.npz", "a.pkl");
  const std::string bytes = saved_as(name);
  const formats::Document document = document_of(gzipped(bytes));
  CHECK(document.content == weights);
  CHECK(document.format == document_of(bytes).format);
  const std::string in_parts = gzipped(bytes.substr(0, 9)) + gzipped(bytes.substr(9)) + "\0\0"s;
  CHECK(document_of(in_parts).content == weights);
}

TEST_CASE("The suffix before a compressor's tells what the content cannot") {
  CHECK(document_of(gzipped("3"), "a.json.gz").content == 3);
}

TEST_CASE("What is compressed has only the budget that the compressed size gives") {
  const std::string nones = "\x80\x04(" + std::string(100'000, 'N') + "l.";
  const LoadOptions options{.limits = {.max_bytes = 1'000'000}};
  CHECK(document_of(gzipped(nones)).content.size() == 100'000);
  CHECK_THAT(load_refusal(gzipped(nones), options), ContainsSubstring("raise limits.max_bytes"));
  CHECK_THAT(load_refusal(gzipped(nones + std::string(1'000'000, ' ')), options),
             ContainsSubstring("inflates past the limit"));

  const std::string bytes = gzipped(nones);
  Limits limits;
  formats::detail::compressed::unwrap(detail::copy_content(detail::bytes_of(bytes)), limits);
  CHECK(limits.max_bytes == detail::Budget({}, bytes.size()).left() - bytes.size() + nones.size());
}

TEST_CASE("Zeros that are measured before they are kept load whole") {
  const Value zeros = Value::dict({{"w", Tensor::zeros({20 << 20}, DType::UInt8)}, {"end", 1}});
  CHECK(document_of(gzipped(saved_as("a.pkl", zeros))).content == zeros);
}

/// With runs, repeats from all distances, and noise.
std::string varied_content(std::mt19937& random) {
  std::string content = "a";
  for (std::size_t parts = random() % 300; parts != 0; --parts) {
    content += content.substr(random() % content.size(), random() % 300);
    content.append(random() % 8 == 0 ? random() % 2000 : 0, '\0');
    for (std::size_t noise = random() % 400; noise != 0; --noise) {
      content += static_cast<char>(random() % (1 + noise));
    }
  }
  return content;
}

std::string deflated(std::string content, int level, int strategy, gz_header* header) {
  z_stream stream{};
  REQUIRE(deflateInit2(&stream, level, Z_DEFLATED, header != nullptr ? 31 : 15, 4, strategy) ==
          Z_OK);
  if (header != nullptr) deflateSetHeader(&stream, header);
  std::string out(2 * content.size() + 100, '\0');
  stream.next_in = reinterpret_cast<Bytef*>(content.data());
  stream.avail_in = static_cast<uInt>(content.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

std::uint64_t measured(const std::string& bytes, std::uint64_t most = UINT64_MAX) {
  return formats::detail::compressed::Measurer(bytes, most).measure();
}

TEST_CASE("The codes of any stream that zlib writes tell its size") {
  const int level = GENERATE(0, 1, 6, 9);
  const int strategy = GENERATE(Z_DEFAULT_STRATEGY, Z_HUFFMAN_ONLY, Z_RLE, Z_FIXED);
  std::mt19937 random(static_cast<unsigned>(10 * level + strategy));
  const std::string content = varied_content(random);
  CHECK(measured(deflated(content, level, strategy, nullptr)) == content.size());

  std::array<Bytef, 4> text{'a', 'b', 'c', 0};
  gz_header header{};
  header.extra = header.name = header.comment = text.data();
  header.extra_len = text.size();
  header.hcrc = 1;
  const std::string member = deflated(content, level, strategy, &header);
  const std::string members = member + gzipped("") + "\0\0"s + member + member;
  CHECK(measured(members) == 3 * content.size());
  CHECK(measured(members, content.size()) > content.size());
  CHECK(measured(members, content.size()) <= 2 * content.size());
}

TEST_CASE("A stream that is measured may be cut or damaged anywhere") {
  std::mt19937 random(GENERATE(1U));
  const std::string content = varied_content(random).substr(0, 1500);
  const std::string bytes = gzipped(content);
  std::size_t refusals = 0;
  for (std::size_t at = 3; at < bytes.size(); ++at) {
    CHECK_THAT(message_of<DecodeError>([&] { measured(bytes.substr(0, at)); }),
               ContainsSubstring("found the end of the file"));
    std::string damaged = bytes;
    damaged[at] = static_cast<char>(random());
    try {
      measured(damaged);
    } catch (const DecodeError&) {
      ++refusals;
    }
  }
  CHECK(refusals != 0);
}

TEST_CASE("torch's tar layout gives tensors over shared storages") {
  const formats::Document document = read_both_ways(model_path("state.tar"));
  CHECK(document.format == "torch");
  CHECK(document.content ==
        Value::dict({{"w", grid_of_six()}, {"column", Tensor::from<float>({1, 4})}, {"step", 3}}));
  CHECK(
      tensor_in(document.content.at("w")).shares_storage(tensor_in(document.content.at("column"))));
  CHECK(read_both_ways(model_path("whole.tar")).content.type_name() ==
        "torch.nn.modules.container.Sequential");
}

TEST_CASE("A zip of checkpoints is a dict by the members' names") {
  const formats::Document document =
      document_of(zip_of({{"run/", ""},
                          {"run/policy.pth", saved_as("a.pt")},
                          {"__MACOSX/run/._policy.pth", "\0\5"s},
                          {"b.safetensors", saved_as("a.safetensors")},
                          {"c.sk", saved_as("a.sk")},
                          {"d.pkl.gz", gzipped(saved_as("a.pkl"))},
                          {"data", R"({"gamma": 0.5})"},
                          {"log", "[1] started"},
                          {"picture", "\xFF\xD8"}}));
  CHECK(document.format == "zip");
  CHECK(document.content == Value::dict({{"run/policy.pth", weights},
                                         {"b.safetensors", weights},
                                         {"c.sk", weights},
                                         {"d.pkl.gz", weights},
                                         {"data", Value::dict({{"gamma", 0.5}})},
                                         {"log", "[1] started"},
                                         {"picture", Value::bytes("\xFF\xD8")}}));
}

TEST_CASE("A member that only starts as a checkpoint does is kept as it is") {
  const std::string log = gzipped("started");
  const Members others{{"note", "x^2 + y"}, {"list", "(lp is no pickle"}, {"log.gz", log}};
  Members members = others;
  members.emplace_back("a.z", model_bytes("zlib.z"));
  const Value content = document_of(zip_of(members)).content;
  CHECK(content.at("note") == "x^2 + y");
  CHECK(content.at("list") == "(lp is no pickle");
  CHECK(content.at("log.gz") == Value::bytes(log));
  CHECK(content.at("a.z").at("grid") == grid_of_six());
  CHECK_THAT(load_refusal(zip_of(others)), ContainsSubstring("in the member 'log.gz'"));

  const std::string cut = gzipped(saved_as("a.pt")).substr(0, 200);
  members.emplace_back(GENERATE_COPY(values<Case>({{"b.gz", cut}, {"b.pkl", "(lp0\n"}})));
  CHECK_THAT(load_refusal(zip_of(members)), ContainsSubstring("in the member 'b."));
}

TEST_CASE("A file called data.pkl does not hide the other members of a zip") {
  const formats::Document document = document_of(zip_of({{"run/data.pkl", saved_as("a.pkl")},
                                                         {"run/a.pt", saved_as("a.pt")},
                                                         {"run/version.txt", "one"}}));
  CHECK(keys_of(document.content) == "run/data.pkl run/a.pt run/version.txt");
  CHECK(document.content.at("run/a.pt") == weights);
}

TEST_CASE("The members of a zip share one budget") {
  const std::string nones = "\x80\x04(" + std::string(1000, 'N') + "l.";
  const LoadOptions options{.limits = {.max_bytes = 400'000}};
  Members members{{"0", nones}};
  CHECK(document_of(zip_of(members), "a", options).content.size() == 1);
  while (members.size() < 20) members.emplace_back(std::to_string(members.size()), nones);
  CHECK_THAT(load_refusal(zip_of(members), options), ContainsSubstring("raise limits.max_bytes"));
}

TEST_CASE("Bad containers are refused by their cause") {
  const std::string gzip = model_bytes("gzip.gz");
  const std::string tar = model_bytes("state.tar");
  const std::string raw = model_bytes("raw.joblib");
  const std::string torch = saved_as("a.pt");
  const std::string zip = zip_of({{"a.pt", torch}});
  const std::string three = "\0\0\x40\x40"s;  // As a float.
  const auto [bytes, expected] = GENERATE_COPY(values<Case>({
      {gzip.substr(0, gzip.size() - 1), "expected more gzip data, found the end of the file"},
      {gzip.substr(0, gzip.size() - 8) + "1234" + gzip.substr(gzip.size() - 4), "its checksum"},
      {gzip + "junk", "after its gzip data, found 4 more bytes"},
      {model_bytes("zlib.z") + "\0"s, "after its zlib data, found 1 more bytes"},
      {"\x78\x9C\xFF\xFF", "does not inflate: invalid block type"},
      {"ZF0x10", "after joblib's header"},
      {gzipped(gzip), "in gzip or zlib data, found gzip or zlib data"},
      {gzipped("<html>"), "an HTML page"},
      {gzipped(""), "an empty file"},
      {gzipped(std::string(20 << 20, '\0')), "found all zeros"},
      {"BZh91AY", "bzip2"},
      {"\xFD\x37zXZ\0"s, "xz"},
      {"\x28\xB5\x2F\xFD\0"s, "Zstandard"},
      {"\x04\x22\x4D\x18\0"s, "LZ4"},
      {"\x5D\0\0\x40\0"s, "LZMA"},
      {raw.substr(0, raw.find(three)), "needs 24 more bytes, 4 remain"},
      {replaced(raw, "\x8C\x01\x46", "\x8C\x01K"), "the order C or F"},
      {"weights" + tar.substr(7, 505) + torch, "found a tar archive of other files"},
      {tar.substr(0, 5000), "was the file cut short?"},
      {replaced(tar, "tensors", "tensorz"), "a tar header does not match its checksum"},
      {replaced(tar, "\6\0\0\0\0\0\0\0"s, "\xFF\0\0\0\0\0\0\0"s), "needs 1020 more bytes"},
      {replaced(tar, "\3\0\0\0\0\0\0\0"s, "\4\0\0\0\0\0\0\0"s), "does not fit in its storage"},
      {zip_of({{"a.txt", "text"}, {"b.json", "{}"}}), "found a zip archive of 'a.txt', 'b.json'"},
      {zip_of({{"a.zip", zip}}),
       "in the member 'a.zip': expected a checkpoint, found an archive in"},
      {zip_of({{"a/.data/extern_modules", "torch"}, {"a/m.pkl", "\x80\x02N."}}), "torch.package"},
      {zip_of({{"a.gz", gzipped(zip)}}), "an archive in an archive"},
      {zip_of({{"a.pt", torch.substr(0, 300)}}), "in the member 'a.pt': expected a zip archive's"},
      {replaced(zip, three, "1234"), "'a.pt' does not match its checksum"},
  }));
  CHECK_THAT(load_refusal(bytes), ContainsSubstring(expected));
}

TEST_CASE("No container that was cut short loads, and no damaged gzip file is misread") {
  check_truncations(read_pickle, model_bytes("raw.joblib"), 1);
  check_truncations(read_compressed_pickle, model_bytes("gzip.gz"), 1);
  const std::string tar = model_bytes("state.tar");
  check_truncations(read_torch_legacy, tar.substr(0, tar.find_last_not_of('\0')), 37);
  CHECK(count_misreads(read_compressed_pickle, model_bytes("gzip.gz"), 300) == 0);
}

}  // namespace
