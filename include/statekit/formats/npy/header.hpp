// header.hpp: the header of an npy file, which is a Python literal.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/common/signatures.hpp"
#include "statekit/formats/numpy/arrays.hpp"

namespace statekit::formats::detail::npy {

using namespace pickle;  // NOLINT(*-using-namespace)

/// Reads dicts, lists, tuples, strings, ints, bools and None.
class LiteralParser {
 public:
  LiteralParser(std::string_view text, ParseContext& context) : rest_(text), context_(context) {}

  Value whole() {
    Value made = value();
    skip_spaces();
    if (!rest_.empty()) fail("the end");
    return made;
  }

 private:
  [[noreturn]] void fail(std::string_view wanted) const {
    refuse(concat("expected ", wanted, " in the npy header, found ", quote(rest_, 20)));
  }

  void skip_spaces() {
    while (rest_.substr(0, 1).find_first_of(" \t\r\n") == 0) rest_.remove_prefix(1);
  }

  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  Value value() {
    context_.budget.charge(cost::pickled_container);
    if (take("{")) return container("}");
    if (take("[")) return container("]");
    if (take("(")) return container(")");
    if (take("True")) return true;
    if (take("False")) return false;
    if (take("None")) return {};
    return !rest_.empty() && is_digit(rest_[0]) ? integer() : string();
  }

  Value container(std::string_view close) {
    const PathFrame frame(depth_);
    std::vector<Value> elements;
    std::vector<Value::Item> items;
    bool comma = true;
    while (!take(close)) {
      if (!comma) fail(concat("',' or '", close, "'"));
      if (close == "}") {
        Value key = string();
        if (!take(":")) fail("':'");
        items.emplace_back(std::move(key), value());
      } else {
        elements.push_back(value());
      }
      comma = take(",");
    }
    if (close == "}") return Value::dict(std::move(items));
    if (close == "]") return Value::list(std::move(elements));
    return elements.size() == 1 && !comma ? elements[0] : Value::tuple(std::move(elements));
  }

  Value integer() {
    const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
    const std::optional<std::int64_t> number = parse_number<std::int64_t>(digits);
    if (!number) fail("a number below 2^63");
    rest_.remove_prefix(digits.size());
    take("L");
    return *number;
  }

  Value string() {
    if (!take("u")) take("b");
    if (!rest_.starts_with('\'') && !rest_.starts_with('"')) fail("a value");
    std::size_t end = 1;
    while (end < rest_.size() && rest_[end] != rest_[0]) end += rest_[end] == '\\' ? 2U : 1U;
    if (end >= rest_.size()) fail("a string with an end");
    return unescape(std::exchange(rest_, rest_.substr(end + 1)).substr(1, end - 1), true);
  }

  std::string_view rest_;
  ParseContext& context_;
  // The header's own three levels are no part of the content.
  WalkContext depth_{Activity::Decoding, saturating_add(context_.max_depth(), 3)};
};

[[noreturn, gnu::cold]] inline void refuse_header(std::string_view wanted, const Value& found) {
  refuse(concat("expected ", wanted, " in the npy header, found ", found.type_name()));
}

inline Shape header_shape(const Value& value) {
  if (value.kind() != Kind::Tuple) refuse_header("a tuple for a shape", value);
  Shape shape;
  for (const Value& dim : value.elements()) {
    if (dim.kind() != Kind::Int) refuse_header("an int for a dimension", dim);
    shape.push_back(ValueAccess::payload<std::int64_t>(dim));
  }
  return shape;
}

/// A string, or a list of `(name, descr[, shape])` in which unnamed raw fields are padding. A field
/// that is an array of arrays has `(descr, shape)` for its descr.
inline numpy::ElementType header_type(const Value& descr, ParseContext& context) {
  if (descr.kind() == Kind::Str) return numpy::parse_element_type(ValueAccess::text(descr));
  if (descr.kind() != Kind::List) refuse_header("a string or a list for descr", descr);
  numpy::ElementType type;
  for (const Value& entry : descr.elements()) {
    if (entry.kind() != Kind::Tuple || entry.size() < 2 || entry.size() > 3) {
      refuse_header("a tuple of a field's name and dtype", entry);
    }
    const Value* name = &entry.at(0);
    if (name->kind() == Kind::Tuple && name->size() == 2) name = &name->at(1);  // After a title.
    if (name->kind() != Kind::Str) refuse_header("a string for a field's name", *name);
    context.budget.charge(numpy::field_size);
    numpy::Field field{.name = std::string(ValueAccess::text(*name)),
                       .offset = type.size,
                       .shape = entry.size() == 3 ? header_shape(entry.at(2)) : Shape()};
    const Value* element = &entry.at(1);
    for (; element->kind() == Kind::Tuple && element->size() == 2; element = &element->at(0)) {
      for (const std::int64_t dim : header_shape(element->at(1))) field.shape.push_back(dim);
    }
    field.type = header_type(*element, context);
    type.size += checked_nbytes(field.shape, field.type.size);
    if (type.size > numpy::largest_element)
      refuse("expected elements below 2 GiB, found larger ones");
    const bool padding = field.name.empty() && field.type.kind == 'V' && field.type.fields.empty();
    if (!padding) numpy::add_field(type, std::move(field));
  }
  type.name = concat("|V", type.size);
  return type;
}

struct NpyHeader {
  numpy::ElementType type;
  numpy::ArrayLayout layout;
  std::size_t size;
};

/// `bytes` starts with the magic string.
[[gnu::noinline]] inline NpyHeader parse_npy_header(std::span<const std::byte> bytes,
                                                    ParseContext& context) {
  const auto require = [&](std::size_t size) {
    if (bytes.size() >= size) return;
    refuse(concat("the npy header needs ", size, " bytes, found ", bytes.size()), cut_short_hint);
  };
  require(10);
  const auto major = static_cast<unsigned>(bytes[6]);
  const auto minor = static_cast<unsigned>(bytes[7]);
  if (major < 1 || major > 3 || minor != 0) {
    refuse(concat("expected npy version 1.0, 2.0 or 3.0, found ", major, ".", minor));
  }
  const std::size_t start = major == 1 ? 10 : 12;
  require(start);
  const std::size_t length =
      major == 1 ? load_raw<std::uint16_t>(&bytes[8]) : load_raw<std::uint32_t>(&bytes[8]);
  require(start + length);
  context.budget.charge(length, 8);  // For its copies, which UTF-8 may double.
  const std::string_view stored = chars_of(bytes.subspan(start, length));
  const std::string text = major == 3 ? std::string(stored) : latin1_to_utf8(stored);

  const Value header = LiteralParser(text, context).whole();
  if (header.kind() != Kind::Dict || header.size() != 3 || !header.contains("descr") ||
      !header.contains("fortran_order") || !header.contains("shape")) {
    refuse(
        concat("expected descr, fortran_order and shape in the npy header, found ", quote(text)));
  }
  const Value& fortran = header.at("fortran_order");
  if (fortran.kind() != Kind::Bool) refuse_header("a bool for fortran_order", fortran);
  return {
      header_type(header.at("descr"), context),
      numpy::ArrayLayout::of(header_shape(header.at("shape")), ValueAccess::payload<bool>(fortran)),
      start + length};
}

/// All that precedes the elements in C order: a multiple of 64 bytes.
inline std::string make_npy_header(std::string_view dtype, const Shape& shape) {
  std::string text =
      concat("{'descr': '", dtype, "', 'fortran_order': False, 'shape': ", to_text(shape), ", }");
  text.append(63 - (10 + text.size()) % 64, ' ').push_back('\n');
  std::string header(npy_magic);
  header += {1, 0, static_cast<char>(text.size() & 0xFFU), static_cast<char>(text.size() >> 8U)};
  return header + text;
}

inline std::string make_npy_header(const Tensor& tensor, const WalkContext& context) {
  const std::optional<std::string> code = numpy::numpy_code(tensor.dtype());
  if (!code) {
    context.fail(concat("expected a dtype that npy has, found ", dtype_name(tensor.dtype())),
                 "convert the tensor, or save as .safetensors or .sk");
  }
  return make_npy_header(concat(item_size(tensor.dtype()) == 1 ? "|" : "<", *code), tensor.shape());
}

}  // namespace statekit::formats::detail::npy
