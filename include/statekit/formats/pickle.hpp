// pickle.hpp: Python's pickles, protocols 0 to 5, with NumPy's arrays. It needs no library.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "statekit/formats/common/loading.hpp"
#include "statekit/formats/torch_legacy.hpp"

namespace statekit::formats {
namespace detail {

bool looks_like_pickle(std::span<const std::byte> bytes);
/// Also reads joblib's raw files, torch's legacy layout, and Paddle's files that have its marks.
Document read_pickle(const FileContent& file, const LoadOptions& options);
/// `read_pickle`, with the arrays that an old joblib put in files beside `path`, if that is given.
Document read_pickle_at(const FileContent& file, const std::filesystem::path& path,
                        const LoadOptions& options);
/// `read_pickle` for a file that is known to be Paddle's, where uint16 arrays hold bfloat16.
Document read_pdparams(const FileContent& file, const LoadOptions& options);

void write_pickle(Output& file, const Value& state);
void audit_pickle(const Value& state, Losses& losses);

}  // namespace detail

/// Reads a pickle. Runs nothing that the file names: an object of an unknown class becomes an inert
/// record.
template <class T = Value>
T load_pickle(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::load_with<T>(&detail::read_pickle, path, options);
}

/// Writes protocol 4, with tensors as NumPy arrays, and records as dicts unless they are
/// well-known.
template <class T>
void save_pickle(const std::filesystem::path& path, const T& state,
                 const SaveOptions& options = {}) {
  detail::save_with(&detail::write_pickle, path, state, options, &detail::audit_pickle);
}

}  // namespace statekit::formats

#ifndef STATEKIT_COMPILED
#include "statekit/formats/pkl/pickle.ipp"
#endif
