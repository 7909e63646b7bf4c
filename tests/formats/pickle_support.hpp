// pickle_support.hpp: reading bytes with any reader, and damaging them.
#pragma once

#include <cstddef>
#include <cstring>
#include <filesystem>
#include <random>
#include <string>
#include <string_view>

#include "formats/checkpoint_support.hpp"
#include "statekit/formats/common/loading.hpp"

namespace statekit::testing {

inline std::string pickle_fixture(const std::string& name) {
  return read_whole(framework_file("pickles/" + name));
}

/// The bytes get a block of exactly their size, so that a sanitizer sees any read past them.
inline formats::Document read_with(formats::detail::ReadFormat read, std::string_view bytes,
                                   const LoadOptions& options = {}) {
  const auto block = detail::allocate_aligned(bytes.size(), false);
  if (!bytes.empty()) std::memcpy(block.get(), bytes.data(), bytes.size());
  return read({{block.get(), bytes.size()}, block}, options);
}

inline std::string refusal_of(formats::detail::ReadFormat read, std::string_view bytes,
                              const LoadOptions& options = {}) {
  return message_of<DecodeError>([&] { read_with(read, bytes, options); });
}

inline std::string written_with(formats::detail::WriteFormat write, const Value& state) {
  const TempDir dir;
  detail::AtomicFile file(dir / "file");
  write(file, state);
  file.commit(false);
  return read_whole(dir / "file");
}

inline std::string write_refusal_of(formats::detail::WriteFormat write, const Value& state) {
  return message_of<EncodeError>([&] { written_with(write, state); });
}

inline std::string repeated(std::string_view piece, std::size_t count) {
  std::string text;
  while (count-- > 0) text += piece;
  return text;
}

inline Tensor tensor_in(const Value& value) {
  REQUIRE(value.kind() == Kind::Tensor);
  return detail::ValueAccess::boxed<Tensor>(detail::ValueAccess::target(value));
}

/// Every `step`th truncation must be refused.
inline void check_truncations(formats::detail::ReadFormat read, std::string_view bytes,
                              std::size_t step) {
  for (std::size_t size = 0; size < bytes.size(); size += step) {
    CAPTURE(size);
    CHECK_THROWS_AS(read_with(read, bytes.substr(0, size)), DecodeError);
  }
}

/// Changes one byte at a time, and counts the results that are neither refused nor the original.
inline int count_misreads(formats::detail::ReadFormat read, const std::string& bytes, int rounds) {
  const Value original = read_with(read, bytes).content;
  std::mt19937 random(5);
  int misreads = 0;
  while (rounds-- > 0) {
    std::string damaged = bytes;
    char& byte = damaged[random() % damaged.size()];
    byte = static_cast<char>(byte ^ static_cast<char>(1 + random() % 255));
    try {
      misreads += read_with(read, damaged).content == original ? 0 : 1;
    } catch (const DecodeError&) {  // NOLINT(bugprone-empty-catch): a refusal is right.
    }
  }
  return misreads;
}

}  // namespace statekit::testing
