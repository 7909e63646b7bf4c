// joblib.hpp: the object that joblib pickles for an array, whose elements then follow it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "statekit/formats/pickle/graph.hpp"
#include "statekit/formats/pickle/literals.hpp"

namespace statekit::formats::detail::pickle {

/// The attribute `name` in an object's state, which is a dict; or None.
inline Slot attribute_in(const Graph& graph, Slot state, std::string_view name) {
  constexpr std::size_t most_attributes = 16;  // Many objects can have one state.
  const Slots entries = state.type == Type::Dict ? graph.entries(state) : Slots();
  if (entries.empty() || entries.size() > 2 * most_attributes) {
    graph.refuse_slot("the attributes of one of joblib's arrays", state);
  }
  for (std::size_t at = entries.size(); at != 0; at -= 2) {
    if (graph.is_text(entries[at - 2], name)) return entries[at - 1];
  }
  return {};
}

/// A `NumpyArrayWrapper`. The parser gives it the elements as a second state.
struct JoblibArray {
  Slot shape{};
  Slot dtype{};
  bool fortran = false;
  /// Since joblib 1.2 the elements come after a byte that counts padding, and that padding.
  bool is_padded = false;

  /// Whether `slot` is a wrapper that has just been given its attributes.
  static bool awaits_elements(const Graph& graph, Slot slot) {
    if (slot.known != Known::JoblibArray && slot.known != Known::Reconstructor) return false;
    const Call call = graph.call(slot);
    return call.states.size() == 1 &&
           (slot.known == Known::JoblibArray ||
            (call.arguments.size() == 3 && call.arguments[0].known == Known::JoblibArray));
  }

  static JoblibArray of(const Graph& graph, Slot state) {
    const Slot order = attribute_in(graph, state, "order");
    const bool fortran = graph.is_text(order, "F");
    if (!fortran && !graph.is_text(order, "C")) graph.refuse_slot("the order C or F", order);
    return {attribute_in(graph, state, "shape"), attribute_in(graph, state, "dtype"), fortran,
            attribute_in(graph, state, "numpy_array_alignment_bytes").type != Type::None};
  }

  /// The size of the elements. Empty if they are objects, for which a whole pickle follows.
  [[nodiscard]] std::optional<std::uint64_t> byte_count(const Graph& graph) const {
    constexpr std::size_t size_at = 5;
    constexpr std::size_t flags_at = 7;
    constexpr std::uint64_t holds_objects = 1;
    if (dtype.type != Type::Call) graph.refuse_slot("a NumPy dtype", dtype);
    if (dtype.known != Known::NumpyDtype) return std::nullopt;  // As StringDType is.
    const Call call = graph.call(dtype);
    if (call.arguments.empty() || !call.has_states(1)) graph.refuse_slot("a NumPy dtype", dtype);
    const Slots state = graph.require_sequence(call.states[0], "the state of a NumPy dtype", 8, 9);
    if ((state[flags_at].payload & holds_objects) != 0) return std::nullopt;

    // The state has -1 for a size that the code, such as `f4`, gives.
    std::optional<std::uint64_t> size;
    if (state[size_at].type == Type::Int &&
        static_cast<std::int64_t>(state[size_at].payload) >= 0) {
      size = state[size_at].payload;
    } else if (call.arguments[0].is_text() && !graph.text(call.arguments[0]).empty()) {
      size = parse_number<std::uint32_t>(graph.text(call.arguments[0]).substr(1, 10));
    }
    if (!size) graph.refuse_slot("the code of a NumPy dtype", call.arguments[0]);
    for (const std::int64_t dim : graph.require_shape(shape, "the shape of a NumPy array")) {
      size = saturating_multiply(*size, static_cast<std::uint64_t>(dim));
    }
    return size;
  }
};

}  // namespace statekit::formats::detail::pickle
