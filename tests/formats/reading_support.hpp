// reading_support.hpp: reads a hand-made file both at once and lazily, which must agree.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "formats/checkpoint_support.hpp"
#include "statekit/formats.hpp"

namespace statekit::testing {

/// The content as `open` has it, with tensors that are read when they are wanted.
inline Value read_lazily(const std::filesystem::path& path, const LoadOptions& options = {}) {
  namespace files = formats::detail;
  detail::ProgressTracker unwatched;
  const auto opened = files::open_checkpoint(path, options, unwatched, files::Reading::Later);
  return files::read_checkpoint(opened, options).content;
}

inline formats::Document read_both_ways(const std::filesystem::path& path,
                                        const LoadOptions& options = {}) {
  formats::Document document = formats::load_document(path, options);
  CHECK(read_lazily(path, options) == document.content);
  return document;
}

inline formats::Document read_bytes(std::string_view bytes, const LoadOptions& options = {}) {
  const TempDir dir;
  write_whole(dir / "model", bytes);
  return read_both_ways(dir / "model", options);
}

/// The message of the `DecodeError` that loading the bytes gives.
inline std::string refusal_of(std::string_view bytes, const char* name = "model",
                              const LoadOptions& options = {}) {
  const TempDir dir;
  write_whole(dir / name, bytes);
  return message_of<DecodeError>([&] { formats::load(dir / name, options); });
}

}  // namespace statekit::testing
