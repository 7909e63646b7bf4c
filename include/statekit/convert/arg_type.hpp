// arg_type.hpp: what an operator's argument accepts, and the keys of the converter table.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "statekit/core/error.hpp"
#include "statekit/reflect/kind.hpp"
#include "statekit/tensor/reflection.hpp"

namespace statekit {

/// What an operator's argument accepts. Each is exact: `Float` takes no int, `Int` no bool and
/// `TupleInt` no list, unless by a cast.
enum class ArgType : std::uint8_t {
  Bool = 1,     ///< A bool.
  Int,          ///< An int.
  Float,        ///< A float.
  Number,       ///< A bool, an int or a float.
  Tensor,       ///< A tensor, or a deferred value.
  Str,          ///< A str.
  Any,          ///< Any value.
  TupleBool,    ///< A tuple of bools.
  TupleInt,     ///< A tuple of ints.
  TupleFloat,   ///< A tuple of floats.
  TupleNumber,  ///< A tuple of numbers.
  TupleTensor,  ///< A tuple of tensors.
  TupleStr,     ///< A tuple of strs.
  TupleAny,     ///< A tuple of any values.
  ListBool,     ///< A list of bools.
  ListInt,      ///< A list of ints.
  ListFloat,    ///< A list of floats.
  ListNumber,   ///< A list of numbers.
  ListTensor,   ///< A list of tensors.
  ListStr,      ///< A list of strs.
  ListAny,      ///< A list of any values.
  Type,         ///< A `DType`.
};

/// The source in the key of a cast is `key >> type_cast_shift`.
inline constexpr int type_cast_shift = 16;
/// Its target is `key & type_cast_mask`.
inline constexpr std::int32_t type_cast_mask = (1 << type_cast_shift) - 1;

/// The key of the cast from `source` to `target`.
constexpr std::int32_t combine_types_for_type_cast(ArgType source, ArgType target) {
  return static_cast<std::int32_t>(source) << type_cast_shift | static_cast<std::int32_t>(target);
}

/// The source and the target in a key. Throws `NotFoundError` unless it is made of two types.
constexpr std::pair<ArgType, ArgType> split_types_for_type_cast(std::int64_t key);

namespace detail {

template <>
inline constexpr bool is_streamed<ArgType> = true;

/// One more than the last `ArgType`. No type is 0, which stands for "no cast" in a key.
inline constexpr std::size_t arg_type_end = static_cast<std::size_t>(ArgType::Type) + 1;
inline constexpr ArgType no_cast = static_cast<ArgType>(0);

constexpr bool is_arg_type(std::int64_t number) {
  return number > 0 && number < static_cast<std::int64_t>(arg_type_end);
}

/// `Kind::Tuple`, `Kind::List`, or `Kind::None` for a type that is no sequence.
constexpr Kind sequence_kind(ArgType type) {
  if (type < ArgType::TupleBool || type > ArgType::ListAny) return Kind::None;
  return type < ArgType::ListBool ? Kind::Tuple : Kind::List;
}

/// The type of a sequence's elements; for the rest, the type itself.
constexpr ArgType element_arg_type(ArgType type) {
  if (sequence_kind(type) == Kind::None) return type;
  return static_cast<ArgType>((static_cast<int>(type) - 1) % static_cast<int>(ArgType::Any) + 1);
}

constexpr bool is_number_type(ArgType type) {
  return type >= ArgType::Bool && type <= ArgType::Number;
}

/// The kinds that a type which is no sequence takes. A deferred value may stand for a tensor.
constexpr KindSet kinds_taken_by(ArgType type) {
  // clang-format off
  switch (type) {
    case ArgType::Bool: return kind_set(Kind::Bool);
    case ArgType::Int: return kind_set(Kind::Int);
    case ArgType::Float: return kind_set(Kind::Float);
    case ArgType::Number: return kind_set(Kind::Bool, Kind::Int, Kind::Float);
    case ArgType::Tensor: return kind_set(Kind::Tensor, Kind::Deferred);
    case ArgType::Str: return kind_set(Kind::Str);
    default: return all_kinds;
  }
  // clang-format on
}

/// The type as messages spell it.
constexpr std::string_view arg_type_text(ArgType type) {
  constexpr std::array<std::string_view, arg_type_end> names{// clang-format off
      "?", "bool", "int", "float", "number", "tensor", "str", "any value",
      "tuple of bool", "tuple of int", "tuple of float", "tuple of number", "tuple of tensor",
      "tuple of str", "tuple",
      "list of bool", "list of int", "list of float", "list of number", "list of tensor",
      "list of str", "list",
      "dtype"};
  // clang-format on
  const auto index = static_cast<std::size_t>(type);
  return names[index < names.size() ? index : 0];
}

}  // namespace detail

constexpr std::pair<ArgType, ArgType> split_types_for_type_cast(std::int64_t key) {
  const std::int64_t source = key >> type_cast_shift;
  const std::int64_t target = key & type_cast_mask;
  if (!detail::is_arg_type(source) || !detail::is_arg_type(target)) {
    throw NotFoundError(detail::concat("expected the key of a cast, found the number ", key));
  }
  return {static_cast<ArgType>(source), static_cast<ArgType>(target)};
}

}  // namespace statekit
