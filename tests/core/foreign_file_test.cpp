// foreign_file_test.cpp: the words for files that are not what was wanted.
#include "statekit/core/base/foreign_file.hpp"

#include <string>
#include <string_view>

#include "support/catch.hpp"

namespace {

using namespace statekit::detail;
using namespace std::string_view_literals;

std::string found(std::string_view content) { return describe_foreign_file(bytes_of(content)); }
std::string hint(std::string_view content) { return foreign_file_hint(bytes_of(content)); }

constexpr std::string_view lfs_pointer = "version https://git-lfs.github.com/spec/v1\nsize 5\n";

TEST_CASE("A foreign file is named by its content") {
  CHECK(found("") == "an empty file");
  CHECK(found(lfs_pointer) == "a Git LFS pointer");
  CHECK(found("\xEF\xBB\xBF\n <!DOCTYPE HTML><title>404</title>") == "an HTML page");
  CHECK(found("<html><body>") == "an HTML page");
  CHECK(found("<?xml version=\"1.0\"?><Error>") == "an XML document");
  CHECK(found("PK\x03\x04\0\0"sv) == "a zip archive");
  CHECK(found("\x80\x02}q\0."sv) == "a pickle");
  CHECK(found("\x93NUMPY\x01\0"sv) == "an npy file");
  CHECK(found("\x1F\x8B\x08\0"sv) == "gzip data");
  CHECK(found("\x02\0\0\0\0\0\0\0{}"sv) == "a safetensors file");
  CHECK(found("\x80\x02\0\0\0\0\0\0{\"a\""sv) == "a safetensors file");
  CHECK(found("{\"error\": 1}") == "JSON text, '{\"error\": 1}'");
  CHECK(found("Entry not found\n") == "text, 'Entry not found\\n'");
  CHECK(found(std::string(100, '\0')) == "all zeros");
  CHECK(found(std::string(5000, '\0') + "x") == "all zeros in the first 4096 bytes");
  CHECK(found("\x80") == "the bytes 80");
  CHECK(found("\x1B[2Jabcdef") == "the bytes 1b 5b 32 4a 61 62 63 64 ...");
}

TEST_CASE("A foreign file's hint gives the cause or the remedy") {
  CHECK_THAT(hint(lfs_pointer), ContainsSubstring("git lfs pull"));
  CHECK_THAT(hint("<html>"), ContainsSubstring("download"));
  CHECK_THAT(hint("PK\x03\x04"), ContainsSubstring("statekit::formats::load"));
  CHECK(hint("\x01\x02").empty());
}

}  // namespace
