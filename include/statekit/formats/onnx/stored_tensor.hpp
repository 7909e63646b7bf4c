// stored_tensor.hpp: what an ONNX file says of a tensor, and where that tensor's elements are.
#pragma once

#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "statekit/formats/common/parse_context.hpp"
#include "statekit/formats/protobuf/fields.hpp"

namespace statekit::formats::detail::onnx {

/// The field of a `TensorProto` that has the elements if they are not raw bytes, by its number.
enum class TypedField : std::uint8_t {
  Floats = 4,
  Int32s = 5,
  Strings = 6,
  Int64s = 7,
  Doubles = 10,
  UInt64s = 11,
};

struct ElementType {
  std::string_view name;
  /// Elements of under 8 bits are widened to the narrowest that has all their values.
  DType dtype;
  std::size_t bits;
  TypedField field = TypedField::Int32s;
  int mantissa_bits = 0;  ///< Of a float of under 8 bits.

  [[nodiscard]] bool is_text() const { return field == TypedField::Strings; }

  /// The bytes of so many raw elements.
  [[nodiscard]] std::size_t raw_size(const Shape& shape) const {
    const std::size_t size = checked_nbytes(shape, item_size(dtype));
    return bits >= 8 ? size : size / 8 * bits + (size % 8 * bits + 7) / 8;
  }
};

/// By `TensorProto.DataType`, from 1.
inline constexpr auto element_types = std::to_array<ElementType>({
    {"FLOAT", DType::Float32, 32, TypedField::Floats},
    {"UINT8", DType::UInt8, 8},
    {"INT8", DType::Int8, 8},
    {"UINT16", DType::UInt16, 16},
    {"INT16", DType::Int16, 16},
    {"INT32", DType::Int32, 32},
    {"INT64", DType::Int64, 64, TypedField::Int64s},
    {"STRING", DType::UInt8, 8, TypedField::Strings},
    {"BOOL", DType::Bool, 8},
    {"FLOAT16", DType::Float16, 16},
    {"DOUBLE", DType::Float64, 64, TypedField::Doubles},
    {"UINT32", DType::UInt32, 32, TypedField::UInt64s},
    {"UINT64", DType::UInt64, 64, TypedField::UInt64s},
    {"COMPLEX64", DType::Complex64, 64, TypedField::Floats},
    {"COMPLEX128", DType::Complex128, 128, TypedField::Doubles},
    {"BFLOAT16", DType::BFloat16, 16},
    {"FLOAT8E4M3FN", DType::Float8E4M3FN, 8},
    {"FLOAT8E4M3FNUZ", DType::Float8E4M3FNUZ, 8},
    {"FLOAT8E5M2", DType::Float8E5M2, 8},
    {"FLOAT8E5M2FNUZ", DType::Float8E5M2FNUZ, 8},
    {"UINT4", DType::UInt8, 4},
    {"INT4", DType::Int8, 4},
    {"FLOAT4E2M1", DType::Float8E4M3FN, 4, TypedField::Int32s, 1},
    {"FLOAT8E8M0", DType::Float8E8M0FNU, 8},
    {"UINT2", DType::UInt8, 2},
    {"INT2", DType::Int8, 2},
    {"FLOAT6E2M3", DType::Float8E4M3FN, 6, TypedField::Int32s, 3},
    {"FLOAT6E3M2", DType::Float8E4M3FN, 6, TypedField::Int32s, 2},
});

struct ExternalData {
  std::string_view location{};
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> length{};
};

/// Its text and bytes are views of the model's file.
struct StoredTensor {
  Shape shape{};
  std::int64_t type_number = 0;
  // The elements are in the first of these three that there is.
  std::optional<ExternalData> external{};
  std::optional<std::string_view> raw{};
  /// Empty for a scalar of zero or of no text, which proto3 leaves out.
  std::string_view message{};
  std::uint32_t field = 0;  ///< That of `message` which has them.

  /// Null if it is newer than statekit.
  [[nodiscard]] const ElementType* type() const {
    const auto index = static_cast<std::size_t>(type_number - 1);
    return index < element_types.size() ? &element_types[index] : nullptr;
  }
};

inline std::uint64_t parse_byte_count(std::string_view key, std::string_view text) {
  std::uint64_t count = 0;
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (fault == std::errc() && end == text.data() + text.size()) return count;
  refuse(concat("expected a number as the ", key, " of external data, found ", quote(text, 40)));
}

inline void read_external_entry(std::string_view entry, ExternalData& external) {
  const std::string_view key = text_field(entry, 1);
  const std::string_view value = text_field(entry, 2);
  if (key == "location") external.location = value;
  if (key == "offset") external.offset = parse_byte_count(key, value);
  if (key == "length") external.length = parse_byte_count(key, value);
  if (external.length == 0U) external.length.reset();  // Runtimes take that for no length.
}

[[noreturn, gnu::cold]] inline void refuse_size(const StoredTensor& tensor, std::uint64_t wanted,
                                                std::string_view what, std::string_view found) {
  refuse(concat("expected ", wanted, " ", what, " for ", tensor.type()->name, " of shape ",
                to_text(tensor.shape), ", found ", found),
         damaged_hint);
}

/// Checks all that can be known without reading the elements.
inline void check_stored_tensor(const StoredTensor& tensor) {
  if (tensor.type_number <= 0)
    refuse(concat("expected a data type, found ", tensor.type_number), damaged_hint);
  const ElementType* type = tensor.type();
  const bool is_raw = tensor.external || tensor.raw;
  if (type == nullptr) {
    checked_nbytes(tensor.shape, 1);
    if (is_raw) return;
    refuse(concat("expected a data type from 1 to ", element_types.size(), ", found ",
                  tensor.type_number),
           "is the file damaged, or newer than statekit?");
  }
  const std::size_t size = type->raw_size(tensor.shape);
  if (is_raw) {
    if (type->is_text()) refuse("expected strings in string_data, found raw bytes");
    const std::uint64_t found =
        tensor.external ? tensor.external->length.value_or(size) : tensor.raw->size();
    if (found != size) refuse_size(tensor, size, "bytes", concat(found));
  } else if (const std::size_t fewest = size / item_size(type->dtype);
             fewest > tensor.message.size()) {
    refuse_size(tensor, fewest, "or more bytes", concat(tensor.message.size()));
  }
}

/// Reads a `TensorProto`, but none of its elements.
inline StoredTensor read_stored_tensor(std::string_view message, Budget& budget) {
  StoredTensor tensor{.message = message};
  ExternalData external;
  bool is_external = false;
  for (ProtobufFields fields(message); fields.next();) {
    switch (fields.tag()) {
      case 1:
        fields.append_integers(tensor.shape, budget);
        break;
      case 2:
        tensor.type_number = fields.integer();
        break;
      case 3:
        refuse("expected a whole tensor, found a segment of one");
      case 9:
        tensor.raw = fields.bytes();
        break;
      case 13:
        read_external_entry(fields.bytes(), external);
        break;
      case 14:
        is_external = fields.integer() == 1;
        break;
      default:
        fields.skip();
    }
  }
  if (is_external) tensor.external = external;
  check_stored_tensor(tensor);
  if (tensor.type() != nullptr) tensor.field = static_cast<std::uint32_t>(tensor.type()->field);
  return tensor;
}

}  // namespace statekit::formats::detail::onnx
