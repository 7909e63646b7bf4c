// container_support.hpp: makes archives and compressed files, and reads them.
#pragma once

#include <zlib.h>

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "formats/pickle_support.hpp"
#include "formats/reading_support.hpp"
#include "statekit/formats/zip/archive.hpp"
#include "statekit/formats/zip/writer.hpp"

namespace statekit::testing {

using Members = std::vector<std::pair<std::string, std::string>>;

inline std::filesystem::path model_path(const std::string& name) {
  return framework_file("models/" + name);
}

inline std::string model_bytes(const std::string& name) { return read_whole(model_path(name)); }

inline std::string zip_of(const Members& members) {
  const TempDir dir;
  detail::AtomicFile file(dir / "a");
  formats::detail::zip::Writer archive(file);
  for (const auto& [name, content] : members) archive.add(name, content);
  archive.finish();
  file.commit(false);
  return read_whole(dir / "a");
}

inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  const std::size_t at = text.find(from);
  REQUIRE(at != std::string::npos);
  return text.replace(at, from.size(), to);
}

/// The archive with the first `from` replaced, in the member whose name ends in `name`.
inline std::string with_edited_member(const std::string& bytes, const std::string& name,
                                      const std::string& from, const std::string& to) {
  Members members;
  for (const auto& member : formats::detail::zip::locate_members(detail::bytes_of(bytes))) {
    const std::string content = bytes.substr(member.offset, member.size);
    members.emplace_back(member.name,
                         member.name.ends_with(name) ? replaced(content, from, to) : content);
  }
  return zip_of(members);
}

inline std::string gzipped(const std::string& content) {
  const TempDir dir;
  gzFile file = gzopen((dir / "a").c_str(), "wb");
  gzwrite(file, content.data(), static_cast<unsigned>(content.size()));
  gzclose(file);
  return read_whole(dir / "a");
}

inline formats::Document document_of(const std::string& bytes, const std::string& name = "file",
                                     const LoadOptions& options = {}) {
  const TempDir dir;
  write_whole(dir / name, bytes);
  return read_both_ways(dir / name, options);
}

inline std::string load_refusal(const std::string& bytes, const LoadOptions& options = {}) {
  const TempDir dir;
  write_whole(dir / "file", bytes);
  return message_of<DecodeError>([&] { formats::load_document(dir / "file", options); });
}

inline std::string keys_of(const Value& dict) {
  std::string keys;
  for (const auto& [key, value] : dict.items()) {
    keys += (keys.empty() ? "" : " ") + key.as<std::string>();
  }
  return keys;
}

}  // namespace statekit::testing
