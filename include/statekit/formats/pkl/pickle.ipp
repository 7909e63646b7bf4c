// pickle.ipp: reads and writes a file that is one pickle.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "statekit/core/base/foreign_file.hpp"
#include "statekit/formats/compressed/signatures.hpp"
#include "statekit/formats/dialects/reader.hpp"
#include "statekit/formats/pickle.hpp"
#include "statekit/formats/pkl/companions.hpp"
#include "statekit/formats/pkl/writer.hpp"
#include "statekit/formats/torch_legacy.hpp"

namespace statekit::formats::detail {
namespace pkl {

using namespace pickle;  // NOLINT(*-using-namespace)

inline bool has_protocol(std::string_view head) {
  return head.size() > 2 && head[0] == '\x80' && head[1] >= 2 &&
         head[1] <= static_cast<char>(newest_protocol);
}

/// Protocols 0 and 1 have no signature, so their first instructions are tried.
inline bool starts_like_old_pickle(std::span<const std::byte> bytes) {
  constexpr std::size_t tried = 4096;
  const std::span<const std::byte> head = bytes.first(std::min(bytes.size(), tried));
  const std::string_view text = chars_of(bytes);
  const std::size_t last = text.find_last_not_of("\r\n");
  if (last == std::string_view::npos || text[last] != '.') return false;
  Budget budget({}, head.size());
  Parser parser({{const_cast<std::byte*>(head.data()), head.size()}, nullptr}, 0, budget);
  try {
    // A sentence such as "N.B. ..." starts with a pickle, but does not end with it.
    const Graph graph = parser.parse();
    return graph.end() > last || graph.root().is_object();
  } catch (const DecodeError&) {
    return parser.ran_out() && head.size() < bytes.size();
  }
}

inline Document read_document(const FileContent& file, const LoadOptions& options, bool paddle,
                              const dialects::Interpreter& interpret = {}) {
  if (looks_like_torch_legacy(file.bytes)) return read_torch_legacy(file, options);
  const std::string_view head = chars_of(file.bytes);
  if (compressed::is_zlib(head) || compressed::is_old_joblib(head)) {
    refuse("expected a pickle, found compressed data such as joblib writes", other_format_hint);
  }
  ParseContext context(options.limits, file.bytes.size());
  Parser parser(file, 0, context.budget);
  Graph graph;
  try {
    graph = parser.parse();
  } catch (const DecodeError&) {
    const ForeignFile found = identify_foreign_file(file.bytes);
    if (head.starts_with('\x80') || found.hint.empty()) throw;
    refuse(concat("expected a pickle, found ", found.description), found.hint);
  }
  Document document = dialects::read_graph(
      graph, context, {.paddle = paddle || paddle::has_paddle_keys(graph), .interpret = interpret});
  note_unread(document, file.bytes.subspan(graph.end()));
  return document;
}

}  // namespace pkl

STATEKIT_FUNC bool looks_like_pickle(std::span<const std::byte> bytes) {
  const std::string_view head = chars_of(bytes);
  // The length of a safetensors header can begin with any bytes.
  if (head.size() > 9 && head[8] == '{' && load_raw<std::uint32_t>(&head[4]) == 0) return false;
  return pkl::has_protocol(head) || pkl::starts_like_old_pickle(bytes);
}

STATEKIT_FUNC Document read_pickle(const FileContent& file, const LoadOptions& options) {
  return pkl::read_document(file, options, false);
}

STATEKIT_FUNC Document read_pickle_at(const FileContent& file, const std::filesystem::path& path,
                                      const LoadOptions& options) {
  if (path.empty()) return read_pickle(file, options);
  pkl::Companions companions(file, path, options);
  return pkl::read_document(file, options, false,
                            [&](pickle::Resolver& resolver, pickle::Slot slot) {
                              return companions.array(resolver, slot);
                            });
}

STATEKIT_FUNC void write_pickle(Output& file, const Value& state) {
  pkl::NumpyWriter(file).write(state);
}

STATEKIT_FUNC void audit_pickle(const Value& state, Losses& losses) {
  dialects::audit(state, false, &pkl::NumpyWriter::changes, losses);
}

STATEKIT_FUNC Document read_pdparams(const FileContent& file, const LoadOptions& options) {
  return pkl::read_document(file, options, true);
}

}  // namespace statekit::formats::detail
