// quantized.ipp: the compiled part of quantized.hpp.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/tensor/quantized/affine.hpp"
#include "statekit/tensor/quantized/blocks.hpp"
#include "statekit/value/walk/quantized.hpp"

namespace statekit::detail {

/// Checks a record's fields against each other before any element is read.
class QuantizedRecord {
 public:
  explicit QuantizedRecord(Value record)
      : record_(std::move(record)), shape_(dimensions("shape")) {}

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] bool has_blocks() const { return record_.type_name() == gguf_quantized_type; }

  /// The tensor that holds the quantized elements.
  [[nodiscard]] const Tensor& stored() const {
    return ValueAccess::boxed<Tensor>(
        field(has_blocks() ? "data" : "values", kind_set(Kind::Tensor)));
  }

  /// Beside the result. A tensor of a few bytes can repeat one number any number of times.
  [[nodiscard]] std::uint64_t working_memory() const {
    const Value* scales = record_.find("scale");
    const bool has_many = scales != nullptr && scales->kind() == Kind::Tensor;
    const std::int64_t count =
        has_many ? ValueAccess::boxed<Tensor>(ValueAccess::target(*scales)).numel() : 0;
    return saturating_add(
        saturating_multiply(static_cast<std::uint64_t>(count), 4 * sizeof(double)),
        stored().is_contiguous() ? 0 : stored().nbytes());
  }

  /// The elements [begin, end) in C order. Of blocks, only those that hold them are read.
  [[nodiscard]] Tensor elements(std::int64_t begin, std::int64_t end, DType dtype) const {
    if (begin == end) return allocate_tensor(dtype, {0});
    if (!has_blocks())
      return dequantize(affine_tensor(), {shape_.numel()}, dtype).slice(0, begin, end);
    const ggml::BlockType& type = ggml::decodable_type(text("type"));
    const Tensor data = stored_as(DType::UInt8).reshape({-1});
    const std::int64_t wanted = ggml::shape_of_blocks(type, shape_).numel();
    if (data.numel() != wanted) {
      refuse_tensor(concat("expected ", wanted, " bytes for ", type.name, " of shape ",
                           to_text(shape_), ", found ", data.numel()));
    }
    const bool big_endian =
        has("big_endian") && field("big_endian", kind_set(Kind::Bool)).as<bool>();
    const auto width = static_cast<std::int64_t>(type.elements);
    const auto size = static_cast<std::int64_t>(type.bytes);
    const std::int64_t first = begin / width;
    const std::int64_t last = (end + width - 1) / width;
    const Tensor blocks = read_now(data.slice(0, first * size, last * size));
    return ggml::dequantize(type, first_element(blocks), big_endian, {(last - first) * width},
                            dtype)
        .slice(0, begin - first * width, end - first * width);
  }

 private:
  struct IntegerType {
    std::string_view name;
    DType dtype;
    std::size_t packing;
  };

  static constexpr std::array<IntegerType, 5> integer_types{{{"qint8", DType::Int8, 1},
                                                             {"quint8", DType::UInt8, 1},
                                                             {"qint32", DType::Int32, 1},
                                                             {"quint4x2", DType::UInt8, 2},
                                                             {"quint2x4", DType::UInt8, 4}}};
  static constexpr KindSet number_kinds = kind_set(Kind::Int, Kind::Float);

  [[nodiscard]] bool has(std::string_view name) const { return record_.find(name) != nullptr; }

  static const Value& checked(const Value* value, KindSet kinds, std::string_view name) {
    if (value != nullptr && includes(kinds, value->kind())) return ValueAccess::target(*value);
    refuse_tensor(concat("expected the ", name, " of a quantized tensor, found ",
                         value == nullptr ? "no such field" : kind_name(value->kind())));
  }

  [[nodiscard]] const Value& field(std::string_view name, KindSet kinds) const {
    return checked(record_.find(name), kinds, name);
  }

  [[nodiscard]] std::string_view text(std::string_view name) const {
    return ValueAccess::text(field(name, kind_set(Kind::Str)));
  }

  static std::int64_t integer(const Value* value, std::string_view name) {
    return checked(value, kind_set(Kind::Int), name).as<std::int64_t>();
  }

  [[nodiscard]] Shape dimensions(std::string_view name) const {
    Shape shape;
    for (const Value& each : field(name, indexed_kinds).elements())
      shape.push_back(integer(&each, name));
    return shape;
  }

  [[nodiscard]] const Tensor& stored_as(DType dtype) const {
    require_host(stored());
    if (stored().dtype() == dtype) return stored();
    refuse_tensor(concat("expected quantized elements in a tensor of ", dtype_name(dtype),
                         ", found one of ", dtype_name(stored().dtype())));
  }

  /// A field with `count` numbers: alone, in a tensor or, from an old torch, in a list.
  [[nodiscard]] std::vector<double> numbers(std::string_view name, std::int64_t count) const {
    const Value& value = field(name, number_kinds | indexed_kinds | kind_set(Kind::Tensor));
    const Tensor* tensor =
        value.kind() == Kind::Tensor ? &ValueAccess::boxed<Tensor>(value) : nullptr;
    const std::span<const Value> list =
        includes(indexed_kinds, value.kind()) ? value.elements() : std::span(&value, 1);
    const std::int64_t found = tensor != nullptr ? tensor->numel() : std::ssize(list);
    if (found != count)
      refuse_tensor(concat("expected ", count, " numbers as ", name, ", found ", found));
    if (tensor != nullptr) return read_now(*tensor).to(DType::Float64).to_vector<double>();
    std::vector<double> result;
    result.reserve(list.size());
    for (const Value& each : list)
      result.push_back(checked(&each, number_kinds, name).as<double>());
    return result;
  }

  [[nodiscard]] AffineTensor affine_tensor() const {
    const std::string_view name = text("dtype");
    const auto* type = std::find_if(integer_types.begin(), integer_types.end(),
                                    [&](const IntegerType& each) { return each.name == name; });
    if (type == integer_types.end())
      refuse_tensor(concat("expected a quantized dtype of torch, found ", quote(name, 40)));
    AffineTensor result{.integers = read_now(stored_as(type->dtype)).contiguous(),
                        .packing = type->packing};
    require_all_elements(result);

    const std::string_view scheme = text("qscheme");
    const bool by_channel =
        scheme == "torch.per_channel_affine" || scheme == "torch.per_channel_affine_float_qparams";
    if (!by_channel && scheme != "torch.per_tensor_affine")
      refuse_tensor(concat("expected an affine qscheme, found ", quote(scheme, 60)));
    std::int64_t channels = 1;
    if (by_channel) {
      const std::int64_t given = integer(record_.find("axis"), "axis");
      const auto axis = static_cast<std::size_t>(given);
      if (axis >= shape_.rank())
        refuse_tensor(concat("expected an axis of the shape ", to_text(shape_), ", found ", given));
      channels = shape_[axis];
      result.run = static_cast<std::size_t>(contiguous_strides(shape_)[axis]);
    }
    result.scales = numbers("scale", channels);
    result.zero_points = numbers("zero_point", channels);
    if (!by_channel) result.scales[0] = static_cast<float>(result.scales[0]);
    return result;
  }

  void require_all_elements(const AffineTensor& tensor) const {
    const bool is_packed = tensor.packing > 1;
    if (is_packed
            ? static_cast<std::size_t>(shape_.numel()) > tensor.integers.nbytes() * tensor.packing
            : shape_ != tensor.integers.shape()) {
      refuse_tensor(concat("expected the values of shape ", to_text(shape_), ", found ",
                           to_text(tensor.integers.shape())));
    }
    if (!is_packed) return;
    const Shape strides = dimensions("strides");
    if (strides.rank() != shape_.rank() || !is_c_order(shape_, strides) ||
        integer(record_.find("offset"), "offset") != 0) {
      refuse_tensor("expected packed elements in C order, found a view of them",
                    "without dtype it loads as a record");
    }
  }

  Value record_;
  Shape shape_;
};

/// What is wrong with the record is found when the elements are wanted, so that it keeps no other
/// tensor of its file from being read.
inline Tensor dequantize_later(const QuantizedRecord& quantized, DType dtype, std::size_t size) {
  const auto fetch = [quantized, dtype](std::size_t offset, std::size_t count) {
    const std::size_t item = item_size(dtype);
    try {
      FileContent made = content_of_tensor(
          quantized.elements(static_cast<std::int64_t>(offset / item),
                             static_cast<std::int64_t>((offset + count + item - 1) / item), dtype));
      made.bytes = made.bytes.subspan(offset % item, count);
      return made;
    } catch (const ConversionError& error) {
      throw DecodeError(error.details());
    }
  };
  const Tensor& stored = quantized.stored();
  const PendingBytes::Access access = quantized.has_blocks() && stored.is_contiguous()
                                          ? storage_of(stored)->pending->access()
                                          : PendingBytes::Access::Whole;
  return make_tensor(pending_storage(PendingBytes::make(size, access, fetch)), dtype,
                     quantized.shape());
}

STATEKIT_FUNC Tensor dequantize(const Value& record, DType dtype, ReadContext& context) {
  try {
    const QuantizedRecord quantized(record);
    const Shape& shape = quantized.shape();
    const std::size_t size = checked_nbytes(shape, item_size(dtype));
    context.charge(saturating_add(size, quantized.working_memory()), 1);
    if (is_pending(quantized.stored())) return dequantize_later(quantized, dtype, size);
    return quantized.elements(0, shape.numel(), dtype).reshape(shape);
  } catch (const ConversionError& error) {
    context.fail(error.details());
  }
}

}  // namespace statekit::detail
