// header.hpp: a GGUF file's keys, and its list of tensors.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/core/base/foreign_file.hpp"
#include "statekit/formats/common/parse_context.hpp"
#include "statekit/formats/gguf/signature.hpp"
#include "statekit/tensor/quantized/blocks.hpp"

namespace statekit::formats::detail::gguf {

/// Empty for a type of blocks, and for one that statekit does not know.
constexpr std::optional<DType> plain_dtype(std::uint32_t type) {
  // clang-format off
  switch (type) {
    case 0: return DType::Float32;
    case 1: return DType::Float16;
    case 24: return DType::Int8;
    case 25: return DType::Int16;
    case 26: return DType::Int32;
    case 27: return DType::Int64;
    case 28: return DType::Float64;
    case 30: return DType::BFloat16;
    default: return std::nullopt;
  }
  // clang-format on
}

struct TensorInfo {
  std::string name;
  Shape shape;  ///< In C order, which is the reverse of the file's.
  std::uint32_t type = 0;
  std::uint64_t start = 0;  ///< In the file.
  /// The shape in which the data is stored: that of the elements, or else of the bytes.
  Shape stored_shape{};

  [[nodiscard]] DType stored_dtype() const { return plain_dtype(type).value_or(DType::UInt8); }
  [[nodiscard]] std::size_t size() const {
    return checked_nbytes(stored_shape, item_size(stored_dtype()));
  }
};

/// The tensors lie within the file, and none overlaps another.
struct Header {
  bool big_endian = false;
  Value keys = Value::dict();
  std::vector<TensorInfo> tensors{};
};

/// Touches no byte of the tensors' data.
class HeaderReader {
 public:
  HeaderReader(std::span<const std::byte> file, ParseContext& context)
      : file_(file), context_(context) {}

  Header read() && {
    if (!looks_like_gguf(file_)) refuse_foreign_file("a GGUF file", file_);
    if (file_.size() < fixed_size) {
      refuse(
          concat("expected a GGUF file of at least ", fixed_size, " bytes, found ", file_.size()),
          cut_short_hint);
    }
    try {
      take(4);
      read_version();
      const auto tensor_count = number<std::uint64_t>();
      read_keys(number<std::uint64_t>());
      read_tensors(tensor_count);
      place_tensors();
    } catch (const Error& error) {
      ErrorDetails details = error.details();
      details.path = printable(name_);
      details.offset = offset_;
      throw DecodeError(std::move(details));
    }
    return std::move(header_);
  }

 private:
  static constexpr std::size_t fixed_size = 24;  ///< The magic, the version and two counts.
  static constexpr std::uint32_t string_type = 8;
  static constexpr std::uint32_t array_type = 9;
  /// The fewest bytes that a value of each type takes.
  static constexpr std::array<std::uint8_t, 13> value_sizes{1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};

  void require_left(std::uint64_t count, std::uint64_t unit) const {
    const std::uint64_t size = saturating_multiply(count, unit);
    if (size > file_.size() - at_)
      refuse(concat("needs ", size, " more bytes, ", file_.size() - at_, " remain"),
             cut_short_hint);
  }

  std::span<const std::byte> take(std::uint64_t size) {
    offset_ = at_;
    require_left(size, 1);
    return file_.subspan(std::exchange(at_, at_ + size), size);
  }

  template <class Number>
  Number number() {
    auto bytes = load_raw<std::array<std::byte, sizeof(Number)>>(take(sizeof(Number)).data());
    if (header_.big_endian) std::reverse(bytes.begin(), bytes.end());
    return std::bit_cast<Number>(bytes);
  }

  std::string_view text() {
    const std::string_view found = chars_of(take(number<std::uint64_t>()));
    context_.budget.charge(found.size() + cost::node);
    return found;
  }

  /// Reads the name of a key or a tensor, which errors then give.
  void read_name() {
    name_ = {};
    name_ = text();
    if (!is_utf8(name_)) refuse("expected a name in UTF-8, found other bytes", damaged_hint);
  }

  /// Nothing but the version tells the byte order.
  void read_version() {
    auto version = number<std::uint32_t>();
    header_.big_endian = (version & 0xFFFFU) == 0;
    if (header_.big_endian) version = __builtin_bswap32(version);
    if (version == 2 || version == 3) return;
    refuse(concat("expected GGUF of version 2 or 3, found version ", version),
           version == 1 ? "convert the model again with a newer llama.cpp"
                        : "is the file damaged, or newer than statekit?");
  }

  std::uint32_t value_type() {
    const auto type = number<std::uint32_t>();
    if (type < value_sizes.size()) return type;
    refuse(concat("expected the type of a value, from 0 to 12, found ", type), damaged_hint);
  }

  Value value(std::uint32_t type) {
    // clang-format off
    switch (type) {
      case 0: return number<std::uint8_t>();
      case 1: return number<std::int8_t>();
      case 2: return number<std::uint16_t>();
      case 3: return number<std::int16_t>();
      case 4: return number<std::uint32_t>();
      case 5: return number<std::int32_t>();
      case 6: return number<float>();
      case 7: return boolean();
      case string_type: return text();
      case array_type: return array();
      case 10: return number<std::uint64_t>();
      case 11: return number<std::int64_t>();
      default: return number<double>();
    }
    // clang-format on
  }

  bool boolean() {
    const unsigned byte = number<std::uint8_t>();
    if (byte > 1) refuse(concat("expected a bool, 0 or 1, found ", byte), damaged_hint);
    return byte == 1;
  }

  Value array() {
    const PathFrame level(context_);
    const std::uint32_t type = value_type();
    const auto count = number<std::uint64_t>();
    require_left(count, value_sizes[type]);
    context_.budget.charge(count * sizeof(Value) + cost::container);
    std::vector<Value> elements;
    elements.reserve(count);
    while (elements.size() < count) elements.push_back(value(type));
    return Value::list(std::move(elements));
  }

  void read_keys(std::uint64_t count) {
    const PathFrame level(context_);
    require_left(count, 8 + 4 + 1);
    context_.budget.charge(count, 3 * sizeof(Value::Item));
    for (; count != 0; --count) {
      read_name();
      if (header_.keys.contains(name_)) refuse("expected one key of this name, found two");
      header_.keys.set(name_, value(value_type()));
    }
  }

  void read_tensors(std::uint64_t count) {
    name_ = {};
    require_left(count, 8 + 4 + 4 + 8);
    context_.budget.charge(count, sizeof(TensorInfo) + cost::written_record);
    header_.tensors.reserve(count);
    for (; count != 0; --count) {
      read_name();
      const auto rank = number<std::uint32_t>();
      if (rank > max_rank)
        refuse(concat("expected at most ", max_rank, " dimensions, found ", rank), damaged_hint);
      Shape shape;
      while (shape.rank() < rank) shape.push_back(Dimension(number<std::uint64_t>()).value);
      std::reverse(shape.begin(), shape.end());
      checked_nbytes(shape, 1);
      const auto type = number<std::uint32_t>();
      header_.tensors.push_back({std::string(name_), shape, type, number<std::uint64_t>()});
    }
  }

  /// The spec asks for a multiple of 8, and ggml for a power of two.
  std::uint64_t alignment() {
    name_ = "general.alignment";
    const Value* given = header_.keys.find(name_);
    if (given == nullptr) return 32;
    const auto found = given->as<std::uint32_t>();
    if (found != 0 && (found % 8 == 0 || std::has_single_bit(found))) return found;
    refuse(concat("expected a power of two or a multiple of 8, found ", found), damaged_hint);
  }

  /// With no checksums, that the tensors fit side by side is all that can show damage.
  void place_tensors() {
    offset_.reset();
    const std::uint64_t unit = alignment();
    const std::uint64_t data_start = (at_ + unit - 1) / unit * unit;
    std::vector<TensorInfo*> in_order;
    for (TensorInfo& tensor : header_.tensors) {
      name_ = tensor.name;
      if (tensor.start % unit != 0) {
        refuse(concat("expected an offset that is a multiple of ", unit, ", found ", tensor.start),
               damaged_hint);
      }
      tensor.start = saturating_add(data_start, tensor.start);
      if (tensor.shape.numel() == 0) tensor.start = file_.size();  // Its padding may be left out.
      in_order.push_back(&tensor);
    }
    std::sort(in_order.begin(), in_order.end(), [](const auto* left, const auto* right) {
      return std::pair(left->start, left) < std::pair(right->start, right);
    });
    for (std::size_t at = 0; at < in_order.size(); ++at)
      measure(*in_order[at], at + 1 < in_order.size() ? in_order[at + 1] : nullptr);
  }

  /// A tensor of an unknown type gets all the bytes up to the next.
  void measure(TensorInfo& tensor, const TensorInfo* next) {
    name_ = tensor.name;
    offset_ = tensor.start;
    const std::uint64_t left = file_.size() - std::min<std::uint64_t>(tensor.start, file_.size());
    const std::uint64_t room = next == nullptr ? left : std::min(left, next->start - tensor.start);
    if (plain_dtype(tensor.type)) {
      tensor.stored_shape = tensor.shape;
    } else if (const ggml::BlockType* blocks = ggml::find_block_type(tensor.type)) {
      tensor.stored_shape = ggml::shape_of_blocks(*blocks, tensor.shape);
    } else {
      tensor.stored_shape = {tensor.shape.numel() == 0 ? 0 : std::max<std::uint64_t>(room, 1)};
    }
    const std::size_t size = tensor.size();
    if (size > left) refuse(concat("needs ", size, " bytes, ", left, " remain"), cut_short_hint);
    if (size > room) {
      refuse(concat("needs ", size, " bytes, but ", quote(next->name), " starts after ", room),
             damaged_hint);
    }
  }

  std::span<const std::byte> file_;
  ParseContext& context_;
  Header header_;
  std::size_t at_ = 0;
  // Where an error is.
  std::string_view name_;
  std::optional<std::uint64_t> offset_;
};

}  // namespace statekit::formats::detail::gguf
