// json.hpp: JSON, as Python's `json` reads and writes it. It needs nlohmann_json.
//
//   auto config = statekit::formats::from_json<Config>(R"({"width": 384})");
//   std::string text = statekit::formats::to_json(config);
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "statekit/formats/common/loading.hpp"

namespace statekit::formats {
namespace detail {

Value parse_json(std::string_view text, const Limits& limits);
Document read_json(const FileContent& file, const LoadOptions& options);
void audit_json(const Value& state, Losses& losses);
std::string json_text(const Value& state, const Limits& limits);
void write_json(Output& file, const Value& state, const WriteOptions& options);

}  // namespace detail

/// `state` as JSON text. Records are objects, enum members their names, and integer keys their
/// digits. What JSON cannot hold is an `EncodeError`. Of `options` it uses `limits`, `strict` and
/// `on_loss`.
template <class T>
std::string to_json(const T& state, const SaveOptions& options = {}) {
  return detail::json_text(detail::value_to_save(state, options, &detail::audit_json),
                           options.limits);
}

/// Reads a `T` from JSON text. Keys stay whole, dots and all. Text that is no JSON is a
/// `DecodeError` with a line and a column.
template <class T = Value>
T from_json(std::string_view text, const LoadOptions& options = {}) {
  return detail::content_as<T>(detail::parse_json(text, options.limits), options, text.size(),
                               detail::Keys::Whole);
}

/// Reads a file of any name as JSON, even an index of shards.
template <class T = Value>
T load_json(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::load_with<T>(&detail::read_json, path, options, false, detail::Keys::Whole);
}

/// Writes `state` as JSON, by the rules of `to_json`, to a file of any name.
template <class T>
void save_json(const std::filesystem::path& path, const T& state, const SaveOptions& options = {}) {
  const auto write = [&](detail::Output& file, const Value& value) {
    detail::write_json(file, value, detail::write_options(options));
  };
  detail::save_with(write, path, state, options, &detail::audit_json);
}

}  // namespace statekit::formats

#ifndef STATEKIT_COMPILED
#include "statekit/formats/json/json.ipp"
#endif
