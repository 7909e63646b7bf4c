// safetensors.hpp: safetensors files. Needs nlohmann_json.
//
// A file is the length of its header in 8 bytes, the header in JSON, and the tensors' bytes.
#pragma once

#include <filesystem>

#include "statekit/formats/common/loading.hpp"

namespace statekit::formats {
namespace detail {

Document read_safetensors(const FileContent& file, const LoadOptions& options);
void write_one_safetensors(Output& file, const Value& state, const WriteOptions& options);

}  // namespace detail

/// Reads a safetensors file as a dict from dotted names to tensors, which view a private mapping of
/// the file. Only a tensor that is small, or that the file leaves misaligned, is copied.
template <class T = Value>
T load_safetensors(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::load_with<T>(&detail::read_safetensors, path, options, true);
}

/// Writes a safetensors file. Flattens `state` to dotted names. Tied tensors are written once for
/// each name. Numbers, text and None are kept in the metadata; any other leaf is an `EncodeError`.
template <class T>
void save_safetensors(const std::filesystem::path& path, const T& state,
                      const WriteOptions& options = {}) {
  const auto write = [&](detail::Output& file, const Value& value) {
    detail::write_one_safetensors(file, value, options);
  };
  detail::save_with(write, path, state, detail::save_options(options), &detail::audit_flat);
}

}  // namespace statekit::formats

#ifndef STATEKIT_COMPILED
#include "statekit/formats/safetensors/safetensors.ipp"
#endif
