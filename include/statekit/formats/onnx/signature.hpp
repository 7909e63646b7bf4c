// signature.hpp: how an ONNX model starts, so that a build without protozero can still name it.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "statekit/core/base/foreign_file.hpp"
#include "statekit/formats/common/loading.hpp"

namespace statekit::formats::detail {

/// There is no magic number, but protobuf writes fields in order: a small `ir_version`, and then a
/// name, a number or the graph. With the suffix, a file may start at any of those. Without it, the
/// first two versions are not taken, as TensorFlow's models start like them.
inline bool looks_like_onnx(std::span<const std::byte> bytes, bool has_suffix) {
  constexpr std::string_view keys = "\x08\x12\x1A\x22\x28\x32\x3A\x42";  // Of fields 1 to 8.
  const std::string_view head = chars_of(bytes).substr(0, 64);
  if (head.empty() || looks_like_text(head)) return false;
  if (has_suffix) return keys.find(head[0]) != std::string_view::npos;
  return head.size() > 3 && head[0] == keys[0] && head[1] >= 3 && head[1] < 32 &&
         keys.find(head[2], 1) != std::string_view::npos;
}

}  // namespace statekit::formats::detail
