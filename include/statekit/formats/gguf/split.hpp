// split.hpp: the parts of a GGUF model that is split into `NAME-00001-of-00003.gguf` and so on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "statekit/formats/common/siblings.hpp"
#include "statekit/formats/gguf/header.hpp"

namespace statekit::formats::detail::gguf {

/// What a file's keys say of its place in a model.
struct Split {
  std::uint64_t index = 0;
  std::uint64_t count = 1;
  std::optional<std::uint64_t> tensor_count{};  ///< In all the parts.

  /// A model that was merged again keeps these keys, with a count of 0.
  static Split of(const Header& header) {
    const auto number = [&](std::string_view key) -> std::optional<std::uint64_t> {
      const Value* found = header.keys.find(key);
      try {
        return found != nullptr ? std::optional(found->as<std::uint32_t>()) : std::nullopt;
      } catch (const ConversionError& error) {
        throw DecodeError(ErrorDetails{.reason = error.details().reason, .path = std::string(key)});
      }
    };
    const std::uint64_t count = number("split.count").value_or(1);
    if (count <= 1) return {};
    const Split split{number("split.no").value_or(0), count, number("split.tensors.count")};
    if (split.index >= count)
      refuse(concat("expected a part of a split model, found ", split.text()), damaged_hint);
    return split;
  }

  [[nodiscard]] std::string text() const {
    return concat("part ", index + 1, " of ", count,
                  tensor_count ? concat(" of a model of ", *tensor_count, " tensors") : "");
  }

  [[nodiscard]] Split at(std::uint64_t other) const { return {other, count, tensor_count}; }

  /// The name of another part, given the path of this one.
  [[nodiscard]] std::string name_of(std::uint64_t other, const std::filesystem::path& path) const {
    std::string name = path.filename().string();
    const std::size_t start = name.rfind(numbers());
    if (start != std::string::npos)
      return name.replace(start, numbers().size(), at(other).numbers());
    refuse(concat("expected a whole model, found ", text()),
           concat("load it by its path, with its name ending in ", numbers(),
                  ".gguf and the other parts beside it"));
  }

  friend bool operator==(const Split&, const Split&) = default;

 private:
  [[nodiscard]] std::string numbers() const { return part_numbers(index + 1, count); }
};

}  // namespace statekit::formats::detail::gguf
