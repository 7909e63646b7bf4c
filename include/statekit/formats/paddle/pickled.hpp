// pickled.hpp: what Paddle adds to a pickle of NumPy arrays.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/pickle/resolver.hpp"

namespace statekit::formats::detail::paddle {

using namespace pickle;  // NOLINT(*-using-namespace)

inline constexpr std::string_view paddle_names_key = "StructuredToParameterName@@";
inline constexpr std::string_view paddle_pieces_key = "UnpackBigParamInfor@@";

inline bool has_paddle_keys(const Graph& graph) {
  const Slot root = graph.root();
  if (root.type != Type::Dict && !root.is_call_of(Known::Dict)) return false;
  const Slots entries = graph.entries(root);
  for (std::size_t at = 0; at < entries.size(); at += 2) {
    if (graph.is_text(entries[at], paddle_names_key) ||
        graph.is_text(entries[at], paddle_pieces_key)) {
      return true;
    }
  }
  return false;
}

/// An array that a call stands for, and the name that Paddle gave it, if any.
struct PaddleTensor {
  Slot array;
  Slot name{};
};

/// Outside a state dict, a tensor is `tuple((name, array))` or `eval("data", {"data": array})`.
inline std::optional<PaddleTensor> find_paddle_tensor(const Graph& graph, const Call& call) {
  const Slots arguments = call.arguments;
  Slots pair;
  if (!call.is_bare() || arguments.empty()) return std::nullopt;
  if (call.known() == Known::Tuple && arguments.size() == 1 && arguments[0].type == Type::Tuple) {
    pair = graph.elements(arguments[0]);
  } else if (call.known() == Known::Eval && arguments.size() == 2 &&
             graph.is_text(arguments[0], "data") && arguments[1].type == Type::Dict) {
    pair = graph.entries(arguments[1]);
    if (pair.empty() || !graph.is_text(pair[0], "data")) return std::nullopt;
  }
  const bool bare = call.known() == Known::PaddleTensor && arguments.size() == 1;
  if (!bare && (pair.size() != 2 || !pair[0].is_text())) return std::nullopt;
  const Slot array = bare ? arguments[0] : pair[1];
  if (!array.is_call_of(Known::NumpyArray) && !array.is_call_of(Known::NumpyFromBuffer)) {
    return std::nullopt;
  }
  return PaddleTensor{array, call.known() == Known::Tuple ? pair[0] : Slot()};
}

/// Joins the pieces of `state` that `description` names, and adds their names to `used`.
inline Tensor join_paddle_pieces(ParseContext& context, const Value& description,
                                 const Value& state, Value& used) {
  Shape shape;
  for (const Value& dim : description.at("OriginShape").elements()) {
    shape.push_back(dim.as<std::int64_t>());
  }
  std::vector<Tensor> pieces;
  std::uint64_t size = 0;
  for (const Value& name : description.at("slices").elements()) {
    const Value& piece = state.at(name.as<std::string_view>());
    if (piece.kind() != Kind::Tensor || used.contains(name)) {
      refuse(concat("expected an unused array as the piece ", quote(name.as<std::string_view>())));
    }
    used.set(name, true);
    pieces.push_back(ValueAccess::boxed<Tensor>(ValueAccess::target(piece)));
    if (pieces.back().dtype() != pieces[0].dtype()) refuse("expected pieces of one dtype");
    size = saturating_add(size, pieces.back().nbytes());
  }
  const DType dtype = pieces.empty() ? DType::Float32 : pieces[0].dtype();
  if (pieces.empty() || size != checked_nbytes(shape, item_size(dtype))) {
    refuse(concat("expected pieces that make the shape ", to_text(shape), ", found ", size,
                  " bytes of ", dtype_name(dtype)));
  }
  context.budget.charge(size);
  Tensor whole = allocate_tensor(dtype, shape);
  std::byte* out = first_element(whole);
  for (const Tensor& piece : pieces) {
    copy_elements(piece, out);
    out += piece.nbytes();
  }
  return whole;
}

/// Moves the name table to the metadata, and joins the arrays that were split for their size.
[[gnu::noinline]] inline void restore_paddle_state(ParseContext& context, Document& document) {
  Value& state = document.content;
  if (state.kind() != Kind::Dict) return;
  if (const Value* names = state.find(paddle_names_key)) {
    document.metadata.set(paddle_names_key, *names);
    state.erase(paddle_names_key);
  }
  const Value* split = state.find(paddle_pieces_key);
  if (split == nullptr) return;
  Value used = Value::dict({{paddle_pieces_key, true}});
  std::vector<Value::Item> joined;
  for (const Value::Item& item : split->items()) {
    PathFrame frame(context);
    frame.name_by(&name_value_key, &item.first);
    frame.at(joined.size());
    if (state.contains(item.first))
      context.fail("expected a whole array or its pieces, found both");
    joined.emplace_back(item.first, context.locating([&] {
      return join_paddle_pieces(context, item.second, state, used);
    }));
  }
  std::vector<Value::Item> items;
  for (const Value::Item& item : state.items()) {
    if (!used.contains(item.first)) items.push_back(item);
  }
  items.insert(items.end(), joined.begin(), joined.end());
  state = Value::dict(std::move(items));
}

}  // namespace statekit::formats::detail::paddle
