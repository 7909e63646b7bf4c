// container_targets.cpp: the readers of torch's programs and folders, and of files that wrap
// others.
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fuzz/harness.hpp"
#include "statekit/binary/encoding.hpp"
#include "statekit/formats/bundle/reader.hpp"
#include "statekit/formats/compressed/unwrap.hpp"
#include "statekit/formats/distributed/own_reader.hpp"
#include "statekit/formats/distributed/reader.hpp"
#include "statekit/formats/pickle.hpp"
#include "statekit/formats/pt2/reader.hpp"
#include "statekit/formats/torch.hpp"
#include "statekit/formats/torch/state_dict.hpp"
#include "statekit/formats/torch/tar.hpp"
#include "statekit/formats/zip/writer.hpp"
#include "support/temp_dir.hpp"

namespace statekit::fuzz {
namespace {

using namespace formats::detail;  // NOLINT(*-using-namespace)
using formats::Document;

const std::string models = STATEKIT_SOURCE_DIR "/tests/formats/data/models/";
const std::string own_folder = STATEKIT_SOURCE_DIR "/tests/golden/distributed/";
const std::string own_index = own_folder + "distributed.index.sk";

std::string own_rank_name(std::size_t rank) {
  return distributed::rank_file_name(rank, "3ed18c439b45b1ad");
}

template <ReadFormat read>
bool check(std::string_view input, const LoadOptions& options) {
  const FileContent file = copy_content(bytes_of(input));
  Value content;
  if (!decodes([&] { content = read(file, options).content; })) return false;
  require(chars_of(file.bytes) == input, "reading leaves the input as it is");
  require_round_trip(content, options);
  require(read(as_pending(file), {.verify_tensors = options.verify_tensors}).content == content,
          "reading lazily gives the same");
  try {
    state_dict_of(content, options.limits);
  } catch (const ConversionError&) {  // NOLINT(bugprone-empty-catch): a refusal is right.
  }
  return true;
}

Document read_compressed(const FileContent& file, const LoadOptions& options) {
  LoadOptions within = options;
  // A load measures only what inflates far, which small inputs never do.
  const std::string_view input = chars_of(file.bytes);
  std::uint64_t size = 0;
  decodes([&] { size = compressed::Measurer(input, UINT64_MAX).measure(); });
  const FileContent inner = compressed::unwrap(file, within.limits);
  require(compressed::is_old_joblib(input) || size == inner.bytes.size(),
          "measuring gives the size that inflating does");
  return read_pickle(inner, within);
}

Document read_bundle(const FileContent& file, const LoadOptions& options) {
  const auto role_of = [](std::string_view name, std::span<const std::byte> bytes) {
    if (zip::has_signature(bytes) || looks_like_pickle(bytes)) return bundle::Role::Checkpoint;
    return name.ends_with(".json") ? bundle::Role::Text : bundle::Role::Other;
  };
  const auto read = [](std::string_view name, const FileContent& member,
                       const LoadOptions& within) {
    if (zip::has_signature(member.bytes)) return read_torch(member, within);
    return name.ends_with(".json") ? read_json(member, within) : read_pickle(member, within);
  };
  return bundle::read(file, options, {role_of, read});
}

/// A copy of statekit's folder in which `file` is that of rank 1, whose size the index then lists.
Document read_with_rank(const FileContent& file, const LoadOptions& options) {
  static const testing::TempDir folder;
  std::filesystem::copy_file(own_folder + own_rank_name(0), folder / own_rank_name(0),
                             std::filesystem::copy_options::skip_existing);
  std::filesystem::remove(folder / own_rank_name(1));  // An earlier result may still map it.
  testing::write_whole(folder / own_rank_name(1), chars_of(file.bytes));
  Value fields = decode(testing::read_whole(own_index));
  fields.set("sizes", Value::list({fields.at("sizes").at(0), file.bytes.size()}));
  const Bytes bytes = encode(fields);
  const FileContent index = copy_content(bytes_of(chars_of(bytes)));
  return distributed::read_own(is_pending(file) ? as_pending(index) : index,
                               folder / distributed::own_index_name, options);
}

/// The input is the metadata of torch's folder among the fixtures, or else a file of statekit's
/// folder: a rank's if it has the key "boxes", and otherwise the index.
Document read_distributed(const FileContent& file, const LoadOptions& options) {
  try {
    if (!has_state_magic(file.bytes)) {
      return distributed::read(file, models + "distributed/.metadata", options);
    }
    const bool is_rank = chars_of(file.bytes).find("boxes") != std::string_view::npos;
    return is_rank ? read_with_rank(file, options)
                   : distributed::read_own(file, own_index, options);
  } catch (const IoError&) {
    throw DecodeError("it names a file that is not there");
  }
}

std::string repair_if_state(std::string input) {
  return has_state_magic(bytes_of(input)) ? repair_state(std::move(input)) : input;
}

/// Gives each header the checksum of its bytes.
std::string repair_tar(std::string input) {
  constexpr std::size_t checksum_at = 148;
  for (std::size_t at = 0; at < input.size(); at += tar::block_size) {
    if (!tar::has_header(std::string_view(input).substr(at))) continue;
    input.replace(at + checksum_at, 8, 8, ' ');
    unsigned sum = 0;
    for (const char byte : input.substr(at, tar::block_size))
      sum += static_cast<unsigned char>(byte);
    std::snprintf(&input[at + checksum_at], 8, "%06o", sum & 0777777U);
  }
  return input;
}

/// Without the zeros that fill up its last record.
std::vector<std::string> tar_seeds() {
  std::vector<std::string> seeds = seeds_of({"", nullptr, nullptr, {".tar"}});
  for (std::string& seed : seeds) {
    seed.resize((seed.find_last_not_of('\0') / tar::block_size + 2) * tar::block_size);
  }
  return seeds;
}

std::string zip_of(const std::vector<std::pair<std::string, std::string>>& members) {
  const testing::TempDir folder;
  AtomicFile file(folder / "file");
  zip::Writer archive(file);
  for (const auto& [name, content] : members) archive.add(name, content);
  archive.finish();
  file.commit(false);
  return testing::read_whole(folder / "file");
}

std::string saved(const Value& state) {
  const testing::TempDir folder;
  formats::save_torch(folder / "file", state, {.durable = false});
  return testing::read_whole(folder / "file");
}

std::vector<std::string> pt2_seeds() {
  const Tensor row = Tensor::from<float>({1, 2, 3});
  return {zip_of({{"archive_format", "pt2"},
                  {"data/aotinductor/one/weights_config.json", "{}"},
                  {"data/aotinductor/two/weights_config.json", "{}"}}),
          zip_of({{"serialized_exported_program.json", ""},
                  {"serialized_state_dict.pt", saved(Value::dict({{"w", row}}))},
                  {"serialized_constants.pt", ""}}),
          zip_of({{"a/archive_format", "pt2"},
                  {"a/data/aotinductor/m/weights_config.json", R"({"v": ["0", [2], [1], 1]})"},
                  {"a/data/weights/0", saved(row)}})};
}

std::vector<std::string> bundle_seeds() {
  return {zip_of({{"a.pkl", "\x80\x02]."}, {"b.json", "[1]"}, {"__MACOSX/._a.pkl", "x"}}),
          zip_of({{"a.pt", saved(Tensor::from<float>({1}))}, {"b.json", "[1]"}, {"c/", ""}}),
          zip_of({{"a", testing::read_whole(models + "raw.joblib")}, {"b", "text"}})};
}

std::vector<std::string> distributed_seeds() {
  return {testing::read_whole(models + "distributed/.metadata"), testing::read_whole(own_index),
          testing::read_whole(own_folder + own_rank_name(1)),
          "\x80\x02}(Vstate_dict_metadata\n}Vstorage_data\n}u."};
}

}  // namespace

std::vector<Target> container_targets() {
  return {
      {"joblib", &check<read_pickle>, nullptr, {".joblib"}},
      {"gzip", &check<read_compressed>, nullptr, {".gz", ".z"}},
      {"tar", &check<read_torch_legacy>, &repair_tar, {}, &tar_seeds},
      {"script", &check<read_torch>, &repair_zip, {".jit", ".pth"}},
      {"pt2", &check<pt2::read>, &repair_zip, {".pt2"}, &pt2_seeds},
      {"zip", &check<read_bundle>, &repair_zip, {}, &bundle_seeds},
      {"distributed", &check<read_distributed>, &repair_if_state, {}, &distributed_seeds},
  };
}

}  // namespace statekit::fuzz
