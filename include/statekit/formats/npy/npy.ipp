// npy.ipp: reads and writes one NumPy array.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "statekit/formats/common/flat_audit.ipp"
#include "statekit/formats/npy.hpp"
#include "statekit/formats/npy/array_file.hpp"

namespace statekit::formats::detail {

STATEKIT_FUNC Document read_npy(const FileContent& file, const LoadOptions& options) {
  ParseContext context(options.limits, file.bytes.size());
  return read_npy_under(context, file);
}

STATEKIT_FUNC void audit_npy(const Value& state, Losses& losses) {
  numpy::StringArray::of(state) ? losses.add("", strings_become_lists) : audit_flat(state, losses);
}

STATEKIT_FUNC void write_npy(Output& file, const Value& state) {
  if (const auto strings = npy_of_strings(state)) return file.write(bytes_of(*strings));
  const WalkContext context(Activity::Encoding, 0);
  const Tensor& tensor = require_npy_tensor(state, context);
  const std::string header = npy::make_npy_header(tensor, context);
  file.reserve(header.size() + tensor.nbytes());
  file.write(bytes_of(header));
  for_each_chunk(tensor, [&](std::span<const std::byte> chunk) { file.write(chunk); });
}

}  // namespace statekit::formats::detail
