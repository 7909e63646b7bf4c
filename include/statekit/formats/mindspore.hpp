// mindspore.hpp: MindSpore's .ckpt files. Needs protozero.
//
// A file repeats field 1, a record: {1: name, 2: tensor} or, for a map parameter, {1: name,
// 3: {1: tensors}}. A tensor is {1: dims, 2: type, 3: bytes}. A checksum may follow the records.
#pragma once

#include <filesystem>

#include "statekit/formats/common/loading.hpp"

namespace statekit::formats {
namespace detail {

Document read_mindspore(const FileContent& file, const LoadOptions& options);

}  // namespace detail

/// Reads MindSpore's `.ckpt` as a dict from names to tensors and text. Slices are joined, and a
/// checksum is verified.
template <class T = Value>
T load_mindspore(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::load_with<T>(&detail::read_mindspore, path, options);
}

}  // namespace statekit::formats

#ifndef STATEKIT_COMPILED
#include "statekit/formats/mindspore/mindspore.ipp"
#endif
