// elements.hpp: the elements of an ONNX tensor, from each of the forms that they are stored in.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/onnx/stored_tensor.hpp"

namespace statekit::formats::detail::onnx {

/// The byte of `type.dtype` that has the value of a code of under 8 bits.
inline std::byte widened(const ElementType& type, int code) {
  const int sign = 1 << (type.bits - 1);
  if (type.dtype == DType::UInt8) return static_cast<std::byte>(code);
  if (type.dtype == DType::Int8) return static_cast<std::byte>((code ^ sign) - sign);
  // These floats have no infinity and no NaN.
  const int one = 1 << type.mantissa_bits;
  const int bias = sign / one / 2 - 1;
  const int exponent = code % sign / one;
  const double size = std::ldexp(code % one + (exponent == 0 ? 0 : one),
                                 std::max(exponent, 1) - bias - type.mantissa_bits);
  return std::byte{float8_e4m3fn(code < sign ? size : -size).bits()};
}

/// A code starts every `step` bits of `packed`, from the lowest on.
inline Tensor unpack(const ElementType& type, std::span<const std::byte> packed, std::size_t step,
                     const Shape& shape) {
  std::array<std::byte, 64> values{};
  const std::size_t mask = (std::size_t{1} << type.bits) - 1;
  for (std::size_t code = 0; code <= mask; ++code)
    values[code] = widened(type, static_cast<int>(code));
  Tensor result = allocate_tensor(type.dtype, shape);
  std::size_t bit = 0;
  for (std::byte& element : result.mutable_bytes()) {
    auto window = static_cast<std::size_t>(packed[bit / 8]);
    if (bit % 8 + step > 8) window |= static_cast<std::size_t>(packed[bit / 8 + 1]) << 8U;
    element = values[window >> bit % 8 & mask];
    bit += step;
  }
  return result;
}

/// Fills `room` exactly with the numbers of the typed field, each as `width` bytes.
inline void read_typed_field(const StoredTensor& tensor, std::size_t width,
                             std::span<std::byte> room) {
  std::size_t size = 0;
  const auto append = [&](std::string_view bytes) {
    if (!bytes.empty() && size + bytes.size() <= room.size())
      std::memcpy(&room[size], bytes.data(), bytes.size());
    size += bytes.size();
  };
  // Writers differ on whether the bits of floats and of packed elements have a sign.
  const std::int64_t limit = width < 8 ? std::int64_t{1} << (8 * width) : 0;
  const auto append_integer = [&](std::int64_t number) {
    if (limit != 0 && (number >= limit || number < -limit / 2)) {
      refuse(concat("expected a number of ", 8 * width, " bits for ", tensor.type()->name,
                    ", found ", number));
    }
    append({reinterpret_cast<const char*>(&number), width});
  };
  each_field(tensor.message, tensor.field, [&](ProtobufFields& field) {
    if (tensor.type()->field == TypedField::Floats) return append(field.reals<float>());
    if (tensor.type()->field == TypedField::Doubles) return append(field.reals<double>());
    field.each_integer(append_integer);
  });
  if (size != room.size())
    refuse_size(tensor, room.size() / width, "numbers", concat(size / width));
}

/// For a tensor of numbers that has no raw bytes.
inline Tensor typed_elements(const StoredTensor& tensor) {
  const ElementType& type = *tensor.type();
  // Elements of 6 bits have a number each, while those of 2 and 4 are packed into bytes.
  const bool is_packed = type.bits < 6;
  Tensor numbers = is_packed ? allocate_tensor(DType::UInt8, {type.raw_size(tensor.shape)})
                             : allocate_tensor(type.dtype, tensor.shape);
  read_typed_field(tensor, item_alignment(type.dtype), numbers.mutable_bytes());
  if (type.bits >= 8) return numbers;
  return unpack(type, numbers.bytes(), is_packed ? type.bits : 8, tensor.shape);
}

inline std::vector<std::string_view> string_elements(const StoredTensor& tensor, Budget& budget) {
  std::vector<std::string_view> strings;
  each_field(tensor.message, tensor.field, [&](ProtobufFields& field) {
    const std::string_view text = field.bytes();
    budget.charge(text.size() + 2 * sizeof(std::string_view));
    strings.push_back(text);
  });
  const auto wanted = static_cast<std::size_t>(tensor.shape.numel());
  if (strings.size() != wanted) refuse_size(tensor, wanted, "strings", concat(strings.size()));
  return strings;
}

/// Where each of the `count` values of a sparse tensor goes in C order. `indices` has a number or a
/// row of coordinates for each.
inline std::vector<std::size_t> sparse_positions(const Tensor& indices, std::size_t count,
                                                 const Shape& shape) {
  const bool is_flat = indices.shape() == Shape{count};
  if (!is_flat && indices.shape() != Shape{count, shape.rank()}) {
    refuse(concat("expected indices for ", count, " values in the shape ", to_text(shape),
                  ", found indices of shape ", to_text(indices.shape())));
  }
  const Shape bounds = is_flat ? Shape{shape.numel()} : shape;
  const Tensor wide = indices.to(DType::Int64);
  const std::int64_t* index = wide.data<std::int64_t>().data();
  std::vector<std::size_t> positions(count);
  for (std::size_t at = 0; at < count; ++at) {
    for (const std::int64_t bound : bounds) {
      if (*index < 0 || *index >= bound)
        refuse(concat("expected an index from 0 to ", bound - 1, ", found ", *index));
      positions[at] =
          positions[at] * static_cast<std::size_t>(bound) + static_cast<std::size_t>(*index++);
    }
    if (at != 0 && positions[at] <= positions[at - 1])
      refuse(concat("expected indices that ascend, found one that does not, number ", at));
  }
  return positions;
}

/// Zeros, with the contiguous `values` among them.
inline Tensor scatter(const Tensor& values, std::span<const std::size_t> positions,
                      const Shape& shape) {
  Tensor dense = allocate_tensor(values.dtype(), shape, true);
  const std::size_t size = item_size(values.dtype());
  for (std::size_t at = 0; at < positions.size(); ++at)
    std::memcpy(first_element(dense) + positions[at] * size, first_element(values) + at * size,
                size);
  return dense;
}

}  // namespace statekit::formats::detail::onnx
