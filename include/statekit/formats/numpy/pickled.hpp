// pickled.hpp: NumPy's dtypes, arrays and scalars inside a pickle.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "statekit/formats/numpy/arrays.hpp"
#include "statekit/formats/pickle/python_objects.hpp"

namespace statekit::formats::detail::numpy {

using namespace pickle;  // NOLINT(*-using-namespace)

class NumpyObjects {
 public:
  /// With `uint16_is_bfloat16`, as in Paddle's files.
  NumpyObjects(Resolver& resolver, bool uint16_is_bfloat16)
      : resolver_(resolver),
        graph_(resolver.graph()),
        context_(resolver.context()),
        uint16_is_bfloat16_(uint16_is_bfloat16) {}

  /// Empty if the call is not one of NumPy's.
  std::optional<Value> object(Slot slot, const Call& call) {
    const std::size_t count = call.arguments.size();
    switch (call.known()) {
      case Known::NumpyArray:
        if (count != 3 || !call.has_states(1)) return std::nullopt;
        return array(call, graph_.is_tagged(slot));
      case Known::NumpyFromBuffer:
        if (count < 4 || count > 5 || !call.is_bare()) return std::nullopt;
        return from_buffer(call.arguments);
      case Known::NumpyScalar:
        if (count != 2 || !call.is_bare()) return std::nullopt;
        return scalar(call.arguments);
      case Known::NumpyDtype:
        return dtype_member(slot);
      default:
        return std::nullopt;
    }
  }

  /// The array of `shape, dtype, fortran, data`.
  [[gnu::noinline]] Value from_state(Slots parts, bool tagged) {
    const Shape shape = graph_.require_shape(parts[0], "the shape of a NumPy array");
    if (parts[2].type != Type::Bool && parts[2].type != Type::Int) {
      graph_.refuse_slot("a bool for an array's order", parts[2]);
    }
    if (tagged && parts[3].type != Type::List) {
      const ElementType type = element_type(parts[1]);
      if (type.kind == 'S' || type.kind == 'U') return string_array(type, shape, parts[3]);
    }
    return parts[3].type == Type::List
               ? listed_array(parts[1], shape, graph_.elements(parts[3]))
               : raw_array(parts[1], shape, parts[2].payload != 0, parts[3]);
  }

 private:
  // The parts of a dtype's state.
  enum State : std::uint8_t { ByteOrder = 1, Subarray, Names, Fields, Size, Extra = 8 };

  [[nodiscard]] Slots dtype_state(Slot slot) const {
    const Call call = slot.is_call_of(Known::NumpyDtype) ? graph_.call(slot) : Call();
    if (call.arguments.empty() || !call.has_states(1)) graph_.refuse_slot("a NumPy dtype", slot);
    return graph_.require_sequence(call.states[0], "the state of a NumPy dtype", 7, 9);
  }

  /// The type that a string names, or a class such as `ml_dtypes.bfloat16`.
  [[nodiscard]] ElementType named_type(Slot code, std::string_view order) const {
    if (code.type != Type::Global) {
      const std::string_view text = graph_.require_text(code, "the code of a NumPy dtype");
      return parse_element_type(concat(order.substr(0, 2), text.substr(0, 100)));
    }
    const std::string_view name = graph_.text(code).substr(0, 100);
    ElementType type{.big_endian = order == ">", .name = printable(name)};
    if (name.starts_with("ml_dtypes.")) type.dtype = try_parse_dtype(name);
    if (type.dtype) type.size = item_size(*type.dtype);
    return type;
  }

  [[gnu::noinline]] ElementType element_type(Slot slot) {
    const Slots state = dtype_state(slot);
    const std::string_view order = graph_.require_text(state[ByteOrder], "a byte order");
    if (order.size() != 1 || order.find_first_of("<>|=") != 0) {
      graph_.refuse_slot("a byte order", state[ByteOrder]);
    }
    ElementType type = named_type(graph_.call(slot).arguments[0], order);
    if (type.kind == 'S' || type.kind == 'U' || (type.kind == 'V' && !type.dtype)) {
      constexpr std::string_view what = "the size of an element";
      type.size = static_cast<std::size_t>(graph_.require_count(state[Size], what));
      if (type.size > largest_element || (type.kind == 'U' && type.size % 4 != 0)) {
        graph_.refuse_slot(what, state[Size]);
      }
    }
    if ((type.kind == 'M' || type.kind == 'm') && state.size() > Extra) {
      type.unit = time_unit(state[Extra]);
    }
    if (uint16_is_bfloat16_ && type.dtype == DType::UInt16) type.dtype = DType::BFloat16;
    if (type.kind == 'V' && state[Names].type != Type::None) add_fields(type, state);
    return type;
  }

  std::string time_unit(Slot extra) {
    constexpr std::string_view what = "the unit of a time";
    const Slots parts =
        graph_.require_sequence(graph_.require_sequence(extra, what, 2, 2)[1], what, 2, 4);
    const FileContent content = require_binary(resolver_, parts[0], what);
    const std::string unit = printable(chars_of(content.bytes), 20);
    const std::int64_t multiple = graph_.require_count(parts[1], what);
    if (unit == "generic") return {};
    return multiple == 1 ? unit : concat(multiple, unit);
  }

  [[gnu::noinline]] void add_fields(ElementType& type, Slots state) {
    const PathFrame frame(context_);
    constexpr std::string_view what = "the fields of a NumPy dtype";
    if (state[Fields].type != Type::Dict) graph_.refuse_slot(what, state[Fields]);
    const Slots entries = graph_.entries(state[Fields]);
    std::map<std::string_view, Slot> by_name;
    for (std::size_t at = 0; at < entries.size(); at += 2) {
      context_.budget.charge(field_size);
      if (!entries[at].is_text()) continue;  // A title can be anything.
      context_.budget.charge(graph_.text(entries[at]).size());
      by_name[graph_.text(entries[at])] = entries[at + 1];
    }
    for (const Slot name : graph_.require_sequence(state[Names], what, 0, by_name.size())) {
      const auto found = by_name.find(graph_.require_text(name, what));
      if (found == by_name.end()) graph_.refuse_slot(what, name);
      context_.budget.charge(found->first.size());
      const Slots parts = graph_.require_sequence(found->second, what, 2, 3);
      Field field{std::string(found->first),
                  static_cast<std::size_t>(graph_.require_count(parts[1], what))};
      Slot element = parts[0];
      while (dtype_state(element)[Subarray].type != Type::None) {
        const Slots array = graph_.require_sequence(dtype_state(element)[Subarray], what, 2, 2);
        const Shape inner = graph_.require_shape(array[1], what);
        if (inner.empty() || field.shape.rank() > max_rank) graph_.refuse_slot(what, array[1]);
        for (const std::int64_t dim : inner) field.shape.push_back(dim);
        element = array[0];
      }
      field.type = element_type(element);
      add_field(type, std::move(field));
    }
  }

  [[gnu::noinline]] std::optional<Value> dtype_member(Slot slot) {
    const ElementType type = element_type(slot);
    if (!type.dtype || (type.big_endian && type.size > 1)) return std::nullopt;
    return Value::enum_member("DType", dtype_name(*type.dtype));
  }

  /// `_reconstruct(class, (0,), b"b")` with the state `(1, shape, dtype, fortran, data)`.
  [[gnu::noinline]] std::optional<Value> array(const Call& call, bool tagged) {
    std::optional<Slots> state = graph_.sequence(call.states[0]);
    if (state && state->size() == 5 && (*state)[0].type == Type::Int) state = state->subspan(1);
    if (!state || state->size() != 4) return std::nullopt;  // A subclass with a state of its own.
    return from_state(*state, tagged);
  }

  [[gnu::noinline]] Value raw_array(Slot dtype, const Shape& shape, bool fortran, Slot data) {
    return array_value(context_, element_type(dtype),
                       require_binary(resolver_, data, "the bytes of a NumPy array"),
                       ArrayLayout::of(shape, fortran));
  }

  /// The record that statekit wrote the array from.
  [[gnu::noinline]] Value string_array(const ElementType& type, const Shape& shape, Slot data) {
    Resolver::Fields fields(resolver_);
    fields.put("dtype", resolver_.text(type.name));
    context_.grow(shape.rank() * sizeof(Value) + cost::pickled_container);
    fields.put("shape", Value::tuple({shape.begin(), shape.end()}));
    fields.make("values", [&] {
      return array_value(context_, type,
                         require_binary(resolver_, data, "the bytes of a NumPy array"),
                         ArrayLayout::of({shape.numel()}, false));
    });
    return fields.finish("numpy.str_array");
  }

  /// Objects and strings of any length are pickled one by one, always in C order.
  [[gnu::noinline]] Value listed_array(Slot dtype, const Shape& shape, Slots elements) {
    const ArrayLayout layout = ArrayLayout::of(shape, false);
    if (static_cast<std::size_t>(shape.numel()) != elements.size()) {
      refuse(concat("an array of shape ", to_text(shape), " needs ", shape.numel(),
                    " elements, found ", elements.size()));
    }
    const ElementType type =
        dtype.is_call_of(Known::NumpyDtype) ? element_type(dtype) : ElementType();
    if (type.fields.empty()) {
      if (shape.empty()) return resolver_.convert_wrapped(elements[0]);
      return nested_lists(context_, layout,
                          [&](std::size_t at) { return resolver_.convert(elements[at]); });
    }
    return columns(context_, type, [&](const Field& field) {
      const auto column = static_cast<std::size_t>(&field - type.fields.data());
      return nested_lists(context_, layout, [&](std::size_t at) {
        const std::size_t count = type.fields.size();
        return resolver_.convert(
            graph_.require_sequence(elements[at], "a row of an array", count, count)[column]);
      });
    });
  }

  /// `_frombuffer(data, dtype, shape, order[, axis order])`.
  [[gnu::noinline]] Value from_buffer(Slots arguments) {
    const std::string_view order = graph_.require_text(arguments[3], "an array's order");
    const bool permuted = order == "K" && arguments.size() == 5;
    if (order != "C" && order != "F" && !permuted) graph_.refuse_slot("C or F", arguments[3]);
    ArrayLayout layout = ArrayLayout::of(
        graph_.require_shape(arguments[2], "the shape of a NumPy array"), order == "F");
    if (permuted) layout = transposed(layout, arguments[4]);
    return array_value(context_, element_type(arguments[1]),
                       require_binary(resolver_, arguments[0], "the bytes of a NumPy array"),
                       layout);
  }

  [[nodiscard]] ArrayLayout transposed(const ArrayLayout& layout, Slot order) const {
    constexpr std::string_view what = "an order of an array's axes";
    const std::size_t rank = layout.shape.rank();
    ArrayLayout result;
    std::uint64_t seen = 0;
    for (const Slot slot : graph_.require_sequence(order, what, rank, rank)) {
      const auto axis = static_cast<std::size_t>(graph_.require_count(slot, what));
      if (axis >= rank || (seen >> axis & 1U) != 0) graph_.refuse_slot(what, slot);
      seen |= std::uint64_t{1} << axis;
      result.shape.push_back(layout.shape[axis]);
      result.strides.push_back(layout.strides[axis]);
    }
    return result;
  }

  /// `scalar(dtype, bytes)`. A number counts as its Python kind.
  [[gnu::noinline]] Value scalar(Slots arguments) {
    ElementType type = element_type(arguments[0]);
    if (type.has_objects) return resolver_.convert_wrapped(arguments[1]);
    FileContent content = require_binary(resolver_, arguments[1], "the bytes of a NumPy scalar");
    if (type.kind == 'u') type.dtype = find_dtype(NumberKind::Unsigned, type.size);
    const std::uint64_t tensors = context_.tally.tensors;
    Value value = array_value(context_, type, std::move(content), {});
    if (!type.dtype) return value;
    context_.tally.tensors = tensors;
    const Tensor element = read_now(ValueAccess::boxed<Tensor>(value));
    const std::byte* at = first_element(element);
    return visit_dtype(*type.dtype, [at]<class T>(std::type_identity<T>) -> Value {
      const T number = load_element<T>(at);
      if constexpr (is_complex_element<T>) {
        return ValueAccess::box(Kind::Complex, std::complex<double>(number));
      } else if constexpr (std::is_arithmetic_v<T>) {
        return number;
      } else {
        return static_cast<float>(number);
      }
    });
  }

  Resolver& resolver_;
  const Graph& graph_;
  ParseContext& context_;
  bool uint16_is_bfloat16_;
};

}  // namespace statekit::formats::detail::numpy
