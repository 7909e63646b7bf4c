// array_file.hpp: the bytes of one array, whether they are a file or a member of an archive.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "statekit/core/base/foreign_file.hpp"
#include "statekit/formats/common/signatures.hpp"
#include "statekit/formats/dialects/reader.hpp"
#include "statekit/formats/npy/header.hpp"
#include "statekit/formats/numpy/spelling.hpp"

namespace statekit::formats::detail {

/// `head` is a copy of its start, for a pending array of numbers whose bytes cannot be looked at.
[[gnu::noinline]] inline Document read_npy_under(ParseContext& context, const FileContent& file,
                                                 std::span<const std::byte> head = {}) {
  return context.locating([&] {
    if (head.empty()) head = file.bytes;
    if (!looks_like_npy(head)) refuse_foreign_file("an npy file", head);
    const auto [type, layout, start] = npy::parse_npy_header(head, context);
    Document document;
    std::size_t end = start;
    if (type.has_objects) {
      const pickle::Graph graph = pickle::Parser(file, start, context.budget).parse();
      document = dialects::read_graph(graph, context);
      end = graph.end();
    } else {
      end += std::min(checked_nbytes(layout.shape, type.size), file.bytes.size() - start);
      document.content = numpy::array_value(
          context, type, {file.bytes.subspan(start, end - start), file.owner}, layout);
    }
    note_unread(document, file.bytes.subspan(end));
    return document;
  });
}

/// The tensor that `value` must be.
inline const Tensor& require_npy_tensor(const Value& value, const WalkContext& context) {
  if (value.kind() != Kind::Tensor) {
    context.fail(concat("expected a tensor, found ", kind_name(value.kind())),
                 ".npy holds one tensor and .npz only tensors; .sk, .pt and .pkl hold more");
  }
  return pickle::require_savable_tensor(value, context);
}

/// The whole file, if `value` is the record of an array of strings.
inline std::optional<std::string> npy_of_strings(const Value& value) {
  const std::optional<numpy::StringArray> array = numpy::StringArray::of(value);
  if (!array) return std::nullopt;
  return npy::make_npy_header(array->type.name, array->shape) + array->data;
}

inline constexpr const char* strings_become_lists = "an array of strings loads as lists";

}  // namespace statekit::formats::detail
