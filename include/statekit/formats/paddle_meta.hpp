// paddle_meta.hpp: Paddle's property files (.meta), to and from Property. Needs protozero.
//
// A file repeats field 1, an entry. Paddle's property.proto gives the numbers below.
#pragma once

#include <filesystem>

#include "statekit/formats/common/loading.hpp"
#include "statekit/runtime/property.hpp"

namespace statekit::formats {
namespace detail {

Document read_paddle_meta(const FileContent& file, const LoadOptions& options);
void write_paddle_meta(Output& file, const Value& state);
void audit_paddle_meta(const Value& state, Losses& losses);

}  // namespace detail

/// Reads Paddle's `.meta` file. An empty file is an empty Property, as Paddle writes one.
template <class T = Property>
T load_paddle_meta(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::load_with<T>(&detail::read_paddle_meta, path, options);
}

/// Writes Paddle's `.meta` file. `state` is a Property, or a dict of what one can hold.
template <class T>
void save_paddle_meta(const std::filesystem::path& path, const T& state,
                      const SaveOptions& options = {}) {
  detail::save_with(&detail::write_paddle_meta, path, state, options, &detail::audit_paddle_meta);
}

}  // namespace statekit::formats

#ifndef STATEKIT_COMPILED
#include "statekit/formats/paddle_meta/paddle_meta.ipp"
#endif
