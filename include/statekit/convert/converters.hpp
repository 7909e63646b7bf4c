// converters.hpp: the functions that convert an operator's arguments.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "statekit/convert/arg_type.hpp"
#include "statekit/convert/casts/cast_table.hpp"

namespace statekit {

/// Gives the converted argument, or nothing if it does not fit. `Source` is `Value`, or
/// `pybind11::handle` once <statekit/python.hpp> is included.
template <class Source = Value>
using Converter = std::optional<Value> (*)(const Source&);

/// Takes a `From` (`Kind::Tuple` or `Kind::List`) whose elements all fit `Element`, and gives a
/// `To`. `Element` is an `ArgType`, or a converter of your own.
template <Kind From, Kind To, auto Element, detail::IsArgumentSource Source>
std::optional<Value> convert_sequence(const Source& argument) {
  using namespace detail;  // NOLINT(*-using-namespace)
  static_assert((kind_set(From, To) & ~kind_set(Kind::Tuple, Kind::List)) == 0,
                "statekit: From and To are each Kind::Tuple or Kind::List");
  using Argument = typename ArgumentSource<Source>::Argument;
  if constexpr (!std::is_same_v<decltype(Element), ArgType>) {
    return convert_elements<Argument>(argument, From, To, all_kinds, Element);
  } else if constexpr (Element <= ArgType::Any) {
    return convert_elements<Argument>(argument, From, To, kinds_taken_by(Element));
  } else {
    return convert_elements<Argument>(argument, From, To, all_kinds,
                                      table_entry<no_cast, Element, Argument>());
  }
}

/// The converter for a key from `combine_types_for_type_cast`. Throws `NotFoundError` if there is
/// no such cast.
template <detail::IsArgumentSource Source = Value>
constexpr auto get_converter_by_type(std::int64_t key) {
  if (!detail::is_converter_key(key)) detail::refuse_converter_key(key);
  const auto cell = static_cast<std::size_t>(key >> type_cast_shift) * detail::arg_type_end +
                    static_cast<std::size_t>(key & type_cast_mask);
  return detail::converter_table<typename detail::ArgumentSource<Source>::Argument>[cell];
}

/// The converter that takes `type` itself, with no cast.
template <detail::IsArgumentSource Source = Value>
constexpr auto get_converter_by_type(ArgType type) {
  return get_converter_by_type<Source>(static_cast<std::int64_t>(type));
}

}  // namespace statekit
