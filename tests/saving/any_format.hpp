// any_format.hpp: saving and loading a Value in any format, compiled once for all these tests.
#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <string>
#include <vector>

#include "statekit/formats/document.hpp"

namespace statekit::testing {

void save_any(const std::filesystem::path& path, const Value& state,
              const formats::WriteOptions& options = {});
void save_any(std::ostream& stream, const Value& state, const formats::WriteOptions& options = {});
Value load_any(const std::filesystem::path& path, const LoadOptions& options = {});
formats::Document load_any(std::istream& stream, const LoadOptions& options = {});

/// A file's name for each format that holds a dict of tensors, and whose library is there.
std::vector<std::string> file_names();

inline bool is_index(const std::string& name) { return name.ends_with(".index.json"); }

/// Three tensors of `size` bytes, all different for each `version`.
Value weights(int version, std::int64_t size);

/// For an index, they give each of the `weights` a shard.
formats::WriteOptions options_for(const std::string& name, bool durable = false);

}  // namespace statekit::testing
