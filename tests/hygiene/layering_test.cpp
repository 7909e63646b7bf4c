// layering_test.cpp: what each folder of headers may include, and that no test is left unbuilt.
#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "support/catch.hpp"
#include "support/temp_dir.hpp"

namespace {

namespace fs = std::filesystem;
using statekit::testing::read_whole;

constexpr std::array<std::string_view, 11> layers{"core",    "reflect",  "tensor",  "value",
                                                  "convert", "binary",   "runtime", "formats",
                                                  "python",  "nanobind", "adapters"};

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
    // The rest of `python` needs pybind11 and the package.
    if (layer == "nanobind" && layer_of(included) == "python")
      return included == "statekit/python/cpython/free_threading.hpp";
    return std::ranges::find(layers, layer_of(included)) <= place;
  }
  if (included.starts_with("pybind11/") || included == "Python.h") return layer == "python";
  if (included.starts_with("nanobind/")) return layer == "nanobind";
  if (is_format_library(included)) return layer == "formats";
  if (included.starts_with("Eigen/")) return header.starts_with("statekit/adapters/eigen");
  if (included.starts_with("ATen/") || included.starts_with("c10/") ||
      included.starts_with("torch/")) {
    return header.starts_with("statekit/adapters/torch");
  }
  if (included == "fstream") return layer == "core";
  const bool standard = included.find_first_of("./") == std::string_view::npos;
  const bool system = included.ends_with(".h") &&
                      (included.starts_with("sys/") || !fs::path(included).has_parent_path());
  return standard || (system && layer == "core");
}

/// The text of each, by the path that includes it.
const std::map<std::string, std::string>& headers() {
  static const auto all = [] {
    const fs::path root = STATEKIT_SOURCE_DIR "/include";
    std::map<std::string, std::string> found;
    for (const auto& entry : fs::recursive_directory_iterator(root)) {
      if (entry.is_regular_file())
        found[entry.path().lexically_relative(root)] = read_whole(entry.path());
    }
    return found;
  }();
  return all;
}

std::vector<std::string> includes_in(const std::string& text) {
  std::vector<std::string> found;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("#include")) continue;
    const std::size_t start = line.find_first_of("<\"") + 1;
    found.push_back(line.substr(start, line.find_first_of(">\"", start) - start));
  }
  return found;
}

bool is_machinery(std::string_view header) {
  return header.starts_with("statekit/") && std::ranges::count(header, '/') > 2;
}

using FolderGraph = std::map<std::string, std::set<std::string>>;

/// Empty if there is none.
std::string folder_on_cycle(const FolderGraph& graph) {
  for (const auto& [folder, nearest] : graph) {
    std::set<std::string> reached;
    for (std::vector waiting(nearest.begin(), nearest.end()); !waiting.empty();) {
      const auto next = graph.find(waiting.back());
      waiting.pop_back();
      if (next != graph.end() && reached.insert(next->first).second)
        waiting.insert(waiting.end(), next->second.begin(), next->second.end());
    }
    if (reached.contains(folder)) return folder;
  }
  return {};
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
  CHECK(may_include("statekit/adapters/eigen.hpp", "Eigen/Core"));
  CHECK_FALSE(may_include("statekit/adapters/eigen.hpp", "ATen/ATen.h"));
  CHECK_FALSE(may_include("statekit/tensor/tensor.hpp", "Eigen/Core"));
  CHECK_FALSE(may_include("statekit/python.hpp", "statekit/adapters/eigen.hpp"));
  CHECK(may_include("statekit/nanobind/bind.hpp", "nanobind/nanobind.h"));
  CHECK_FALSE(may_include("statekit/nanobind/bind.hpp", "statekit/python/bind.hpp"));
  CHECK_FALSE(may_include("statekit/nanobind/bind.hpp", "pybind11/pybind11.h"));
  CHECK_FALSE(may_include("statekit/python/bind.hpp", "nanobind/nanobind.h"));
  CHECK_FALSE(may_include("statekit/extra/thing.hpp", "vector"));
}

TEST_CASE("Each header includes only what its layer may") {
  for (const auto& [header, text] : headers()) {
    for (const std::string& included : includes_in(text)) {
      CAPTURE(header, included);
      CHECK(may_include(header, included));
    }
  }
  CHECK(headers().size() > 200);
}

TEST_CASE("No subfolders include each other in a cycle") {
  CHECK(folder_on_cycle({{"a", {"b"}}, {"b", {"c"}}, {"c", {"a"}}}) == "a");
  CHECK(folder_on_cycle({{"a", {"b", "c"}}, {"b", {"c"}}}).empty());
  FolderGraph graph;
  for (const auto& [header, text] : headers()) {
    for (const std::string& included : includes_in(text)) {
      const std::string from = fs::path(header).parent_path();
      const std::string to = fs::path(included).parent_path();
      if (is_machinery(header) && is_machinery(included) && from != to) graph[from].insert(to);
    }
  }
  CHECK(graph.size() > 20);
  CHECK(folder_on_cycle(graph) == "");  // NOLINT(*-size-empty): a failure then names the folder.
}

TEST_CASE("A public header has API, and each compiled part belongs to one implementation") {
  const std::string compiled = headers().at("statekit/implementation.hpp") +
                               headers().at("statekit/formats/catalog/all_formats.ipp");
  for (const auto& [header, text] : headers()) {
    CAPTURE(header);
    const bool is_all_detail = text.find("\nnamespace statekit::detail {") != std::string::npos &&
                               text.find("\n#define STATEKIT_") == std::string::npos;
    CHECK((is_machinery(header) || !(is_all_detail || header.ends_with(".ipp"))));
    const std::size_t part = text.find("#ifndef STATEKIT_COMPILED\n");
    if (part != std::string::npos)
      CHECK_THAT(compiled, ContainsSubstring(includes_in(text.substr(part)).at(0)));
  }
}

TEST_CASE("Each path at which a release declared a public name is still a header") {
  std::istringstream paths(read_whole(STATEKIT_SOURCE_DIR "/tests/hygiene/released_headers.txt"));
  int count = 0;
  for (std::string path; paths >> path; ++count) {
    CAPTURE(path);
    CHECK(headers().contains("statekit/" + path));
  }
  CHECK(count > 50);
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
