// spelling.hpp: writes NumPy's dtypes and arrays, and the records of its strings and times.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "statekit/formats/numpy/element_type.hpp"
#include "statekit/formats/pickle/python_spelling.hpp"

namespace statekit::formats::detail::numpy {

using namespace pickle;  // NOLINT(*-using-namespace)

/// The state of a dtype object. A dtype whose code tells its size has -1 for that.
struct DtypeState {
  std::string_view order = "<";
  std::int64_t size = -1;
  std::int64_t alignment = -1;
  std::int64_t flags = 0;
  std::string_view unit{};  ///< Of a time.
  std::int64_t multiple = 1;
};

/// `code` is such as `f4`, or the name of a class of ml_dtypes.
inline void spell_numpy_dtype(Pickler& out, std::string_view code, const DtypeState& state) {
  out.global("numpy.dtype");
  code.starts_with("ml_dtypes.") ? out.global(code) : out.text(code);
  out.op(Op::NewFalse, Op::NewTrue);
  out.op(Op::Tuple3, Op::Reduce);

  out.op(Op::Mark);
  out.integer(state.unit.empty() ? 3 : 4);  // The version of the state.
  out.text(state.order);
  for (int absent = 0; absent < 3; ++absent) out.op(Op::None);  // A subarray, names and fields.
  for (const std::int64_t number : {state.size, state.alignment, state.flags}) out.integer(number);
  if (!state.unit.empty()) {
    out.op(Op::None, Op::Mark);
    out.bytes(state.unit);
    for (const std::int64_t number : Shape{state.multiple, 1, 1}) out.integer(number);
    out.op(Op::Tuple, Op::Tuple2);
  }
  out.op(Op::Tuple, Op::Build);
}

inline void spell_numpy_dtype(Pickler& out, DType dtype) {
  constexpr std::int64_t ml_dtypes_flags = 64;  // NPY_USE_SETITEM
  out.once(dtype_name(dtype), [&] {
    const auto size = static_cast<std::int64_t>(item_size(dtype));
    if (const std::optional<std::string> code = numpy_code(dtype)) {
      return spell_numpy_dtype(out, *code, {.order = size == 1 ? "|" : "<"});
    }
    spell_numpy_dtype(out, concat("ml_dtypes.", dtype_info(dtype).array_name),
                      {.size = size, .alignment = size, .flags = ml_dtypes_flags});
  });
}

/// An array in C order, with what `dtype()` and `data()` write.
template <class Dtype, class Data>
void spell_array(Pickler& out, const Shape& shape, const Dtype& dtype, const Data& data) {
  out.global("numpy.core.multiarray._reconstruct");  // NumPy 1 and 2 both know this name.
  out.global("numpy.ndarray");
  out.tuple({0});
  out.bytes("b");
  out.op(Op::Tuple3, Op::Reduce);

  out.op(Op::Mark);
  out.integer(1);
  out.tuple(shape);
  dtype();
  out.boolean(false);
  data();
  out.op(Op::Tuple, Op::Build);
}

/// What the record `numpy.str_array` stands for.
struct StringArray {
  ElementType type;
  Shape shape;
  std::string data;

  /// Empty unless `record` is one, whose strings fit its dtype and its shape.
  [[gnu::noinline]] static std::optional<StringArray> of(const Value& record) {
    if (record.kind() != Kind::Record || record.type_name() != "numpy.str_array" ||
        record.version() != 0 ||
        !has_fields(record,
                    {{"dtype", Kind::Str}, {"shape", Kind::Tuple}, {"values", Kind::List}})) {
      return std::nullopt;
    }
    const std::string_view name = text_of(record.at("dtype"));
    const Values values = record.at("values").elements();
    const std::optional<Shape> shape = counts_of(record.at("shape"));
    if (!is_among(name.substr(0, 2), {"<U", ">U", "|S"}) || !shape ||
        element_count(*shape) != values.size()) {
      return std::nullopt;
    }
    try {
      StringArray array{parse_element_type(name), *shape, {}};
      return array.fill(values) ? std::optional(std::move(array)) : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;  // The dtype or the shape is too large for NumPy.
    }
  }

 private:
  bool fill(Values values) {
    // A record from a small file must not become a vast array of padding.
    constexpr std::uint64_t most_growth = 1024;
    std::uint64_t given = 65 + values.size();
    for (const Value& value : values) {
      if (type.kind == 'U' ? !is_python_str(value) : value.kind() != Kind::Bytes) return false;
      given += value.size();
    }
    if (checked_nbytes(shape, type.size) / most_growth >= given) return false;
    return std::all_of(values.begin(), values.end(), [&](const Value& value) {
      const std::size_t end = data.size() + type.size;
      type.kind == 'U' ? append_code_points(text_of(value)) : void(data.append(text_of(value)));
      if (data.size() > end) return false;
      data.resize(end);
      return true;
    });
  }

  void append_code_points(std::string_view text) {
    for (std::size_t at = 0; at < text.size();) {
      std::uint32_t code = static_cast<unsigned char>(text[at++]);
      unsigned more = code < 0x80 ? 0 : code < 0xE0 ? 1 : code < 0xF0 ? 2 : 3;
      if (more != 0) code &= 0x3FU >> more;
      while (more-- != 0) code = code << 6U | (static_cast<unsigned char>(text[at++]) & 0x3FU);
      if (type.big_endian) code = __builtin_bswap32(code);
      data.append(chars_of(std::as_bytes(std::span(&code, 1))));
    }
  }
};

/// It is tagged, so that it loads as this record and not as lists.
inline void spell_strings(Pickler& out, const StringArray& array) {
  const ElementType& type = array.type;
  const bool wide = type.kind == 'U';
  constexpr std::int64_t needs_init = 8;  // NPY_NEEDS_INIT
  const DtypeState state{.order = std::string_view(type.name).substr(0, 1),
                         .size = static_cast<std::int64_t>(type.size),
                         .alignment = wide ? 4 : 1,
                         .flags = wide ? needs_init : 0};
  spell_array(
      out, array.shape, [&] { spell_numpy_dtype(out, type.name.substr(1), state); },
      [&] { out.bytes(array.data); });
  out.tag();
}

/// With no axes it is a scalar.
inline bool spell_times(Pickler& out, const Value& record) {
  if (!has_fields(record, {{"unit", Kind::Str}, {"values", Kind::Tensor}})) return false;
  const std::string_view given = text_of(record.at("unit"));
  const std::size_t digits = std::min(given.find_first_not_of("0123456789"), given.size());
  const DtypeState state{
      .unit = given.empty() ? "generic" : given.substr(digits),
      .multiple =
          digits == 0 ? 1 : parse_number<std::int32_t>(given.substr(0, digits)).value_or(0)};
  const bool is_unit = given.empty() || is_among(state.unit, {"Y", "M", "W", "D", "h", "m", "s",
                                                              "ms", "us", "ns", "ps", "fs", "as"});
  if (!is_unit || state.multiple == 0 || tensor_of(record.at("values")).dtype() != DType::Int64) {
    return false;
  }
  const Tensor values = require_savable_tensor(record.at("values"), out.context()).contiguous();
  const auto dtype = [&] {
    spell_numpy_dtype(out, record.type_name() == "numpy.datetime64" ? "M8" : "m8", state);
  };
  const auto data = [&] { out.bytes(chars_of(values.bytes())); };
  if (!values.shape().empty()) {
    spell_array(out, values.shape(), dtype, data);
    return true;
  }
  out.call("numpy.core.multiarray.scalar", [&] {
    dtype();
    data();
  });
  return true;
}

/// False, with nothing written, unless `record` is one of those.
[[gnu::noinline]] inline bool spell_numpy_object(Pickler& out, const Value& record) {
  if (const std::optional<StringArray> strings = StringArray::of(record)) {
    spell_strings(out, *strings);
    return true;
  }
  return is_among(record.type_name(), {"numpy.datetime64", "numpy.timedelta64"}) &&
         record.version() == 0 && spell_times(out, record);
}

}  // namespace statekit::formats::detail::numpy
