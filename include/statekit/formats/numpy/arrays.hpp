// arrays.hpp: the Value for a NumPy array of any dtype.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/numpy/element_type.hpp"

namespace statekit::formats::detail::numpy {

using namespace pickle;  // NOLINT(*-using-namespace)

/// Elements with no gaps between them, on axes in any order.
struct ArrayLayout {
  Shape shape;
  Shape strides;

  static ArrayLayout of(Shape shape, bool fortran) {
    if (!fortran) return {shape, contiguous_strides(shape)};
    checked_nbytes(shape, 1);
    Shape strides = shape;
    std::int64_t stride = 1;
    for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
      strides[axis] = stride;
      if (shape[axis] != 0) stride *= shape[axis];
    }
    return {std::move(shape), std::move(strides)};
  }

  /// With each element made an array in C order.
  [[nodiscard]] ArrayLayout with_inner(const Shape& inner) const {
    ArrayLayout layout = *this;
    for (const std::int64_t dim : inner) layout.shape.push_back(dim);
    checked_nbytes(layout.shape, 1);
    for (std::int64_t& stride : layout.strides) stride *= inner.numel();
    for (const std::int64_t stride : contiguous_strides(inner)) layout.strides.push_back(stride);
    return layout;
  }
};

template <class Element>
Value lists_from_axis(ParseContext& context, const ArrayLayout& layout, std::size_t axis,
                      std::int64_t position, const Element& element) {
  if (axis == layout.shape.rank()) return element(static_cast<std::size_t>(position));
  PathFrame frame(context);
  std::vector<Value> children;
  children.reserve(static_cast<std::size_t>(layout.shape[axis]));
  for (std::int64_t index = 0; index < layout.shape[axis]; ++index) {
    frame.at(children.size());
    children.push_back(lists_from_axis(context, layout, axis + 1,
                                       position + index * layout.strides[axis], element));
  }
  return Value::list(std::move(children));
}

/// Lists within lists of `element(position)`, as NumPy's `tolist` makes.
template <class Element>
Value nested_lists(ParseContext& context, const ArrayLayout& layout, const Element& element) {
  std::uint64_t count = 1;
  for (const std::int64_t dim : layout.shape) {
    context.grow(count, cost::pickled_container);
    count *= static_cast<std::uint64_t>(dim);
    context.grow(count, sizeof(Value));
  }
  return lists_from_axis(context, layout, 0, 0, element);
}

/// A record with `column(field)` for each field of a structured array.
template <class Column>
Value columns(ParseContext& context, const ElementType& type, const Column& column) {
  PathFrame frame(context);
  std::string_view name;
  frame.name_by(&name);
  frame.at(0);
  std::vector<Value::Item> items;
  for (const Field& field : type.fields) {
    name = field.name;
    context.grow(name.size() + 2 * cost::pickled_container);
    items.emplace_back(name, column(field));
  }
  Value record = Value::record("numpy.record", std::move(items));
  if (record.size() != type.fields.size()) refuse("expected distinct field names, found one twice");
  return record;
}

/// One element of an S or a U array, without the zeros that pad it.
inline Value string_element(ParseContext& context, const ElementType& type,
                            std::string_view bytes) {
  const std::size_t used = bytes.find_last_not_of('\0') + 1;
  context.grow(used);
  if (type.kind == 'S') return Value::bytes(bytes.substr(0, used));
  std::string text;
  for (std::size_t at = 0; at < used; at += 4) {
    const auto code = load_raw<std::uint32_t>(bytes.data() + at);
    append_utf8(text, type.big_endian ? __builtin_bswap32(code) : code);
  }
  return text;
}

/// Is the same for tensors that are one view of one memory.
inline std::string view_name(const Tensor& tensor) {
  return concat(reinterpret_cast<std::uintptr_t>(first_element(tensor)), dtype_name(tensor.dtype()),
                to_text(tensor.shape()), to_text(tensor.strides()));
}

inline Value tensor_value(ParseContext& context, Tensor tensor) {
  context.grow(sizeof(Tensor) + cost::pickled_container +
               2 * sizeof(std::int64_t) * tensor.shape().rank());
  ++context.tally.tensors;
  return tensor;
}

inline Value numeric_array(ParseContext& context, DType dtype, bool big_endian, FileContent content,
                           ArrayLayout layout) {
  auto storage =
      context.storage(std::move(content), item_alignment(dtype), big_endian ? swap_unit(dtype) : 1);
  return tensor_value(context, make_tensor(std::move(storage), dtype, std::move(layout.shape),
                                           std::move(layout.strides), 0));
}

/// A record around an array that needs a `label` to be understood.
inline Value labelled_array(ParseContext& context, std::string_view type_name, Value::Item label,
                            Value::Item array) {
  context.require_room(1);
  context.grow(6 * cost::pickled_container);
  return Value::record(type_name, {std::move(label), std::move(array)});
}

/// `content` must have exactly the bytes of the elements. Tensors view it where they can.
[[gnu::noinline]] inline Value array_value(ParseContext& context, const ElementType& type,
                                           FileContent content, const ArrayLayout& layout) {
  if (type.has_objects) refuse("expected the objects of a NumPy array, found raw bytes");
  const std::size_t size = checked_nbytes(layout.shape, type.size);
  if (content.bytes.size() != size) {
    refuse(concat("an array of ", printable(type.name), " and shape ", to_text(layout.shape),
                  " needs ", size, " bytes, found ", content.bytes.size()),
           content.bytes.size() < size ? cut_short_hint : "");
  }
  if (type.dtype) {
    return numeric_array(context, *type.dtype, type.big_endian, std::move(content), layout);
  }
  if (type.kind == 'S' || type.kind == 'U') {
    return nested_lists(context, layout, [&](std::size_t position) {
      return string_element(context, type,
                            chars_of(content.bytes.subspan(position * type.size, type.size)));
    });
  }
  if (type.kind == 'M' || type.kind == 'm') {
    return labelled_array(
        context, type.kind == 'M' ? "numpy.datetime64" : "numpy.timedelta64", {"unit", type.unit},
        {"values", numeric_array(context, DType::Int64, type.big_endian, content, layout)});
  }
  if (type.fields.empty()) {
    // The bits of a long double mean different numbers on different machines.
    const ArrayLayout bytes = layout.with_inner({type.size});
    return labelled_array(context, "numpy.ndarray", {"dtype", type.name},
                          {"bytes", numeric_array(context, DType::UInt8, false, content, bytes)});
  }
  return columns(context, type, [&](const Field& field) {
    const std::size_t width = checked_nbytes(field.shape, field.type.size);
    const std::size_t rows = width == 0 ? 0 : size / type.size;
    FileContent column = context.allocate(rows * width);
    for (std::size_t row = 0; row < rows; ++row) {
      std::memcpy(&column.bytes[row * width], &content.bytes[row * type.size + field.offset],
                  width);
    }
    return array_value(context, field.type, std::move(column), layout.with_inner(field.shape));
  });
}

}  // namespace statekit::formats::detail::numpy
