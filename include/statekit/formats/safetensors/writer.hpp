// writer.hpp: lays out and writes a safetensors file.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/safetensors/values.hpp"
#include "statekit/value/flatten.hpp"

namespace statekit::formats::detail {

inline constexpr std::string_view safetensors_metadata_key = "__metadata__";

/// The reference implementation refuses longer headers.
inline constexpr std::uint64_t most_safetensors_header = 100'000'000;

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// A tree as safetensors can hold it.
struct FlatState {
  std::vector<NamedTensor> tensors;
  std::map<std::string, std::string> metadata;
  std::map<std::string, std::string> remarks{};  ///< `metadata` without the values kept in it.
};

[[noreturn, gnu::cold]] inline void refuse_to_write(std::string_view key, std::string reason,
                                                    std::string_view hint) {
  throw EncodeError(
      ErrorDetails{.reason = std::move(reason), .path = printable(key), .hint = std::string(hint)});
}

inline constexpr std::string_view any_state_hint = "a .sk file holds any state";

inline void check_for_safetensors(std::string_view key, const Tensor& tensor) {
  if (key == safetensors_metadata_key) {
    refuse_to_write(key, "safetensors reserves this name", "rename the tensor");
  }
  if (tensor.dtype() == DType::Complex128) {
    refuse_to_write(key, "safetensors has no dtype for Complex128", any_state_hint);
  }
  try {
    require_host(tensor);
  } catch (const ConversionError& error) {
    refuse_to_write(key, error.details().reason, error.details().hint);
  }
}

inline FlatState flatten_for_safetensors(const Value& state, const WriteOptions& options) {
  Value leaves;
  try {
    leaves = flatten(state, options.limits);
  } catch (const ConversionError& error) {
    ErrorDetails details = error.details();
    if (details.hint.empty()) details.hint = "safetensors gives each tensor one dotted name";
    throw EncodeError(std::move(details));
  }
  for (const auto& [key, text] : options.metadata) {
    if (!is_utf8(key) || !is_utf8(text)) refuse_to_write(key, "expected metadata in UTF-8", "");
    if (key == kept_values_key) refuse_to_write(key, "statekit reserves this metadata key", "");
  }

  FlatState flat{{}, options.metadata};
  // Only torch's state dicts have this attribute.
  for (const auto& [name, attribute] : attributes_of(state)) {
    if (name == "_metadata") mark_as_torch(state, flat.metadata);
  }
  flat.remarks = flat.metadata;
  std::string kept_keys;
  for (const auto& [name, leaf] : leaves.items()) {
    const auto key = name.as<std::string_view>();
    if (leaf.kind() == Kind::Tensor) {
      flat.tensors.push_back({std::string(key), leaf.as<Tensor>()});
      check_for_safetensors(key, flat.tensors.back().tensor);
      continue;
    }
    std::optional<std::string> text = leaf_as_json(leaf);
    if (!text) {
      refuse_to_write(key,
                      concat("expected a tensor, None, a bool, a 64-bit number or a str, found ",
                             kind_name(leaf.kind())),
                      any_state_hint);
    }
    if (key == kept_values_key || !flat.metadata.emplace(key, std::move(*text)).second) {
      refuse_to_write(key, "a value that is no tensor goes in the metadata, which has this key",
                      "rename one of the two");
    }
    kept_keys.append(kept_keys.empty() ? "[" : ",").append(json_string(key));
  }
  if (!kept_keys.empty()) flat.metadata.emplace(kept_values_key, kept_keys + "]");
  return flat;
}

/// The header lists the tensors in their order. The data has no gaps, so it goes widest first,
/// which keeps each tensor aligned.
inline void write_safetensors(Output& file, std::span<const NamedTensor> tensors,
                              const std::map<std::string, std::string>& metadata) {
  std::vector<std::size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  const auto width = [&](std::size_t at) { return item_size(tensors[at].tensor.dtype()); };
  std::sort(order.begin(), order.end(), [&](std::size_t left, std::size_t right) {
    return width(left) != width(right) ? width(left) > width(right) : left < right;
  });
  std::vector<std::uint64_t> starts(tensors.size());
  std::uint64_t data_size = 0;
  for (const std::size_t at : order) {
    starts[at] = std::exchange(data_size, data_size + tensors[at].tensor.nbytes());
  }

  std::string header = "{";
  const auto begin_member = [&](std::string_view key) {
    header.append(header.back() == '{' ? "" : ",").append(json_string(key)).append(":");
  };
  if (!metadata.empty()) {
    begin_member(safetensors_metadata_key);
    header += nlohmann::json(metadata).dump();
  }
  for (std::size_t at = 0; at < tensors.size(); ++at) {
    const Tensor& tensor = tensors[at].tensor;
    begin_member(tensors[at].name);
    header += concat(R"({"dtype":")", dtype_info(tensor.dtype()).short_name, R"(","shape":[)");
    for (const std::int64_t dim : tensor.shape()) {
      header += concat(header.back() == '[' ? "" : ",", dim);
    }
    header += concat(R"(],"data_offsets":[)", starts[at], ",", starts[at] + tensor.nbytes(), "]}");
  }
  header += '}';
  header.append((8 - header.size() % 8) % 8, ' ');
  const std::uint64_t header_size = header.size();
  if (header_size > most_safetensors_header) {
    refuse_to_write("",
                    concat("needs a header of ", header_size, " bytes; safetensors allows ",
                           most_safetensors_header),
                    any_state_hint);
  }

  file.reserve(sizeof header_size + header_size + data_size);
  file.write(std::as_bytes(std::span(&header_size, 1)));
  file.write(bytes_of(header));
  for (const std::size_t at : order) {
    for_each_chunk(tensors[at].tensor,
                   [&](std::span<const std::byte> chunk) { file.write(chunk); });
  }
}

}  // namespace statekit::formats::detail
