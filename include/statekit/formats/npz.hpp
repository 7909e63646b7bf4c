// npz.hpp: a zip archive of NumPy arrays. Needs zlib.
#pragma once

#include <filesystem>

#include "statekit/formats/common/loading.hpp"
#include "statekit/formats/npy.hpp"

namespace statekit::formats {
namespace detail {

/// As in NumPy, a member that is no array gives its bytes.
Document read_npz(const FileContent& file, const LoadOptions& options);
void audit_npz(const Value& state, Losses& losses);
/// A tree is stored under dotted names.
void write_npz(Output& file, const Value& state);

}  // namespace detail

/// Reads a `.npz` archive as a dict of its arrays by name.
template <class T = Value>
T load_npz(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::load_with<T>(&detail::read_npz, path, options);
}

/// Writes a dict or a record of tensors, uncompressed. Nested ones get dotted names.
template <class T>
void save_npz(const std::filesystem::path& path, const T& state, const SaveOptions& options = {}) {
  detail::save_with(&detail::write_npz, path, state, options, &detail::audit_npz);
}

}  // namespace statekit::formats

#ifndef STATEKIT_COMPILED
#include "statekit/formats/npz/npz.ipp"
#endif
