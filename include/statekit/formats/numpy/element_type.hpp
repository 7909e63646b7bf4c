// element_type.hpp: NumPy's dtypes, as npy headers and pickles describe them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/pickle/literals.hpp"

namespace statekit::formats::detail::numpy {

using namespace pickle;  // NOLINT(*-using-namespace)

/// NumPy's letter for each `NumberKind`.
inline constexpr std::string_view number_letters = "biufc";
/// In bytes, as in NumPy.
inline constexpr std::uint64_t largest_element = 0x7FFFFFFF;

/// A template only so that `ElementType` can hold its like.
template <class Type>
struct FieldOf {
  std::string name;
  std::size_t offset = 0;
  Type type{};
  Shape shape{};  ///< Of the elements that each row has.
};

struct ElementType {
  /// NumPy's letter: b i u f c for numbers, M m for times, S U for strings, O for objects, and V.
  char kind = 'V';
  std::size_t size = 0;
  bool big_endian = false;
  std::optional<DType> dtype{};  ///< If a tensor can hold the elements.
  std::string name{};            ///< Such as `<f16`.
  std::string unit{};            ///< Of a time, such as `ns`.
  std::vector<FieldOf<ElementType>> fields{};
  bool has_objects = false;  ///< If so, the elements are pickled one by one.
};

using Field = FieldOf<ElementType>;

/// What a field costs the budget.
inline constexpr std::size_t field_size = 2 * sizeof(Field);

/// From a string such as `<f4`, `|S3` or `<M8[ns]`.
inline ElementType parse_element_type(std::string_view text) {
  constexpr std::size_t longest = 64;
  const auto unknown = [&] { refuse(concat("expected a NumPy dtype, found ", quote(text))); };
  if (text.empty() || text.size() > longest || !is_ascii(text)) unknown();
  ElementType type{.big_endian = text[0] == '>', .name = std::string(text)};
  std::string_view rest = text.substr(text.find_first_of("<>|=") == 0 ? 1 : 0);
  if (rest == "?") rest = "b1";
  if (rest == "O") rest = "O8";
  if (rest.empty() || rest.find_first_of("biufcMmSaUOV") != 0) unknown();
  type.kind = rest[0] == 'a' ? 'S' : rest[0];
  rest.remove_prefix(1);

  const bool is_time = type.kind == 'M' || type.kind == 'm';
  if (const std::size_t open = rest.find('[');
      is_time && open < rest.size() && rest.back() == ']') {
    type.unit = rest.substr(open + 1, rest.size() - open - 2);
    rest = rest.substr(0, open);
  }
  const std::optional<std::uint32_t> count = parse_number<std::uint32_t>(rest);
  if (!count || (is_time && *count != 8)) unknown();
  type.size = std::size_t{*count} * (type.kind == 'U' ? 4 : 1);
  type.has_objects = type.kind == 'O';
  if (const std::size_t kind = number_letters.find(type.kind); kind != std::string_view::npos) {
    type.dtype = find_dtype(static_cast<NumberKind>(kind), type.size);
    if (!type.dtype && type.kind != 'f' && type.kind != 'c') unknown();
  }
  if (type.size > largest_element) unknown();
  return type;
}

/// Adds a field, which must lie within the `size` of `type`.
inline void add_field(ElementType& type, Field field) {
  const std::size_t size = checked_nbytes(field.shape, field.type.size);
  if (!is_utf8(field.name)) field.name = latin1_to_utf8(field.name);
  if (size > type.size || field.offset > type.size - size) {
    refuse(concat("expected fields within an element of ", type.size, " bytes, found ",
                  quote(field.name), " of ", size, " at ", field.offset));
  }
  type.has_objects = type.has_objects || field.type.has_objects;
  type.fields.push_back(std::move(field));
}

/// Such as `f4`; empty for the dtypes that NumPy has only through ml_dtypes.
inline std::optional<std::string> numpy_code(DType dtype) {
  const DTypeInfo& info = dtype_info(dtype);
  if (find_dtype(info.kind, info.size) != dtype) return std::nullopt;
  return concat(number_letters.substr(static_cast<std::size_t>(info.kind), 1), info.size);
}

/// The width of the numbers whose bytes a change of byte order reverses.
inline std::size_t swap_unit(DType dtype) {
  return item_size(dtype) / (dtype_info(dtype).kind == NumberKind::Complex ? 2 : 1);
}

}  // namespace statekit::formats::detail::numpy
