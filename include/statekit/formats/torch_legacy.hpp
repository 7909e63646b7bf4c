// torch_legacy.hpp: what torch.save wrote before version 1.6. It needs no library.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "statekit/formats/common/loading.hpp"

namespace statekit::formats {
namespace detail {

bool looks_like_torch_legacy(std::span<const std::byte> bytes);

Document read_torch_legacy(const FileContent& file, const LoadOptions& options);

}  // namespace detail

/// `load_torch` for a program without zlib. It does not read torch's zip archives.
template <class T = Value>
T load_torch_legacy(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::load_with<T>(&detail::read_torch_legacy, path, options);
}

}  // namespace statekit::formats

#ifndef STATEKIT_COMPILED
#include "statekit/formats/pt/torch_legacy.ipp"
#endif
