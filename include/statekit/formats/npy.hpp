// npy.hpp: one NumPy array, in versions 1 to 3 of the format. It needs no library.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "statekit/core/base/foreign_file.hpp"
#include "statekit/formats/common/flat_audit.hpp"
#include "statekit/formats/dialects/reader.hpp"
#include "statekit/formats/document.hpp"
#include "statekit/formats/npy/header.hpp"
#include "statekit/formats/numpy/spelling.hpp"

namespace statekit::formats {
namespace detail {

inline bool looks_like_npy(std::span<const std::byte> bytes) {
  return chars_of(bytes).starts_with(pickle::npy_magic);
}

[[gnu::noinline]] inline Document read_npy_under(pickle::ParseContext& context,
                                                 const FileContent& file) {
  return context.locating([&] {
    if (!looks_like_npy(file.bytes)) refuse_foreign_file("an npy file", file.bytes);
    const auto [type, layout, start] = pickle::parse_npy_header(file.bytes, context);
    Document document;
    std::size_t end = start;
    if (type.has_objects) {
      const pickle::Graph graph = pickle::Parser(file, start, context.budget).parse();
      document = pickle::read_graph(graph, context);
      end = graph.end();
    } else {
      end += std::min(checked_nbytes(layout.shape, type.size), file.bytes.size() - start);
      document.content = pickle::array_value(
          context, type, {file.bytes.subspan(start, end - start), file.owner}, layout);
    }
    pickle::note_unread(document, file.bytes.subspan(end));
    return document;
  });
}

inline Document read_npy(const FileContent& file, const LoadOptions& options) {
  pickle::ParseContext context(options.limits, file.bytes.size());
  return read_npy_under(context, file);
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
  const std::optional<pickle::StringArray> array = pickle::StringArray::of(value);
  if (!array) return std::nullopt;
  return pickle::make_npy_header(array->type.name, array->shape) + array->data;
}

inline constexpr const char* strings_become_lists = "an array of strings loads as lists";

inline void audit_npy(const Value& state, Losses& losses) {
  pickle::StringArray::of(state) ? losses.add("", strings_become_lists) : audit_flat(state, losses);
}

inline void write_npy(Output& file, const Value& state) {
  if (const auto strings = npy_of_strings(state)) return file.write(bytes_of(*strings));
  const WalkContext context(Activity::Encoding, 0);
  const Tensor& tensor = require_npy_tensor(state, context);
  const std::string header = pickle::make_npy_header(tensor, context);
  file.reserve(header.size() + tensor.nbytes());
  file.write(bytes_of(header));
  for_each_chunk(tensor, [&](std::span<const std::byte> chunk) { file.write(chunk); });
}

}  // namespace detail

/// An array of numbers is a tensor; one of strings, objects or fields is lists or a record.
template <class T = Value>
T load_npy(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::load_with<T>(&detail::read_npy, path, options);
}

/// `tensor` is a `Tensor`, or a `Value` of one.
template <class T>
void save_npy(const std::filesystem::path& path, const T& tensor, const SaveOptions& options = {}) {
  detail::save_with(&detail::write_npy, path, tensor, options, &detail::audit_npy);
}

}  // namespace statekit::formats
