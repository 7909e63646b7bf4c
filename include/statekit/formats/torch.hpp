// torch.hpp: PyTorch's checkpoints in all their layouts, and TorchScript. Needs zlib.
#pragma once

#include <filesystem>

#include "statekit/formats/common/loading.hpp"
#include "statekit/formats/torch_legacy.hpp"

namespace statekit::formats {
namespace detail {

Document read_torch(const FileContent& file, const LoadOptions& options);
void write_torch(Output& file, const Value& state);
void audit_torch(const Value& state, Losses& losses);

}  // namespace detail

/// Reads what `torch.save` wrote, or TorchScript, and runs nothing that the file names. It is read,
/// not mapped, unless `options.mmap` says so.
template <class T = Value>
T load_torch(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::load_with<T>(&detail::read_torch, path, options);
}

/// Writes an archive that `torch.load(weights_only=True)` opens, unless the state holds objects of
/// Python's or NumPy's well-known types. Tied tensors stay tied.
template <class T>
void save_torch(const std::filesystem::path& path, const T& state,
                const SaveOptions& options = {}) {
  detail::save_with(&detail::write_torch, path, state, options, &detail::audit_torch);
}

}  // namespace statekit::formats

#ifndef STATEKIT_COMPILED
#include "statekit/formats/pt/torch.ipp"
#endif
