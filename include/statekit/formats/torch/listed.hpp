// listed.hpp: the storages and tensors that early versions of torch pickled as lists of numbers.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "statekit/formats/pickle/graph.hpp"

namespace statekit::formats::detail::torch {

using namespace pickle;  // NOLINT(*-using-namespace)

class ListedNumbers {
 public:
  /// `lists` are nested as `tolist` makes them.
  [[gnu::noinline]] static Tensor tensor(const Graph& graph, ParseContext& context, Slot lists,
                                         DType dtype) {
    Shape shape;
    for (Slot first = lists; first.type == Type::List && shape.rank() < max_rank;) {
      const Slots elements = graph.elements(first);
      shape.push_back(static_cast<std::int64_t>(elements.size()));
      first = elements.empty() ? Slot() : elements[0];
    }
    FileContent content = context.allocate(checked_nbytes(shape, item_size(dtype)));
    ListedNumbers(graph, context, shape, dtype, content.bytes.data()).fill(lists, 0);
    return make_tensor(context.storage(std::move(content), 1), dtype, shape);
  }

 private:
  ListedNumbers(const Graph& graph, ParseContext& context, const Shape& shape, DType dtype,
                std::byte* out)
      : graph_(graph), context_(context), shape_(shape), dtype_(dtype), out_(out) {}

  void fill(Slot slot, std::size_t axis) {
    context_.budget.charge(sizeof(Slot));
    if (axis == shape_.rank()) return number(slot);
    const auto size = static_cast<std::size_t>(shape_[axis]);
    for (const Slot element : graph_.require_sequence(slot, "lists of one length", size, size)) {
      fill(element, axis + 1);
    }
  }

  void number(Slot slot) {
    const NumberKind kind = dtype_info(dtype_).kind;
    const std::size_t size = item_size(dtype_);
    const auto real = std::bit_cast<double>(slot.payload);
    if (slot.type == Type::Int && (kind == NumberKind::Signed || kind == NumberKind::Unsigned) &&
        fits(slot.payload)) {
      std::memcpy(out_, &slot.payload, size);
    } else if (slot.type == Type::Float && dtype_ == DType::Float64) {
      store_raw(out_, real);
    } else if (slot.type == Type::Float && dtype_ == DType::Float32) {
      store_raw(out_, static_cast<float>(real));
    } else if (slot.type == Type::Float && dtype_ == DType::Float16) {
      store_raw(out_, float16(static_cast<float>(real)));
    } else {
      graph_.refuse_slot(concat("an element of ", dtype_name(dtype_)), slot);
    }
    out_ += size;
  }

  [[nodiscard]] bool fits(std::uint64_t bits) const {
    const std::size_t width = 8 * item_size(dtype_);
    if (width == 64) return true;
    if (dtype_info(dtype_).kind == NumberKind::Signed) bits += std::uint64_t{1} << (width - 1);
    return bits >> width == 0;
  }

  const Graph& graph_;
  ParseContext& context_;
  const Shape& shape_;
  DType dtype_;
  std::byte* out_;
};

}  // namespace statekit::formats::detail::torch
