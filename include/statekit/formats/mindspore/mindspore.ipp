// mindspore.ipp: reads MindSpore's checkpoints.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/core/base/foreign_file.hpp"
#include "statekit/formats/common/signatures.hpp"
#include "statekit/formats/mindspore.hpp"
#include "statekit/formats/pickle/literals.hpp"
#include "statekit/formats/protobuf/fields.hpp"

namespace statekit::formats::detail {

/// Continues zlib's CRC-32, eight bytes at a time. It is here so that nothing needs linking.
inline std::uint32_t extend_crc32(std::uint32_t crc, std::string_view text) {
  static const auto tables = [] {
    std::array<std::array<std::uint32_t, 256>, 8> made{};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t state = byte;
      for (auto& table : made) {
        for (int bit = 0; bit < 8; ++bit) state = (state >> 1U) ^ ((state & 1U) * 0xEDB88320U);
        table[byte] = state;
      }
    }
    return made;
  }();
  crc = ~crc;
  for (; text.size() >= 8; text.remove_prefix(8)) {
    const std::uint64_t word = load_raw<std::uint64_t>(text.data()) ^ crc;
    crc = 0;
    for (std::size_t at = 0; at < 8; ++at) crc ^= tables[7 - at][word >> (8 * at) & 0xFFU];
  }
  for (const char byte : text) {
    crc = (crc >> 8U) ^ tables[0][(crc ^ static_cast<unsigned char>(byte)) & 0xFFU];
  }
  return ~crc;
}

/// A string scalar is NumPy's: UTF-32, padded with zeros.
inline Value mindspore_text(std::string_view wide) {
  if (wide.size() % 4 != 0) {
    throw DecodeError(concat("expected text in UTF-32, found ", wide.size(), " bytes"));
  }
  std::string text;
  for (; !wide.empty(); wide.remove_prefix(4)) {
    pickle::append_utf8(text, load_raw<std::uint32_t>(wide.data()));
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

class MindsporeReader {
 public:
  MindsporeReader(const FileContent& file, const LoadOptions& options)
      : file_(file), options_(options), budget_(options.limits, file.bytes.size()) {}

  Value read() {
    return reading_protobuf(place_, [&] {
      budget_.charge(file_.bytes.size());
      for (ProtobufFields fields(chars_of(file_.bytes)); !fields.rest().empty();) {
        const std::string_view rest = fields.rest();
        place_ = {"", file_.bytes.size() - rest.size()};
        if (rest.starts_with(trailer_mark[0])) {
          verify_trailer(rest);
          break;
        }
        fields.next_record();
        const bool is_map = read_record(fields.bytes());
        // MindSpore leaves map parameters out of its sum.
        if (!is_map) summed_.push_back(rest.substr(0, rest.size() - fields.rest().size()));
      }
      Value content = Value::dict();
      for (const Entry& entry : entries_) {
        place_ = entry.place;
        if (content.contains(place_.name)) {
          throw DecodeError(ErrorDetails{.reason = "expected one tensor of this name, found two",
                                         .hint = "are two checkpoints joined in this file?"});
        }
        content.set(place_.name, value_of(entry));
      }
      return content;
    });
  }

 private:
  static constexpr std::string_view trailer_mark = "crc_num";

  struct Array {
    Shape shape;
    std::string_view type;
    std::vector<std::string_view> slices;
  };

  /// A run of records of one name. A map parameter has its keys, values and states as arrays.
  struct Entry {
    ProtobufPlace place;
    bool is_map = false;
    std::vector<Array> arrays;
  };

  Array read_array(std::string_view message) {
    budget_.charge(1, sizeof(Array) + sizeof(Tensor));
    Array array{{}, {}, {""}};
    for (ProtobufFields fields(message); fields.next();) {
      if (fields.tag() == 1) {
        fields.append_integers(array.shape, budget_);
      } else if (fields.tag() == 2) {
        array.type = fields.bytes();
      } else if (fields.tag() == 3) {
        array.slices[0] = fields.bytes();
      } else {
        fields.skip();
      }
    }
    return array;
  }

  /// True for a map parameter.
  bool read_record(std::string_view message) {
    budget_.charge(1, sizeof(Entry) + sizeof(Value::Item));
    Entry record;
    for (ProtobufFields fields(message); fields.next();) {
      if (fields.tag() == 1) {
        place_.name = fields.bytes();
      } else if (fields.tag() == 2) {
        record.arrays.push_back(read_array(fields.bytes()));
      } else if (fields.tag() == 3) {
        record.is_map = true;
        for (ProtobufFields map(fields.bytes()); map.next();) {
          map.tag() == 1 ? record.arrays.push_back(read_array(map.bytes())) : map.skip();
        }
      } else {
        fields.skip();
      }
    }
    if (!record.is_map && record.arrays.size() != 1) {
      throw DecodeError(concat("expected one tensor in a record, found ", record.arrays.size()));
    }
    record.place = place_;
    if (!entries_.empty() && entries_.back().place.name == place_.name) {
      join(entries_.back(), record);
    } else {
      entries_.push_back(std::move(record));
    }
    return entries_.back().is_map;
  }

  /// Each slice of a tensor repeats the whole shape. Each slice of a map has its own rows.
  static void join(Entry& entry, const Entry& slice) {
    bool alike = entry.is_map == slice.is_map && entry.arrays.size() == slice.arrays.size();
    for (std::size_t at = 0; alike && at < entry.arrays.size(); ++at) {
      Array& array = entry.arrays[at];
      Shape shape = slice.arrays[at].shape;
      if (entry.is_map && !shape.empty() && !array.shape.empty()) {
        alike = !__builtin_add_overflow(array.shape[0], shape[0], shape.data());
        array.shape[0] = shape[0];
      }
      alike = alike && array.shape == shape && array.type == slice.arrays[at].type;
      array.slices.push_back(slice.arrays[at].slices[0]);
    }
    if (!alike) throw DecodeError("expected slices of one shape and type, found others");
  }

  /// The mark is followed by the checksum in ten bytes, highest first.
  void verify_trailer(std::string_view trailer) {
    const std::size_t size = trailer_mark.size() + 10;
    if (trailer.size() > size && trailer.starts_with(trailer_mark)) {
      throw DecodeError(
          ErrorDetails{.reason = concat("expected the end of the file after its checksum, found ",
                                        trailer.size() - size, " more bytes"),
                       .hint = "was something appended to the file?"});
    }
    if (trailer.size() != size || !trailer.starts_with(trailer_mark)) {
      throw DecodeError(ErrorDetails{
          .reason = concat("expected a record or a checksum, found ", quote(trailer, 17, true)),
          .hint = "was the file cut short?"});
    }
    if (!options_.verify_tensors) return;
    const auto expected = __builtin_bswap32(load_raw<std::uint32_t>(&trailer[size - 4]));
    const ErrorDetails damage{.reason = "the checksum does not match the content",
                              .hint = "is the file damaged?"};
    if (trailer.substr(trailer_mark.size(), 6).find_first_not_of('\0') != std::string_view::npos) {
      throw DecodeError(damage);
    }
    if (is_pending(file_)) {
      const auto extend = [](std::uint32_t crc, std::span<const std::byte> bytes) {
        return extend_crc32(crc, chars_of(bytes));
      };
      checked_records_ = with_checksum(pending_run(summed_), extend, expected, damage);
      return;
    }
    std::uint32_t crc = 0;
    for (const std::string_view record : summed_) crc = extend_crc32(crc, record);
    if (crc != expected) throw DecodeError(damage);
  }

  [[nodiscard]] FileContent part(std::string_view bytes) const {
    if (bytes.empty()) return {file_.bytes.first(0), file_.owner};
    const auto start = static_cast<std::size_t>(bytes.data() - chars_of(file_.bytes).data());
    return {file_.bytes.subspan(start, bytes.size()), file_.owner};
  }

  [[nodiscard]] std::shared_ptr<PendingBytes> pending_run(
      const std::vector<std::string_view>& slices) const {
    std::vector<std::shared_ptr<PendingBytes>> parts;
    parts.reserve(slices.size());
    for (const std::string_view slice : slices) parts.push_back(pending_bytes_of(part(slice)));
    return parts.size() == 1 ? parts[0] : joined(std::move(parts));
  }

  [[nodiscard]] std::shared_ptr<Storage> storage_of(const Array& array) const {
    if (is_pending(file_)) {
      // One checksum covers all, so the first tensor that is read pays for it.
      return pending_storage(checked_by(pending_run(array.slices), [all = checked_records_] {
        if (all != nullptr) static_cast<void>(all->read(0, 0));
      }));
    }
    const std::string_view first = array.slices[0];
    return array.slices.size() > 1 || first.empty() ? join_storage(array.slices)
                                                    : storage_from_file(part(first));
  }

  [[nodiscard]] Value value_of(const Array& array) const {
    const std::shared_ptr<Storage> storage = storage_of(array);
    const Tensor bytes = make_tensor(storage, DType::UInt8, {storage->size});
    // Old versions give a scalar the dims [0].
    const Shape shape = array.shape == Shape{0} && storage->size != 0 ? Shape() : array.shape;
    if (const std::optional<DType> dtype = try_parse_dtype(array.type)) {
      return tensor_of_all(storage, *dtype, shape);
    }
    if (array.type == "str" && shape.numel() <= 1) return mindspore_text(chars_of(bytes.bytes()));
    if (array.type == "random_op") return Value::bytes(bytes.bytes());
    const auto is_name_character = [](char each) {
      return is_identifier_character(each) && (each & 0x80) == 0;
    };
    if (array.type.empty() ||
        !std::all_of(array.type.begin(), array.type.end(), is_name_character)) {
      throw DecodeError(concat("expected a dtype of MindSpore, found ", quote(array.type)));
    }
    return Value::record(concat("mindspore.", array.type),
                         {{"shape", to_value(shape)}, {"data", bytes}});
  }

  [[nodiscard]] Value value_of(const Entry& entry) const {
    if (!entry.is_map) return value_of(entry.arrays[0]);
    Value arrays = Value::list();
    for (const Array& array : entry.arrays) arrays.push_back(value_of(array));
    return arrays;
  }

  const FileContent& file_;
  const LoadOptions& options_;
  Budget budget_;
  ProtobufPlace place_;
  std::vector<Entry> entries_;
  std::vector<std::string_view> summed_;
  std::shared_ptr<PendingBytes> checked_records_;  ///< Of a pending file that has a checksum.
};

STATEKIT_FUNC Document read_mindspore(const FileContent& file, const LoadOptions& options) {
  if (looks_like_encrypted_mindspore(file.bytes)) {
    throw DecodeError(ErrorDetails{.reason = "cannot read an encrypted MindSpore checkpoint",
                                   .hint = "load it in MindSpore and save it without a key"});
  }
  if (!looks_like_mindspore(file.bytes)) refuse_foreign_file("a MindSpore checkpoint", file.bytes);
  return {MindsporeReader(file, options).read()};
}

}  // namespace statekit::formats::detail
