// json.ipp: reads and writes JSON files.
#pragma once

#include <string>
#include <string_view>

#include "statekit/formats/json.hpp"
#include "statekit/formats/json/reader.hpp"
#include "statekit/formats/json/writer.hpp"

namespace statekit::formats::detail {

STATEKIT_FUNC Value parse_json(std::string_view text, const Limits& limits) {
  return json::Reader::parse(text, limits);
}

STATEKIT_FUNC Document read_json(const FileContent& file, const LoadOptions& options) {
  if (!json::may_start_text(file.bytes)) refuse_foreign_file("JSON", file.bytes);
  return {parse_json(chars_of(file.bytes), options.limits)};
}

STATEKIT_FUNC void audit_json(const Value& state, Losses& losses) {
  json::Writer::audit(state, losses);
}

STATEKIT_FUNC std::string json_text(const Value& state, const Limits& limits) {
  return json::Writer::write(state, limits);
}

STATEKIT_FUNC void write_json(Output& file, const Value& state, const WriteOptions& options) {
  const std::string text = json_text(state, options.limits) + '\n';
  file.reserve(text.size());
  file.write(bytes_of(text));
}

}  // namespace statekit::formats::detail
