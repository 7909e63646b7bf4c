// gguf.hpp: the GGUF files of ggml and llama.cpp, whole or split.
//
// A file has a header of typed keys, then each tensor's name, dimensions, type and offset, and then
// the tensors' data. There are no checksums.
#pragma once

#include <filesystem>

#include "statekit/formats/common/loading.hpp"

namespace statekit::formats {
namespace detail {

/// The other parts of a split model are looked for beside `path`.
Document read_gguf(const FileContent& file, const std::filesystem::path& path,
                   const LoadOptions& options);

}  // namespace detail

/// Reads a GGUF file as a dict from names to tensors. Unless `options.dtype` is set, a quantized
/// one is the record `gguf.Quantized(type, shape, data)`. Any part of a split model stands for the
/// whole.
template <class T = Value>
T load_gguf(const std::filesystem::path& path, const LoadOptions& options = {}) {
  const auto read = [&](const detail::FileContent& file, const LoadOptions& given) {
    return detail::read_gguf(file, path, given);
  };
  return detail::load_with<T>(read, path, options, true);
}

}  // namespace statekit::formats

#ifndef STATEKIT_COMPILED
#include "statekit/formats/gguf/gguf.ipp"
#endif
