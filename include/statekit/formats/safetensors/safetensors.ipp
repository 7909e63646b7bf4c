// safetensors.ipp: reads and writes a safetensors file.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/core/base/foreign_file.hpp"
#include "statekit/formats/common/flat_audit.ipp"
#include "statekit/formats/common/signatures.hpp"
#include "statekit/formats/safetensors.hpp"
#include "statekit/formats/safetensors/writer.hpp"

namespace statekit::formats::detail {

/// One tensor of the header. `begin` and `end` count from the start of the data.
struct SafetensorsEntry {
  const Value* name = nullptr;
  DType dtype = DType::Float32;
  Shape shape{};
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

inline DType safetensors_dtype(std::string_view name) {
  for (std::size_t index = 0; index < dtype_count; ++index) {
    const auto dtype = static_cast<DType>(index);
    if (dtype_table[index].short_name == name && dtype != DType::Complex128) return dtype;
  }
  if (name == "F4" || name == "F6_E2M3" || name == "F6_E3M2") {
    throw DecodeError(
        concat("cannot hold the dtype ", name, ", whose elements are smaller than a byte"));
  }
  throw DecodeError(concat("expected a dtype of safetensors, found ", quote(name)));
}

inline Shape safetensors_counts(const Value& entry, std::string_view field) {
  const Value& list = json_field(entry, field, Kind::List);
  Shape counts;
  for (const Value& count : list.elements()) {
    const Integer number =
        count.kind() == Kind::Int ? ValueAccess::integer(count) : Integer::of(-1);
    if (!number.fits<std::int64_t>() || !number.fits<std::uint64_t>()) {
      throw DecodeError(concat("expected counts in ", quote(field), ", found ", repr(list)));
    }
    counts.push_back(static_cast<std::int64_t>(number.bits));
  }
  return counts;
}

inline SafetensorsEntry parse_safetensors_entry(const Value& name, const Value& description) {
  SafetensorsEntry entry{
      &name, safetensors_dtype(json_field(description, "dtype", Kind::Str).as<std::string_view>()),
      safetensors_counts(description, "shape")};
  const Shape offsets = safetensors_counts(description, "data_offsets");
  const std::size_t size = checked_nbytes(entry.shape, item_size(entry.dtype));
  if (offsets.size() != 2 || offsets[1] - offsets[0] != static_cast<std::int64_t>(size)) {
    throw DecodeError(concat("expected offsets ", size, " bytes apart for ",
                             dtype_name(entry.dtype), " of shape ", to_text(entry.shape),
                             ", found ", to_text(offsets)));
  }
  entry.begin = static_cast<std::uint64_t>(offsets[0]);
  entry.end = static_cast<std::uint64_t>(offsets[1]);
  return entry;
}

/// The tensors must fill the data, with no gap and no overlap.
inline void check_safetensors_layout(const std::vector<SafetensorsEntry>& entries,
                                     std::uint64_t data_start, std::uint64_t data_size) {
  std::vector<const SafetensorsEntry*> order;
  order.reserve(entries.size());
  for (const SafetensorsEntry& entry : entries) order.push_back(&entry);
  std::sort(order.begin(), order.end(), [](const auto* left, const auto* right) {
    return std::pair(left->begin, left->end) < std::pair(right->begin, right->end);
  });
  std::uint64_t filled = 0;
  const auto refuse = [&](std::string_view name, std::string reason, const char* hint) {
    throw DecodeError(ErrorDetails{std::move(reason), printable(name), data_start + filled, hint});
  };
  for (const SafetensorsEntry* entry : order) {
    const auto name = entry->name->as<std::string_view>();
    if (entry->begin != filled) {
      refuse(name,
             concat("expected data from byte ", filled, ", found ",
                    entry->begin < filled ? "an overlap from byte " : "a gap up to byte ",
                    entry->begin),
             "is the file damaged?");
    }
    if (entry->end > data_size) {
      refuse(name, concat("needs ", entry->end - filled, " bytes, ", data_size - filled, " remain"),
             "was the file cut short?");
    }
    filled = entry->end;
  }
  if (filled != data_size) {
    refuse("", concat("expected the end of the file, found ", data_size - filled, " more bytes"),
           "was something appended to the file?");
  }
}

inline std::string_view safetensors_header(std::span<const std::byte> bytes) {
  if (!looks_like_safetensors(bytes)) refuse_foreign_file("a safetensors file", bytes);
  const auto size = load_raw<std::uint64_t>(bytes.data());
  const std::string_view rest = chars_of(bytes).substr(sizeof size);
  if (size > most_safetensors_header) {
    throw DecodeError(
        ErrorDetails{.reason = concat("expected a header within the format's limit of ",
                                      most_safetensors_header, " bytes, found one of ", size),
                     .offset = 0,
                     .hint = "is the file damaged?"});
  }
  if (size > rest.size()) {
    throw DecodeError(ErrorDetails{
        .reason = concat("the header needs ", size, " bytes, ", rest.size(), " remain"),
        .offset = sizeof size,
        .hint = "was the file cut short?"});
  }
  return rest.substr(0, size);
}

/// Runs `action`; whatever `Error` it throws becomes a `DecodeError` at this key.
template <class Action>
void at_safetensors_key(const Value& key, Action action) {
  try {
    action();
  } catch (const Error& error) {
    throw DecodeError(ErrorDetails{.reason = error.details().reason,
                                   .path = printable(key.as<std::string_view>()),
                                   .hint = error.details().hint});
  }
}

STATEKIT_FUNC Document read_safetensors(const FileContent& file, const LoadOptions& options) {
  const std::string_view text = safetensors_header(file.bytes);
  const std::size_t data_start = sizeof(std::uint64_t) + text.size();
  Budget budget(options.limits, file.bytes.size());
  budget.charge(file.bytes.size());
  const Value header = JsonReader::parse(text, sizeof(std::uint64_t), options.limits, budget);

  Document document;
  std::vector<SafetensorsEntry> entries;
  entries.reserve(header.size());
  for (const Value::Item& item : header.items()) {
    at_safetensors_key(item.first, [&] {
      if (item.first.as<std::string_view>() != safetensors_metadata_key) {
        entries.push_back(parse_safetensors_entry(item.first, item.second));
      } else if (!item.second.is_none()) {
        document.metadata = require_kind(item.second, kind_set(Kind::Dict), "an object");
        for (const auto& [key, note] : document.metadata.items()) {
          if (note.kind() == Kind::Str) continue;
          throw DecodeError(concat("expected a string for ", repr(key), ", found ", repr(note)));
        }
      }
    });
  }
  check_safetensors_layout(entries, data_start, file.bytes.size() - data_start);

  std::vector<Value::Item> tensors;
  tensors.reserve(entries.size());
  for (SafetensorsEntry& entry : entries) {
    auto storage = storage_from_file(
        {file.bytes.subspan(data_start + entry.begin, entry.end - entry.begin), file.owner});
    tensors.emplace_back(*entry.name,
                         make_tensor(std::move(storage), entry.dtype, std::move(entry.shape)));
  }
  document.content = Value::dict(std::move(tensors));
  at_safetensors_key(safetensors_metadata_key,
                     [&] { restore_kept_values(document, options.limits, budget); });
  return document;
}

STATEKIT_FUNC void write_one_safetensors(Output& file, const Value& state,
                                         const WriteOptions& options) {
  if (options.max_shard_size) {
    refuse_to_write("", "one safetensors file has no shards",
                    "for shards, save to a name that ends in .safetensors.index.json");
  }
  options.metadata.require_texts();
  const FlatState flat = flatten_for_safetensors(state, options);
  write_safetensors(file, flat.tensors, flat.metadata);
}

}  // namespace statekit::formats::detail
