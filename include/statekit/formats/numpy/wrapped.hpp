// wrapped.hpp: arrays whose state lies inside another library's call or another class's state.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/numpy/pickled.hpp"

namespace statekit::formats::detail::numpy {

using namespace pickle;  // NOLINT(*-using-namespace)

class WrappedArrays {
 public:
  WrappedArrays(Resolver& resolver, NumpyObjects& numpy)
      : resolver_(resolver), graph_(resolver.graph()), numpy_(numpy) {}

  /// Empty if the call is none of those that are known to wrap an array.
  std::optional<Value> object(const Call& call) {
    switch (call.known()) {
      case Known::JaxArray:
      case Known::DillArray:
        return rebuilt(call);
      case Known::MaskedArray:
        return masked(call);
      case Known::PythonArray:
        return python_array(call);
      default:
        return std::nullopt;
    }
  }

  /// A tuple that has an array's state among its elements, with the array in their place; or the
  /// array alone, if there is nothing else. Empty for any other tuple.
  std::optional<Value> in_tuple(Slots elements) {
    for (std::size_t at = 0; at + state_size <= elements.size(); ++at) {
      if (is_state(elements.subspan(at))) return around_state(elements, at);
    }
    return std::nullopt;
  }

 private:
  static constexpr std::size_t state_size = 5;

  /// Whether `parts` start with `1, shape, dtype, fortran, data`.
  static bool is_state(Slots parts) {
    return parts.size() >= state_size && parts[2].is_call_of(Known::NumpyDtype) &&
           parts[0].type == Type::Int && parts[0].payload == 1 && parts[1].type == Type::Tuple &&
           parts[3].type == Type::Bool &&
           (parts[4].type == Type::Bytes || parts[4].type == Type::OldStr ||
            parts[4].type == Type::List || parts[4].is_call_of(Known::Encode));
  }

  Value array(Slots state) { return numpy_.from_state(state.subspan(1, state_size - 1), false); }

  [[gnu::noinline]] Value around_state(Slots elements, std::size_t at) {
    if (elements.size() == state_size) return array(elements);
    std::vector<Value> values = resolver_.convert_each(elements.first(at));
    {
      PathFrame frame(resolver_.context());
      frame.at(at);
      values.push_back(array(elements.subspan(at)));
    }
    for (Value& value : resolver_.convert_each(elements.subspan(at + state_size))) {
      values.push_back(std::move(value));
    }
    return Value::tuple(std::move(values));
  }

  /// `function(_reconstruct, arguments, state[, extra])`. dill's extra is a subclass's attributes.
  [[gnu::noinline]] std::optional<Value> rebuilt(const Call& call) {
    const Slots given = call.arguments;
    if (!call.is_bare() || given.size() < 3 || given.size() > 4 || given[0].type != Type::Global ||
        given[0].known != Known::NumpyArray || given[2].type != Type::Tuple) {
      return std::nullopt;
    }
    const Slot extra = given.size() == 4 && call.known() == Known::DillArray ? given[3] : Slot();
    const bool has_more =
        extra.type != Type::None && (extra.type != Type::Dict || !graph_.entries(extra).empty());
    const Slots state = graph_.elements(given[2]);
    if (has_more || state.size() != state_size || !is_state(state)) return std::nullopt;
    return array(state);
  }

  /// Its state is that of an array, and then the bytes of the mask and the fill value.
  [[gnu::noinline]] std::optional<Value> masked(const Call& call) {
    const std::optional<Slots> state =
        call.has_states(1) ? graph_.sequence(call.states[0]) : std::nullopt;
    if (!state || state->size() != state_size + 2 || !is_state(*state)) return std::nullopt;
    const Slots parts = *state;
    Resolver::Fields fields(resolver_);
    fields.make("data", [&] { return array(parts); });
    fields.make("mask", [&] {
      FileContent mask = require_binary(resolver_, parts[state_size], "the bytes of a mask");
      ArrayLayout layout =
          ArrayLayout::of(graph_.require_shape(parts[1], "a shape"), parts[3].payload != 0);
      // An element with fields has a flag for each.
      const auto count = static_cast<std::size_t>(layout.shape.numel());
      if (count != 0 && mask.bytes.size() > count)
        layout = layout.with_inner({mask.bytes.size() / count});
      return array_value(resolver_.context(), parse_element_type("|b1"), std::move(mask), layout);
    });
    fields.add("fill_value", parts[state_size + 1]);
    return fields.finish("numpy.ma.MaskedArray");
  }

  /// `_array_reconstructor(class, type code, machine format, bytes)`, of the module `array`.
  [[gnu::noinline]] std::optional<Value> python_array(const Call& call) {
    static constexpr std::array<std::string_view, 18> formats{
        "|u1", "|i1", "<u2", ">u2", "<i2", ">i2", "<u4", ">u4", "<i4",
        ">i4", "<u8", ">u8", "<i8", ">i8", "<f4", ">f4", "<f8", ">f8"};
    const Slots given = call.arguments;
    if (!call.is_bare() || given.size() != 4 || given[0].type != Type::Global ||
        given[2].type != Type::Int || given[2].payload >= formats.size()) {
      return std::nullopt;
    }
    Resolver::Fields fields(resolver_);
    fields.make("__args__", [&] {
      std::vector<Value> arguments = resolver_.convert_each(given.subspan(1, 1));
      const ElementType type = parse_element_type(formats[given[2].payload]);
      FileContent content = require_binary(resolver_, given[3], "the bytes of an array");
      const ArrayLayout layout = ArrayLayout::of({content.bytes.size() / type.size}, false);
      arguments.push_back(array_value(resolver_.context(), type, std::move(content), layout));
      return Value::tuple(std::move(arguments));
    });
    return fields.finish(graph_.text(given[0]));
  }

  Resolver& resolver_;
  const Graph& graph_;
  NumpyObjects& numpy_;
};

}  // namespace statekit::formats::detail::numpy
