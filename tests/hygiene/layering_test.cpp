// layering_test.cpp: what each folder of headers may include, and that no test is left unbuilt.
#include <algorithm>
#include <array>
#include <filesystem>
#include <sstream>
#include <string>
#include <string_view>

#include "support/catch.hpp"
#include "support/temp_dir.hpp"

namespace {

namespace fs = std::filesystem;
using statekit::testing::read_whole;

constexpr std::array<std::string_view, 9> layers{"core",   "reflect", "tensor",  "value", "convert",
                                                 "binary", "runtime", "formats", "python"};

/// The layer of a header such as "statekit/core/base/text.hpp". An umbrella belongs to its last
/// folder.
std::string_view layer_of(std::string_view header) {
  header.remove_prefix(std::string_view("statekit/").size());
  const std::string_view name = header.substr(0, header.find_first_of("/."));
  return name == "statekit" || name == "implementation" ? "runtime" : name;
}

bool is_format_library(std::string_view included) {
  constexpr std::array<std::string_view, 3> starts{"nlohmann/", "protozero/", "zlib.h"};
  return std::ranges::any_of(starts, [&](auto start) { return included.starts_with(start); });
}

bool may_include(std::string_view header, std::string_view included) {
  const std::string_view layer = layer_of(header);
  const auto* const place = std::ranges::find(layers, layer);
  if (place == layers.end()) return false;
  if (included.starts_with("statekit/")) {
    return std::ranges::find(layers, layer_of(included)) <= place;
  }
  if (included.starts_with("pybind11/") || included == "Python.h") return layer == "python";
  if (is_format_library(included)) return layer == "formats";
  if (included == "fstream") return layer == "core";
  const bool standard = included.find_first_of("./") == std::string_view::npos;
  const bool system = included.ends_with(".h") &&
                      (included.starts_with("sys/") || !fs::path(included).has_parent_path());
  return standard || (system && layer == "core");
}

TEST_CASE("The layering rules tell allowed includes from forbidden ones") {
  CHECK(may_include("statekit/value/value.hpp", "statekit/core/base/text.hpp"));
  CHECK(may_include("statekit/statekit.hpp", "statekit/binary/save.hpp"));
  CHECK(may_include("statekit/core/os/file.hpp", "sys/mman.h"));
  CHECK(may_include("statekit/python.hpp", "pybind11/pybind11.h"));
  CHECK(may_include("statekit/formats/zip.hpp", "zlib.h"));
  CHECK_FALSE(may_include("statekit/core/base/text.hpp", "statekit/value/value.hpp"));
  CHECK_FALSE(may_include("statekit/core/base/text.hpp", "../value/value.hpp"));
  CHECK_FALSE(may_include("statekit/core/base/text.hpp", "Python.h"));
  CHECK_FALSE(may_include("statekit/core/base/text.hpp", "zlib.h"));
  CHECK_FALSE(may_include("statekit/statekit.hpp", "statekit/formats.hpp"));
  CHECK_FALSE(may_include("statekit/binary/save.hpp", "unistd.h"));
  CHECK_FALSE(may_include("statekit/binary/save.hpp", "fstream"));
  CHECK_FALSE(may_include("statekit/extra/thing.hpp", "vector"));
}

TEST_CASE("Each header includes only what its layer may") {
  const fs::path root = STATEKIT_SOURCE_DIR "/include";
  int includes = 0;
  for (const auto& entry : fs::recursive_directory_iterator(root)) {
    if (entry.path().extension() != ".hpp") continue;
    const std::string header = entry.path().lexically_relative(root).string();
    std::istringstream lines(read_whole(entry.path()));
    for (std::string line; std::getline(lines, line);) {
      if (!line.starts_with("#include")) continue;
      const std::size_t start = line.find_first_of("<\"") + 1;
      const std::string included = line.substr(start, line.find_first_of(">\"", start) - start);
      CAPTURE(header, included);
      CHECK(may_include(header, included));
      ++includes;
    }
  }
  CHECK(includes > 0);
}

TEST_CASE("Each C++ test is named in its folder's meson.build") {
  for (const auto& entry : fs::recursive_directory_iterator(STATEKIT_SOURCE_DIR "/tests")) {
    const fs::path& source = entry.path();
    if (source.extension() != ".cpp") continue;
    if (read_whole(source).find("TEST_CASE") == std::string::npos) continue;
    const fs::path listing = source.parent_path() / "meson.build";
    CAPTURE(source);
    CHECK((fs::exists(listing) &&
           read_whole(listing).find("'" + source.filename().string() + "'") != std::string::npos));
  }
}

}  // namespace
