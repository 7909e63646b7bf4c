// onnx.hpp: the weights of ONNX models. Needs protozero.
//
// A file is one protobuf message, a `ModelProto`. Its tensors are read, and its operators are not.
#pragma once

#include <filesystem>

#include "statekit/formats/common/loading.hpp"

namespace statekit::formats {
namespace detail {

/// External data is looked for beside `path`.
Document read_onnx(const FileContent& file, const std::filesystem::path& path,
                   const LoadOptions& options);

}  // namespace detail

/// Reads an ONNX model as a dict from names to tensors: the initializers, and then the tensors of
/// nodes, subgraphs and functions, under names that say where they are.
template <class T = Value>
T load_onnx(const std::filesystem::path& path, const LoadOptions& options = {}) {
  const auto read = [&](const detail::FileContent& file, const LoadOptions& given) {
    return detail::read_onnx(file, path, given);
  };
  return detail::load_with<T>(read, path, options);
}

}  // namespace statekit::formats

#ifndef STATEKIT_COMPILED
#include "statekit/formats/onnx/onnx.ipp"
#endif
