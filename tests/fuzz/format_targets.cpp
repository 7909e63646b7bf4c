// format_targets.cpp: the readers of other programs' formats.
#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "fuzz/harness.hpp"
#include "statekit/formats.hpp"
#include "statekit/formats/torch/storages.hpp"
#include "statekit/formats/zip/archive.hpp"
#include "support/temp_dir.hpp"

namespace statekit::fuzz {
namespace {

using namespace formats::detail;  // NOLINT(*-using-namespace)
using formats::Document;

/// A block of exactly that size, so that AddressSanitizer sees any read past it.
FileContent file_of(std::string_view bytes) {
  const auto block = allocate_aligned(bytes.size(), false);
  if (!bytes.empty()) std::memcpy(block.get(), bytes.data(), bytes.size());
  return {{block.get(), bytes.size()}, block};
}

using Save = void (*)(const std::filesystem::path&, const Value&, const SaveOptions&);

void save_safetensors(const std::filesystem::path& path, const Value& state,
                      const SaveOptions& options) {
  formats::save_safetensors(path, state, {.durable = options.durable});
}

/// Empty if the format cannot hold the state.
std::optional<std::string> written(Save save, const Value& state) {
  static const testing::TempDir folder;
  const std::filesystem::path path = folder / "file";
  try {
    save(path, state, {.durable = false});
  } catch (const EncodeError&) {
    return std::nullopt;
  }
  std::string bytes = testing::read_whole(path);
  std::filesystem::remove(path);
  return bytes;
}

/// Whether a pickle keeps it as it is. Records become dicts, and keys are frozen.
bool pickles_exactly(const Value& value, bool in_key = false) {
  const Kind kind = value.kind();
  if (kind == Kind::Record || kind == Kind::Enum || (in_key && kind == Kind::List)) return false;
  if (kind == Kind::Dict) {
    return std::ranges::all_of(value.items(), [](const Value::Item& item) {
      return pickles_exactly(item.first, true) && pickles_exactly(item.second);
    });
  }
  return !includes(element_kinds, kind) ||
         std::ranges::all_of(value.elements(), [&](const Value& element) {
           return pickles_exactly(element, in_key || kind == Kind::Set);
         });
}

bool same(const Value& before, const Value& after) { return before == after; }
bool same_leaves(const Value& before, const Value& after) {
  return !pickles_exactly(before) || flatten(before) == flatten(after);
}
bool same_in_python(const Value& before, const Value& after) {
  return !pickles_exactly(before) || before == after;
}

/// How statekit writes a format.
struct Rewrite {
  Save save;
  bool (*kept)(const Value& before, const Value& after);
};

std::optional<Value> read_checked(ReadFormat read, std::string_view input,
                                  const LoadOptions& options, std::optional<Rewrite> rewrite = {}) {
  Document document;
  const FileContent file = file_of(input);
  if (!decodes([&] { document = read(file, options); })) return std::nullopt;
  require(chars_of(file.bytes) == input, "reading leaves the input as it is");
  require_round_trip(document.content, options);
  if (document.metadata.size() != 0) require_round_trip(document.metadata, {});
  if (!rewrite) return document.content;
  const std::optional<std::string> bytes = written(rewrite->save, document.content);
  // A pickle of nothing but torch's magic number is taken for a checkpoint that was cut short.
  if (bytes && !torch::has_legacy_magic(bytes_of(*bytes))) {
    require(rewrite->kept(document.content, read(file_of(*bytes), {}).content),
            "what decodes comes back from its own format");
  }
  return document.content;
}

template <ReadFormat read, const Rewrite&... rewrite>
bool check(std::string_view input, const LoadOptions& options) {
  return read_checked(read, input, options, rewrite...).has_value();
}

constexpr Rewrite as_pickle{&formats::save_pickle<Value>, &same_in_python};
constexpr Rewrite as_torch{&formats::save_torch<Value>, &same_in_python};
constexpr Rewrite as_safetensors{&save_safetensors, &same_leaves};
constexpr Rewrite as_npy{&formats::save_npy<Value>, &same};
constexpr Rewrite as_npz{&formats::save_npz<Value>, &same_leaves};
constexpr Rewrite as_json{&formats::save_json<Value>, &same};
constexpr Rewrite as_meta{&formats::save_paddle_meta<Value>, &same};

/// Pickles come last when a format is told by content, so they pass all the other tests.
bool check_pickle(std::string_view input, const LoadOptions& options) {
  decodes([&] { format_by_content("a", file_of(input).bytes); });
  return check<read_pickle, as_pickle>(input, options);
}

struct Weights {
  std::vector<std::map<std::string, Tensor>> layers;
  std::optional<Tensor> bias;
  Value extra;
};

/// Its dotted names are nested too.
bool check_safetensors(std::string_view input, const LoadOptions& options) {
  const auto content = read_checked(&read_safetensors, input, options, as_safetensors);
  if (content) decodes([&] { content_as<Weights>(*content, options, input.size()); });
  return content.has_value();
}

struct Settings {
  std::map<int, std::string> labels;
  std::optional<std::vector<double>> scales;
};

/// Where nlohmann_json on its own reads the text too, the two must agree.
bool check_json(std::string_view input, const LoadOptions& options) {
  decodes([&] { format_by_content("a", file_of(input).bytes); });
  const auto content = read_checked(&read_json, input, options, as_json);
  if (!content) return false;
  decodes([&] { content_as<Settings>(*content, options, input.size(), Keys::Whole); });
  const auto theirs = nlohmann::json::parse(input.begin(), input.end(), nullptr, false);
  if (const auto text = written(as_json.save, *content); text && !theirs.is_discarded())
    require(nlohmann::json::parse(*text) == theirs, "plain JSON reads as the library reads it");
  return true;
}

std::vector<std::string> json_seeds() {
  return {R"({"labels": {"0": "cat", "-1": "\u00e9\ud83d\ude00\n"}, "scales": [1e-05, -0.0, 3]})",
          "\xEF\xBB\xBF[NaN, -Infinity,\r\n 123456789012345678901234567890, true, null]",
          R"({"weight_map": {"a": "b"}, "a.b": [{}], "a.b": [{}]})",
          std::string("\xFF\xFE[\0\"\0\x3D\xD8\0\xDE\"\0]\0", 14)};
}

std::vector<std::string> written_each(const Rewrite& format, const std::vector<Value>& states) {
  std::vector<std::string> files;
  files.reserve(states.size());
  for (const Value& state : states) files.push_back(written(format.save, state).value());
  return files;
}

Tensor grid() { return Tensor::from<float>({0, 1, 2, 3, 4, 5}, {2, 3}); }

std::vector<Value> small_states() {
  const Value layer = Value::dict({{"w", grid()}, {"b", Tensor::zeros({}, DType::Int16)}});
  return {Value::dict({{"bias", grid()}}),
          Value::dict({{"layers", Value::list({layer, layer})}, {"extra", layer}})};
}

std::vector<std::string> safetensors_seeds() {
  std::vector<Value> states = small_states();
  states.back().set("extra", Value::list({3, 0.5, "text", Value(), true, Value::list()}));
  return written_each(as_safetensors, states);
}

std::vector<std::string> meta_seeds() {
  const Value mixed = Value::list({Tensor::zeros({2}, DType::Bool), grid()});
  return written_each(as_meta, {Value::dict({{"w", grid()}}), Value::dict({{"all", mixed}})});
}

/// Each array of the fixtures' archives.
std::vector<std::string> npy_seeds() {
  std::vector<std::string> seeds;
  for (const std::string& bytes : seeds_of({"", nullptr, nullptr, {".npz"}})) {
    const FileContent file = file_of(bytes);
    ParseContext context({}, bytes.size());
    zip::Archive archive(file, context, {});
    for (const zip::Member& member : archive.members()) {
      if (member.size > 4096) continue;
      seeds.emplace_back(chars_of(archive.content(member, zip::Use::Parsed, true).bytes));
    }
  }
  return seeds;
}

}  // namespace

std::vector<Target> format_targets() {
  return {
      {"pickle", &check_pickle, nullptr, {".pkl", ".pdparams", ".pdopt"}},
      {"torch",
       &check<read_torch, as_torch>,
       &repair_zip,
       {".pt"},
       [] { return written_each(as_torch, small_states()); }},
      {"safetensors",
       &check_safetensors,
       &repair_safetensors,
       {".safetensors"},
       &safetensors_seeds},
      {"npy", &check<read_npy, as_npy>, &repair_npy, {".npy"}, &npy_seeds},
      {"npz",
       &check<read_npz, as_npz>,
       &repair_zip,
       {".npz"},
       [] { return written_each(as_npz, small_states()); }},
      {"meta", &check<read_paddle_meta, as_meta>, nullptr, {".meta"}, &meta_seeds},
      {"ckpt", &check<read_mindspore>, &repair_mindspore, {".ckpt"}},
      {"json", &check_json, nullptr, {}, &json_seeds},
  };
}

}  // namespace statekit::fuzz
