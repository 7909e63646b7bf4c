// npy.hpp: one NumPy array, in versions 1 to 3 of the format. It needs no library.
#pragma once

#include <filesystem>

#include "statekit/formats/common/loading.hpp"

namespace statekit::formats {
namespace detail {

Document read_npy(const FileContent& file, const LoadOptions& options);
void audit_npy(const Value& state, Losses& losses);
void write_npy(Output& file, const Value& state);

}  // namespace detail

/// Reads a `.npy` file. An array of numbers is a tensor; one of strings, objects or fields is lists
/// or a record.
template <class T = Value>
T load_npy(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::load_with<T>(&detail::read_npy, path, options);
}

/// Writes a `.npy` file. `tensor` is a `Tensor`, or a `Value` of one.
template <class T>
void save_npy(const std::filesystem::path& path, const T& tensor, const SaveOptions& options = {}) {
  detail::save_with(&detail::write_npy, path, tensor, options, &detail::audit_npy);
}

}  // namespace statekit::formats

#ifndef STATEKIT_COMPILED
#include "statekit/formats/npy/npy.ipp"
#endif
